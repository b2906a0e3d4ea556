from fml.study.uci import METHOD_NOTES, UCI_TABLES

TABLES = study.config["tables"]
study.offers("uci", datasets=[*UCI_TABLES, *BUNDLED_TABLES, *TABLES], methods=METHOD_NOTES)


rule uci_split:
    input:
        table=lambda wildcards: own_or_raw(TABLES, wildcards.dataset),
        code=module_sources("fml.study.uci.prepare"),
    output:
        PREPARED / "{dataset}" / "split-{seed}.npz",
    log:
        LOGS / "prepare" / "{dataset}-split-{seed}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        python=PYTHON,
        table=lambda wildcards: json.dumps(TABLES.get(wildcards.dataset)),
    shell:
        "{params.python:q} -m fml.study split {wildcards.dataset:q} {wildcards.seed} {params.table:q} "
        "{output:q} 2>&1 | tee {log:q}"


rule uci_proposal:
    input:
        split=rules.uci_split.output,
        code=module_sources("fml.study.uci.prepare"),
    output:
        PREPARED / "{dataset}" / "proposal-{components}-{seed}.npz",
    log:
        LOGS / "prepare" / "{dataset}-proposal-{components}-{seed}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(20),
    params:
        python=PYTHON,
    shell:
        "{params.python:q} -m fml.study proposal {input.split:q} {wildcards.components} {wildcards.seed} "
        "{output:q} 2>&1 | tee {log:q}"


use rule notebook as uci with:
    input:
        notebook=study.notebook,
        code=study.code,
        prepared=lambda wildcards: expand(
            [*rules.uci_split.output, *rules.uci_proposal.output],
            dataset=study.job(wildcards).datasets,
            seed=study.job(wildcards).seeds,
            components=study.experiments["uci"]["parameters"]["components"],
        ),
    wildcard_constraints:
        experiment="uci",
