# The Fenchel mini-max study. workflow/config.yaml holds the settings, and docs/workflow.md explains them.

from snakemake.utils import min_version

min_version("9.20")


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        study.folder / "index.html",


include: "workflow/rules/steps.smk"
include: "workflow/rules/images.smk"


for family in study.config["families"]:

    include: f"workflow/rules/{family}.smk"


onstart:
    require_usable_python(on_a_cluster=workflow.non_local_exec, using_conda=USING_CONDA)
    study.incomplete_report.unlink(missing_ok=True)


onerror:
    print(report_what_finished(study), file=sys.stderr)


onsuccess:
    if (study.folder / "index.html").exists():
        print(f"Report: {(study.folder/'index.html').resolve()}")
