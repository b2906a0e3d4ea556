import pandas as pd
import pytest

from fml.study.report.blocks import Table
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
