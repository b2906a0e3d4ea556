import io
import subprocess
import sys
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
    table = table.assign(visits=rng.poisson(2, 120), site=3)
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
def test_fit_score_and_sample_agree_with_the_library(table, run):
    _, notes = run("fit people.csv -o m.fml")
    assert all(part in notes for part in ("1 text column: 'id'", "1 incomplete row of 120", "density: 'site'", "log Z"))
    complete = table.dropna().drop(columns="id")
    model = fml.FenchelDensity(random_state=0).fit(complete)
    scored, notes = run("score m.fml people.csv --tail")
    pd.testing.assert_frame_equal(scored[list(table)], table)
    assert scored.log_density.drop(5).to_numpy() == pytest.approx(model.score_samples(complete))
    assert scored.tail_probability.drop(5).to_numpy() == pytest.approx(model.tail_probability(complete))
    assert np.isnan(scored.log_density[5])
    assert "1 incomplete row" in notes
    pd.testing.assert_frame_equal(run("sample m.fml -n 50 --seed 1")[0], model.sample(50, random_state=1))


def test_scoring_matches_columns_by_name_or_else_by_position(table, run):
    run("fit people.csv -o m.fml --columns height,3")
    expected = run("score m.fml people.csv")[0].log_density
    table.iloc[:, ::-1].to_excel("reversed.xlsx", index=False)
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
    run("fit people.csv -o m.fml --given height --exclude visits --exclude site")
    Path("heights.csv").write_text("height\n160\n180\n")
    samples = run("sample m.fml --given heights.csv -n 300 --seed 0")[0]
    assert samples.groupby("height").weight.mean().to_dict() == pytest.approx({160: 60, 180: 80}, abs=2)
    assert "pass --given" in run("sample m.fml", 1)[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit people.csv -o people.csv", "overwrite the input"),
        ("fit people.csv -o absent/m.fml", "folder that exists"),
        ("fit absent.csv -o m.fml", "absent.csv"),
        ("fit people.csv -o m.fml --columns heigth", "no column 'heigth'"),
        ("fit people.csv -o m.fml --columns id", "Row 2, column 'id'"),
        ("fit people.csv -o m.fml --columns height --given height", "No column is left"),
        ("score people.csv people.csv", "not a fenchel-minimax model"),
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
