"""The Fenchel mini-max study. docs/workflow.md explains the settings; workflow/config.yaml holds them."""

from snakemake.utils import min_version

min_version("9.20")


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"


rule all:
    input:
        study.folder / "index.html",
    default_target: True


include: "workflow/rules/steps.smk"


for family in study.config["families"]:

    include: f"workflow/rules/{family}.smk"


onsuccess:
    if (study.folder / "index.html").exists():
        print(f"Report: {(study.folder/'index.html').resolve()}")
