import html
import json

import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from PIL import Image

from fml.study.engine.config import load_config
from fml.study.engine.experiments import methods_of
from fml.study.engine.figures import save_figure
from fml.study.engine.results import COLUMNS, write_results
from fml.study.report import build, chapters
from fml.study.report.blocks import Table
from fml.study.report.charts import dot_chart, line_chart
from fml.study.report.markup import draw_equation
from fml.study.report.names import NAMES, colours_of
from fml.study.report.tables import body, export, latex
from fml.style import COLOURS


def results(metric, values, datasets="a", method="fml"):
    rows = [("toy", name, method, seed, metric, value) for name in datasets for seed, value in enumerate(values)]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize("values", [(0.011, 0.019), (0.011, 0.14), (2e-5, 0.9), (1e-3, 1e6), (0, 5), (-3.2, -3.1)])
def test_an_axis_has_numbers_and_a_name_whatever_its_range(values):
    (axis,) = dot_chart(results("parameter_error", values), "parameter_error", log=True).axes
    low, high = axis.get_xlim()
    shown = [label.get_text() for label in axis.get_xticklabels() if low <= label.get_position()[0] <= high]
    assert len({*shown} - {""}) >= 2
    assert axis.get_xlabel() == "Parameter error"


def test_a_chart_is_cut_into_panels_that_hold_all_but_its_titles_and_legend(tmp_path):
    rows = pd.concat(results(f"kl@n={n}", (1 / n, 2 / n), ["wave", "b", "c", "d"], "nce") for n in (10, 1000))
    layout = save_figure(figure := line_chart(rows, "kl", "n"), tmp_path / "whole.png")
    assert [panel["title"] for panel in layout["panels"]] == ["Wave", "b", "c", "d"]
    assert layout["legend"] == {"NCE": colours_of(["nce"])["nce"]}
    figure.set_layout_engine("none")
    for part in (*figure.legends, *(axis.title for axis in figure.axes)):
        part.set_visible(False)
    figure.savefig(tmp_path / "bare.png", dpi=200)
    whole, bare = (np.array(Image.open(tmp_path / name).convert("L")) for name in ("whole.png", "bare.png"))
    for left, top, right, bottom in (panel["box"] for panel in layout["panels"]):
        assert (whole[top:bottom, left:right] == bare[top:bottom, left:right]).all()
        bare[top:bottom, left:right] = 255
    assert bare.min() == 255


def test_every_method_and_data_set_has_a_name_and_every_method_a_colour_of_its_own(root):
    for scale in ("demo", "laptop", "paper"):
        for name, block in load_config({"scale": scale})["experiments"].items():
            assert {*block["datasets"]} <= NAMES["dataset"].keys()
            assert methods_of(name, {}).keys() <= NAMES["method"].keys()
            if len(block["methods"]) <= len(COLOURS):
                assert len({*colours_of(block["methods"]).values()}) == len(block["methods"]), name
    assert colours_of(["mine", "fml"]) == {"mine": COLOURS[1], "fml": COLOURS[0]}


def test_a_column_gets_the_decimals_that_it_needs():
    mean = pd.DataFrame({"whole": [10, 5], "small": [0.01234, 0.0456], "steady": [96.234, 99.1]})
    rows = body(Table("", "", mean, pd.DataFrame({"whole": [0, 0], "small": [0.001, 0.002], "steady": [0.04, 0.06]})))
    assert [cell.text for cell in rows[0].cells] == ["10", "0.0123", "96.23"]


def test_latex_escapes_any_name_and_compiles(tmp_path, compile_tables):
    names = [r"50% & \x", "[a] <b> | $c$ #1 ~^ {", "λ × τ"]
    table = Table("odd", "", pd.DataFrame({"a_b": [1234.5, np.nan, -1], "words": names}, index=names))
    assert r"50\% \& \textbackslash{}x" in latex(table)
    export(table, tmp_path)
    compile_tables(tmp_path)


def test_brackets_are_about_as_tall_as_what_they_hold():
    bare = draw_equation(r"\sum_i x_i", inline=False).getsize()[1]
    assert draw_equation(r"\left( \sum_i x_i \right)", inline=False).getsize()[1] < 1.5 * bare


def test_users_words_stay_text_in_the_page(root, tmp_path, monkeypatch):
    words, run = "<script>alert(1)</script> $x$ & \\input{a}", tmp_path / "runs" / "toy-mine" / "all"
    run.mkdir(parents=True)
    write_results(results("kl", [1.0], [words], "m"), run / "results.csv")
    details = {key: {} for key in ("figures", "methods", "devices", "trials")} | {"quotes": {words: [words]}}
    details |= {"machine": {"Processor": ""}, "usage": dict.fromkeys(["ended", "cpu_seconds", "peak_mb"], 1)}
    (run / "run.json").write_text(json.dumps(details))
    monkeypatch.setattr(chapters.nbformat, "read", lambda *_: new_notebook(cells=[new_markdown_cell("# A\nB")]))
    settings = {key: {} for key in ("datasets_used", "own_data", "unsupplied", "unfinished", "sections", "not_run")}
    settings |= {"scale": "demo", "experiments": ["toy-mine"], "tuned_on": {"toy-mine": {}}, "command": words}
    build.build_report(run / "results.csv", tmp_path / "page.html", settings, [run], build.Extent.ALONE)
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page
    # The table's heading, the panel's title and its alt text, the quote and its label, the seeds, and the command.
    assert page.count(html.escape(words)) == 7
