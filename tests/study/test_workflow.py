"""One small study, end to end: a user's own table, and a family added as the docs describe."""

import os
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import gaussian_kde

from fml.data.uci import split_table
from fml.study.results import read_results

SETTINGS = """
families: [uci, squares]
tables:
  my_table: {path: my table.csv, exclude: [row]}
experiments:
  uci: {datasets: [], methods: [fml, kde, fml-paper], seeds: 2, parameters: {energy_steps: 20}}
"""
CELLS = """from fml.study.run import Run
run = Run("squares", dataset, method, seed, device, output)
for case in run.cases():
    run.record(case, {"<b>value": (case.seed + 2) ** power})
run.finish()"""
FAMILIES = "families=[uci,toy,vae,text,gan,rl,stein]"
CONFIG = ("--configfile", "settings.yaml")
TABLE = pd.DataFrame(np.random.default_rng(0).gamma(3, size=(150, 2)).round(3), columns=["a", "b"])


@pytest.fixture(scope="module")
def study(project):
    TABLE.assign(row=range(150), note="text").to_csv(project.folder / "my table.csv", sep=";", decimal=",", index=False)
    (project.folder / "settings.yaml").write_text(SETTINGS)
    project.add_family("squares", "{datasets: [a], methods: [m], parameters: {power: 2}}", "power = 1", CELLS)
    project.snakemake("all", *CONFIG)
    return project


def rules_to_run(study, *arguments):
    return set(re.findall(r"^(?:local)?rule (\w+):", study.snakemake("-n", "all", *CONFIG, *arguments), re.MULTILINE))


def test_results_are_tidy_and_right(study):
    results = read_results(study.folder / "reports/demo/results.csv")
    assert list(results) == ["family", "dataset", "method", "seed", "metric", "value"]
    assert results.query("family == 'squares'").value.tolist() == [4, 9]
    train, test = split_table(TABLE.to_numpy(), seed=1)
    recorded = results.query("method == 'kde' and seed == 1 and metric == 'log_likelihood'").value.item()
    assert recorded == pytest.approx(gaussian_kde(train.T).logpdf(test.T).mean(), abs=1e-5)


def test_tables_are_exported(study):
    tables = study.folder / "reports/demo/tables"
    assert pd.read_csv(tables / "squares--b-value.csv").iloc[0].tolist() == ["m", 6.5, pytest.approx(3.53553)]
    assert r"method & my\_table \\" in (tables / "uci-log-likelihood.tex").read_text()


def test_the_report_loads_offline_with_its_equations_and_links(study):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    folder, requests, errors = study.folder / "reports/demo", [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 390, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto((folder / "index.html").as_uri())
        assert page.locator("math").first.bounding_box()["width"] > 20
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert "<b>value" in page.inner_text("body")
        links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
        page.click("a[href$='my_table.html']")
        assert "run.finish()" in page.inner_text("body")
    assert (errors, [url for url in requests if not url.startswith(("file:", "data:"))]) == ([], [])
    assert all((folder / link).is_file() for link in links if not link.startswith("#"))


def test_snakemakes_own_report(study):
    study.snakemake("all", *CONFIG, "--report", "snakemake.html")
    assert "uci-log-likelihood" in (study.folder / "snakemake.html").read_text()


def test_only_what_an_edit_affects_is_run_again(study):
    assert rules_to_run(study) == set()
    ending = {"collect", "html_report", "all"}
    assert rules_to_run(study, "--config", "experiments={squares: {parameters: {power: 3}}}") == {"squares", *ending}
    for path, rules in [
        ("fml/density/correction/boosting.py", {"uci"}),
        ("notebooks/squares.ipynb", {"squares"}),
        ("my table.csv", {"uci_split", "uci_proposal", "uci"}),
    ]:
        file = study.folder / path
        content, status = file.read_bytes(), file.stat()
        study.append(path, "\n")
        assert rules_to_run(study) == rules | ending
        file.write_bytes(content)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_misspelt_method_stops_before_any_job(project):
    output = project.snakemake("-n", "--config", "experiments={uci: {methods: [nfs]}}", succeeds=False)
    assert "experiments.uci.methods: unknown method 'nfs'" in output


def test_the_slurm_profile_plans_the_whole_paper_scale(project):
    plan = project.run(sys.executable, "-m", "snakemake", "--profile", "slurm", "-n", "all", "--config", FAMILIES)
    resources = dict(re.findall(r"output: reports/paper/runs/(\S+).*?resources: ([^\n]*)", plan, re.DOTALL))
    assert {job.partition("/")[0] for job in resources} >= {"uci", "toy", "vae", "text", "gan", "rl", "stein-clusters"}
    for job, gpus in {"uci/htru2_nsf": 1, "uci/htru2_kde": 0, "gan/cifar10_fml": 1, "rl/hopper_random": 0}.items():
        assert f"gpu={gpus}" in resources[f"{job}_seed-4"]
