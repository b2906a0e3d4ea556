from fml.study.toy import OFFERED

for experiment, (datasets, methods) in OFFERED.items():
    study.offers(experiment, datasets=datasets, methods=methods)


use rule notebook as toy with:
    wildcard_constraints:
        experiment="toy(-[^/]+)?",
