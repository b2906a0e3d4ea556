# Steps that the VAE, GAN and Stein families share.


rule image_set:
    input:
        pictures=lambda wildcards: own_or_raw(IMAGES, wildcards.dataset),
        code=module_sources("fml.study.image_sets"),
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


rule image_classifier:
    input:
        images=rules.image_set.output,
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
