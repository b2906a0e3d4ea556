import io
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fml
from fml.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, 120).round(1)
    weight = (height - 100 + rng.normal(0, 3, 120)).round(1)
    table = pd.DataFrame({"id": [f"p{i}" for i in range(120)], "height": height, "weight": weight})
    table = table.assign(visits=rng.poisson(2, 120), site=3, sex=rng.choice(["f", "m"], 120))
    table.loc[5, "weight"] = np.nan
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def run(capsys, monkeypatch):
    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["fml", *command.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return (pd.read_csv(io.StringIO(out)) if out else None), err

    return run


@pytest.mark.filterwarnings("ignore:Constant")
def test_fit_score_impute_and_sample_agree_with_the_library(table, run):
    _, notes = run("fit people.csv -o m.fml")
    assert all(part in notes for part in ("id: 'id'", "1 missing cell", "constant: 'site'", "category: 'sex'", "log Z"))
    model = fml.FenchelDensity(random_state=0).fit(table)
    scored = run("score m.fml people.csv --tail")[0]
    pd.testing.assert_frame_equal(scored[list(table)], table)
    assert scored.log_density.to_numpy() == pytest.approx(model.score_samples(table))
    assert scored.tail_probability.to_numpy() == pytest.approx(model.tail_probability(table))
    pd.testing.assert_frame_equal(run("sample m.fml -n 50 --seed 1")[0], model.sample(50, random_state=1))
    pd.testing.assert_frame_equal(run("impute m.fml people.csv")[0], model.impute(table))
    expected = model.sample(50, random_state=1, given={"sex": "f", "height": 180})
    pd.testing.assert_frame_equal(run("sample m.fml -n 50 --seed 1 --where sex=f --where height=180")[0], expected)
    assert "sex=a level other than 'f', 'm'" in run("sample m.fml --where sex=x", 1)[1]


def test_kinds_and_bounds_can_be_stated(table, run):
    assert "category: 'visits'" in run("fit people.csv -o m.fml --kind visits=category --bounds height=..191")[1]
    assert run("sample m.fml -n 20000")[0].height.max() <= 191


def test_a_filled_date_is_spelled_as_its_column_is(table, run):
    days = pd.Series(pd.date_range("2024-01-01", periods=120).strftime("%d.%m.%Y"))
    table.assign(seen=days.mask(days.index == 9)).to_csv("dated.csv", index=False)
    run("fit dated.csv -o m.fml")
    assert run("impute m.fml dated.csv")[0].seen.str.fullmatch(r"\d\d\.0[1-4]\.2024").all()


def test_an_odd_row_is_explained(table, run):
    run("fit people.csv -o m.fml")
    table.assign(visits=table.visits.mask(table.index == 3, 40)).to_csv("new.csv", index=False)
    scored = run("score m.fml new.csv --explain")[0]
    assert scored.odd_cells[3] == "visits"
    assert (scored.odd_cells.notna() == (scored.tail_probability < 0.05)).all()


def test_the_check_page_is_offline_and_keeps_text_as_text(table, run):
    table.rename(columns={"height": "<script>h</script>"}).assign(sex=table.sex + "<b>$x").to_csv(
        "odd.csv", index=False
    )
    run("fit odd.csv -o m.fml")
    run("check m.fml odd.csv")
    page = Path("m-check.html").read_text()
    assert "&lt;script&gt;h" in page
    assert "f&lt;b&gt;$x" in page
    assert not any(part in page for part in ("<script", "src=", "href="))
    table.rename(columns={"height": "<script>h</script>"}).assign(sex="f<b>$x", weight=table.weight + 30).to_csv(
        "off.csv", index=False
    )
    run("check m.fml off.csv -o off.html")
    same, shifted = (
        float(re.search(r"<b>([.\d]+)</b>Detection", text)[1]) for text in (page, Path("off.html").read_text())
    )
    assert same < 0.65 < 0.95 < shifted


UNUSED = ["192.168.100.200", "555 123 456", "+441234567890", "12E3", "1.10", "9007199254740993", "007", "NA"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "xlsx"])
def test_score_returns_every_row_and_unused_cell_as_it_was(table, run, ending):
    run("fit people.csv -o m.fml --columns height")
    lines = [";".join(["170,5", *UNUSED])] * 3
    Path("in.csv").write_text("\n".join(["height;a;b;c;d;e;f;g;h", *lines, ";" * 8, *lines]))
    run(f"score m.fml in.csv -o out.{ending}")
    read = {"parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, dtype=object, keep_default_na=False)}
    out = read.get(ending, partial(pd.read_csv, sep=None, engine="python", dtype=str, keep_default_na=False))(
        f"out.{ending}"
    )
    assert len(out) == 7
    assert out.iloc[6, 1:9].tolist() == UNUSED
    assert out.height[6] == ("170.5" if ending.endswith("sv") else 170.5)
    assert pd.to_numeric(out.log_density).isna().tolist() == [False] * 3 + [True] + [False] * 3


def test_a_whole_number_past_a_sheets_digits_stays_whole(table, run):
    run("fit people.csv -o m.fml --columns height")
    table.assign(serial=2**53 + 1).to_parquet("in.parquet")
    run("score m.fml in.parquet -o out.xlsx")
    assert str(pd.read_excel("out.xlsx", dtype=object).serial[0]) == str(2**53 + 1)


def test_a_model_without_names_skips_a_row_index(table, run):
    table[["height"]].to_csv("bare.csv", index=False, header=False)
    table[["height"]].to_csv("indexed.csv")
    run("fit bare.csv -o m.fml")
    assert run("score m.fml indexed.csv")[0].log_density.equals(run("score m.fml bare.csv")[0].log_density)


def test_gzip_and_standard_input_are_read(table, run, monkeypatch):
    table.to_csv("people.csv.gz", index=False)
    run("fit people.csv.gz -o m.fml")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("people.csv").read_bytes())))
    assert run("score m.fml -")[0].equals(run("score m.fml people.csv")[0])


