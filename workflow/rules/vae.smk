from fml.study.vae import ABLATED_METHODS, BINARISED_IMAGES
from fml.study.vae import METHODS as IMAGE_METHODS

study.offers("vae", datasets=[*BINARISED_IMAGES, *IMAGES], methods=IMAGE_METHODS)
study.offers("vae-ablation", datasets=[*BINARISED_IMAGES, *IMAGES], methods=ABLATED_METHODS)


use rule notebook as vae with:
    input:
        notebook=study.notebook,
        code=study.code,
        images=image_sets,
        classifiers=classifiers,
    wildcard_constraints:
        experiment="vae(-[^/]+)?",
    conda:
        environment_of("vae")
