from fml.study.vae import ABLATED_METHODS, LABELLED_IMAGES
from fml.study.vae import METHODS as IMAGE_METHODS

IMAGES = study.config["images"]
study.offers("vae", datasets=[*LABELLED_IMAGES, *IMAGES], methods=IMAGE_METHODS)
study.offers("vae-ablation", datasets=[*LABELLED_IMAGES, *IMAGES], methods=ABLATED_METHODS)


rule vae_images:
    input:
        pictures=lambda wildcards: own_or_raw(IMAGES, wildcards.dataset),
        code=module_sources("fml.study.vae.prepare"),
    output:
        directory(PREPARED / "{dataset}" / "images"),
    log:
        LOGS / "prepare" / "{dataset}-images.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        python=PYTHON,
        own=lambda wildcards: json.dumps(IMAGES.get(wildcards.dataset)),
    shell:
        "{params.python:q} -m fml.study images {wildcards.dataset:q} {params.own:q} {output:q} 2>&1 | tee {log:q}"


rule vae_classifier:
    input:
        images=rules.vae_images.output,
        code=module_sources("fml.study.image_scores"),
    output:
        PREPARED / "{dataset}" / "classifier.safetensors",
    log:
        LOGS / "prepare" / "{dataset}-classifier.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(20),
    params:
        python=PYTHON,
    shell:
        "{params.python:q} -m fml.study classifier {input.images:q} {output:q} 2>&1 | tee {log:q}"


use rule notebook as vae with:
    input:
        notebook=study.notebook,
        code=study.code,
        images=lambda wildcards: expand(rules.vae_images.output, dataset=study.job(wildcards).datasets),
        classifiers=lambda wildcards: expand(
            rules.vae_classifier.output,
            dataset=[name for name in study.job(wildcards).datasets if name in LABELLED_IMAGES],
        ),
    wildcard_constraints:
        experiment="vae(-[^/]+)?",
    conda:
        INCEPTION_ENVIRONMENT
        if study.experiments.get("vae", {}).get("parameters", {}).get("inception")
        else ENVIRONMENT
