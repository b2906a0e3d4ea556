from fml.study.gan import METHODS as GAN_METHODS

study.offers("gan", datasets=LABELLED_IMAGES, methods=GAN_METHODS)
study.offers("gan-strength", datasets=LABELLED_IMAGES, methods=["fml", "dfm"])


use rule notebook as gan with:
    input:
        notebook=study.notebook,
        code=study.code,
        images=image_sets,
        classifiers=classifiers,
    wildcard_constraints:
        experiment="gan(-[^/]+)?",
    conda:
        environment_of("gan")
