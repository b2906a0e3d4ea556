import html
import json

import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from fml.study.report import build
from fml.study.report.blocks import Table
from fml.study.report.claims import Outcome, judge_claims
from fml.study.report.summaries import beats, summary
from fml.study.report.tables import latex
from fml.study.results import COLUMNS, write_results
from fml.study.toy.section import consistency


def results(metric="kl", **values):
    rows = [
        ("toy", dataset, method, seed, metric, value + seed / 10)
        for method, by_dataset in values.items()
        for dataset, value in zip("ab", by_dataset, strict=False)
        for seed in (0, 1)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize(("ours", "verdict"), [((0, 0), "yes"), ((0, 2.5), "in part"), ((1.5, 2.5), "no")])
def test_a_verdict_is_against_the_best_rival_on_each_data_set(ours, verdict):
    (finding,) = beats("", results(fml=ours, nce=(1, 3), sm=(4, 2)), "kl", "fml", ["nce", "sm", "absent"], "lower")
    assert finding.verdict == verdict
    assert f"a {1 - ours[0]:+.3g} over nce" in finding.evidence
    assert f"b {2 - ours[1]:+.3g} over sm" in finding.evidence


def test_no_verdict_without_both_sides():
    assert beats("", results(fml=(1, 2)), "kl", "fml", ["nce"], "lower") == []


def test_the_fitted_slope():
    rows = pd.concat([results(f"parameter_error@n={n}", fml=(1,)).assign(value=3 / n**0.5) for n in (10, 1000)])
    (finding,) = consistency(rows).findings
    assert (finding.verdict, finding.evidence) == ("yes", "Slope: a -0.50.")


def test_latex_bolds_the_best_but_not_the_oracle_and_escapes_names():
    table = summary("", "", results(fml=(2,), nce=(3,), oracle=(1,)), better="lower", unranked=("oracle",))
    assert r"fml & $\mathbf{2.05} \pm 0.07$ \\" in latex(table)
    assert latex(table).count("mathbf") == 1
    assert r"50\% \& \textbackslash{}x" in latex(Table("", "", pd.DataFrame({"a": [1]}, index=[r"50% & \x"])))


def test_a_result_recorded_twice_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="recorded twice"):
        write_results(pd.concat([results(fml=(1,))] * 2), tmp_path / "results.csv")


def gan_results(ours, metric="classifier_fid", dataset="mnist"):
    rows = [("fml", seed, value) for seed, value in enumerate(ours)] + [("gan", seed, 50.0) for seed in range(3)]
    return {"gan": pd.DataFrame(rows, columns=["method", "seed", "value"]).assign(dataset=dataset, metric=metric)}


@pytest.mark.parametrize(
    ("results", "scale", "section", "outcome"),
    [
        (gan_results([40, 41, 42]), "laptop", "section Q", Outcome.YES),
        (gan_results([30, 55, 56]), "laptop", "section Q", Outcome.NO),
        (gan_results([40, 41, 42]), "demo", "section Q", Outcome.UNTESTED),
        (gan_results([40]), "laptop", "section Q", Outcome.UNTESTED),
        (gan_results([40, 41, 42], "fid", "cifar10"), "laptop", "CIFAR-10", Outcome.UNTESTED),
        (gan_results([40, 41, 42], "fid", "cifar10"), "paper", "CIFAR-10", Outcome.YES),
        ({}, "paper", "section Q", Outcome.UNTESTED),
    ],
)
def test_a_papers_claim_needs_a_clear_lead_at_a_scale_that_can_test_it(results, scale, section, outcome):
    judged = [row for rows in judge_claims(results, scale).values() for row in rows]
    assert [row.outcome for row in judged if section in row.claim.text] == [outcome]


def test_users_words_stay_text_in_the_page(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    words, run = "<script>alert(1)</script> $x$ & \\input{a}", tmp_path / "runs" / "toy-mine" / "all"
    run.mkdir(parents=True)
    write_results(pd.DataFrame([("toy", words, "m", 0, "kl", 1.0)], columns=COLUMNS), run / "results.csv")
    (run / "run.json").write_text(json.dumps({"figures": {}, "quotes": {words: [words]}, "machine": {}}))
    monkeypatch.setattr(build.nbformat, "read", lambda *_: new_notebook(cells=[new_markdown_cell("# A\nB")]))
    settings = {"scale": "demo", "families": {"toy": ["toy-mine"]}, "datasets": [], "own": {}}
    build.build_report(
        run / "results.csv", tmp_path / "page.html", settings | {"unsupplied": [], "unfinished": {}}, [run], False
    )
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page
    assert page.count(html.escape(words)) == 3
