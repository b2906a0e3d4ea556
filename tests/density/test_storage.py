import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import fml
from fml.density.storage.records import RECORDS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def recorded(version):
    return json.loads((FIXTURES / f"v{version}-expected.json").read_text())


@pytest.mark.parametrize("name", ["plain", "conditional"])
def test_a_version_1_file_opens_whole(name):
    model = fml.load(FIXTURES / f"v1-{name}.fml")
    rows, expected = pd.DataFrame(recorded(1)["rows"]), recorded(1)[name]
    assert model.score_samples(rows) == pytest.approx(expected["log_density"], abs=1e-3)
    assert model.tail_probability(rows) == pytest.approx(expected["tail_probability"], abs=0.02)
    samples = model.sample(5000, 0, given=rows[:1] if model.given else None)
    assert samples.mean().tolist() == pytest.approx(expected["sample_means"], abs=0.15)
    assert (samples.dtypes["count"], model.constant_columns_, model.random_state) == ("int64", {"site": 4}, 0)


def test_a_version_1_model_answers_new_questions_and_saves_as_version_2(tmp_path):
    model, rows = fml.load(FIXTURES / "v1-plain.fml"), pd.DataFrame(recorded(1)["rows"])
    counts = model.sample(20_000, 0)["count"].value_counts(normalize=True)
    unknown = rows[:1].assign(x=np.nan, rain=np.nan)
    assert model.predict_proba(unknown, "count").loc[0, [0, 1, 2]].tolist() == pytest.approx(
        counts[[0, 1, 2]], abs=0.03
    )
    model.save(tmp_path / "m.fml")
    assert np.array_equal(fml.load(tmp_path / "m.fml").tail_probability(rows), model.tail_probability(rows))


@pytest.mark.parametrize("name", ["mixed", "numbers", "conditional"])
def test_a_version_2_file_opens_whole(name):
    model, expected = fml.load(FIXTURES / f"v2-{name}.fml"), recorded(2)[name]
    rows = pd.DataFrame(recorded(2)["rows"])
    assert model.score_samples(rows) == pytest.approx(expected["log_density"], abs=1e-3)
    assert model.outlier_score(rows) == pytest.approx(expected["outlier_score"], abs=0.02)
    assert (model.kinds_, model.rules_) == (expected["kinds"], expected["rules"])
    samples = model.sample(5000, 0, given=rows[:1] if model.given else None)
    assert samples.dtypes.astype(str).tolist() == expected["dtypes"]
    assert samples[["x", "y"]].mean().tolist() == pytest.approx(expected["sample_means"], abs=0.1)


def test_the_version_2_files_hold_every_kind_of_record():
    stored = b"".join(path.read_bytes() for path in FIXTURES.glob("v2-*.fml"))
    assert [tag for tag in RECORDS if f'{{\\"{tag}\\"'.encode() not in stored] == ["dequantised", "by_density"]


@pytest.mark.parametrize("options", [{}, {"correction": False}, {"given": np.array([1])}])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_a_saved_model_is_the_same_model(options, wrap, tmp_path):
    rows = wrap(np.random.default_rng(0).gamma(2, size=(100, 3)))
    model = fml.FenchelDensity(random_state=np.int64(0), **options).fit(rows)
    model.save(tmp_path / "m.fml")
    loaded, context = fml.load(tmp_path / "m.fml"), rows if "given" in options else None
    assert np.array_equal(loaded.score_samples(rows), model.score_samples(rows))
    assert np.array_equal(loaded.tail_probability(rows), model.tail_probability(rows))
    assert np.array_equal(loaded.sample(2, 1, given=context), model.sample(2, 1, given=context))
    assert getattr(loaded, "log_partition_", None) == getattr(model, "log_partition_", None)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:-50] + bytes([content[-50] ^ 1]) + content[-49:],
        lambda content: content.replace(b"site", b"sire"),
        lambda content: b"a,b\n1,2\n" * 20,
    ],
    ids=["empty", "cut short", "one bit of a weight", "one letter of a name", "a CSV"],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    (tmp_path / "m.fml").write_bytes(damage((FIXTURES / "v1-plain.fml").read_bytes()))
    with pytest.raises(ValueError, match="damaged, or is not"):
        fml.load(tmp_path / "m.fml")


def test_a_newer_file_and_another_programs_file_are_refused(tmp_path):
    with safe_open(FIXTURES / "v1-plain.fml", "pt") as file:
        save_file(load_file(FIXTURES / "v1-plain.fml"), tmp_path / "newer", file.metadata() | {"version": "99"})
    save_file({"weight": torch.ones(1)}, tmp_path / "other")
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        fml.load(tmp_path / "newer")
    with pytest.raises(ValueError, match="is not a fenchel-minimax model"):
        fml.load(tmp_path / "other")