def test_scoring_matches_columns_by_name_or_else_by_position(table, run):
    run("fit people.csv -o m.fml --columns height,3")
    expected = run("score m.fml people.csv")[0].log_density
    table.iloc[:, ::-1].rename(columns=str.upper).to_excel("reversed.xlsx", index=False)
    table[["height", "weight"]].to_csv("bare.csv", index=False, header=False)
    table.rename(columns={"weight": "mass"})[["height", "mass"]].to_csv("renamed.csv", index=False)
    run("score m.fml reversed.xlsx -o out.parquet")
    assert pd.read_parquet("out.parquet").log_density.to_numpy() == pytest.approx(expected, nan_ok=True)
    assert run("score m.fml bare.csv")[0].log_density.equals(expected)
    assert "lacks the model's columns ['weight']" in run("score m.fml renamed.csv", 1)[1]


def test_a_model_fitted_on_an_array_works_from_the_command(table, run):
    rows = table[["height", "weight"]].dropna()
    model = fml.FenchelDensity(random_state=0).fit(rows.to_numpy())
    model.save("m.fml")
    rows.to_csv("rows.csv", index=False)
    assert run("score m.fml rows.csv")[0].log_density.mean() == pytest.approx(model.score(rows))
    assert list(run("sample m.fml -n 2")[0]) == ["column_1", "column_2"]


def test_a_conditional_model(table, run):
    run("fit people.csv -o m.fml --given height --exclude visits --exclude site,sex")
    Path("heights.csv").write_text("height\n160\n180\n")
    samples = run("sample m.fml --given heights.csv -n 300 --seed 0")[0]
    assert samples.groupby("height").weight.mean().to_dict() == pytest.approx({160: 60, 180: 80}, abs=2)
    Path("gap.csv").write_text("id,height,weight\np1,,60\np2,170,70\n")
    assert run("score m.fml gap.csv")[0].log_density.isna().tolist() == [True, False]
    assert "pass --given" in run("sample m.fml", 1)[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit people.csv -o people.csv", "overwrite the input"),
        ("fit people.csv -o absent/m.fml", "folder that exists"),
        ("fit absent.csv -o m.fml", "absent.csv"),
        ("fit people.csv -o m.fml --columns heigth", "no column 'heigth'"),
        ("fit people.csv -o m.fml --kind id=number", "Row 2, column 'id'"),
        ("fit people.csv -o m.fml --columns height --given height", "No column is left"),
        ("score people.csv people.csv", "not a fenchel-minimax model"),
        ("fit people.csv -o m.fml --bounds height=1", "LOW..HIGH"),
        ("sample m.fml -n 1048576 -o rows.xlsx", "Too many rows for a sheet"),
        ("check m.fml people.csv -o people.csv", "must end in .html"),
        ("sample m.fml -o rows.pdf", "must end in"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(table, run, command, message):
    before = Path("people.csv").read_bytes()
    assert message in run(command, 1)[1].splitlines()[-1]
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("people.csv", before)]


def test_a_model_replaces_a_model_but_not_a_table(table, run):
    Path("other.csv").write_text("a,b\n1,2\n")
    assert "is not a model" in run("fit people.csv -o other.csv", 1)[1]
    assert Path("other.csv").read_text() == "a,b\n1,2\n"
    run("fit people.csv -o m.fml")
    first = Path("m.fml").read_bytes()
    run("fit people.csv -o m.fml --seed 1")
    assert Path("m.fml").read_bytes() != first


def test_importing_the_package_or_its_command_loads_no_framework():
    code = "import sys, fml, fml.cli; print({'torch', 'tensorflow', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
