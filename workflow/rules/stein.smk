from fml.study.stein import OFFERED as STEIN_OFFERED

for experiment, (datasets, methods) in STEIN_OFFERED.items():
    study.offers(experiment, datasets=datasets, methods=methods)


use rule notebook as stein with:
    input:
        notebook=study.notebook,
        code=study.code,
        data=lambda wildcards: (image_sets if wildcards.experiment == "stein-clusters" else raw_files)(wildcards),
    wildcard_constraints:
        experiment="stein(-[^/]+)?",
