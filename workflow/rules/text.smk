from fml.study.text import CORPORA
from fml.study.text import METHODS as TEXT_METHODS

OWN_CORPORA = study.config["corpora"]
study.offers("text", datasets=[*CORPORA, *OWN_CORPORA], methods=TEXT_METHODS)


rule text_corpus:
    input:
        sentences=lambda wildcards: own_or_raw(OWN_CORPORA, wildcards.dataset),
        code=module_sources("fml.study.text.prepare"),
    output:
        PREPARED / "{dataset}" / "corpus.json",
    log:
        LOGS / "prepare" / "{dataset}-corpus.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        python=PYTHON,
        own=lambda wildcards: json.dumps(OWN_CORPORA.get(wildcards.dataset)),
    shell:
        "{params.python:q} -m fml.study corpus {wildcards.dataset:q} {params.own:q} {output:q} 2>&1 | tee {log:q}"


use rule notebook as text with:
    input:
        notebook=study.notebook,
        code=study.code,
        corpora=lambda wildcards: expand(rules.text_corpus.output, dataset=study.job(wildcards).datasets),
    wildcard_constraints:
        experiment="text",
