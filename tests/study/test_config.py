import re

import pytest
import yaml

from fml.study.config import load_config
from fml.study.jobs import Study
from fml.study.names import ConfigError
from fml.study.sources import module_sources, notebook_sources


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sacle": "demo"}, "config: unknown key 'sacle'. Did you mean 'scale'"),
        ({"scale": "huge"}, "unknown scale 'huge'. Choose from: demo, laptop, paper"),
        ({"families": ["ucl"]}, "unknown family 'ucl'. Did you mean 'uci'"),
        ({"families": []}, "families: "),
        ({"device": "gpu"}, "device: 'gpu' is not one of"),
        ({"experiments": {"toi": {}}}, "unknown notebook 'toi'"),
        ({"experiments": {"uci": {"seed": 3}}}, "experiments.uci: unknown key 'seed'. Did you mean 'seeds'"),
        ({"experiments": {"uci": {"seeds": 0}}}, "experiments.uci.seeds: 0 is less than"),
        ({"experiments": {"uci": {"parameters": {"energy_step": 1}}}}, "Did you mean 'energy_steps'"),
        ({"tables": {"mine": "absent.csv"}}, "tables.mine: there is no file absent.csv"),
        ({"tables": {"yeast": "Snakefile"}}, "belongs to one of the study's"),
        ({"tables": {"a; rm b": "Snakefile"}}, "does not match"),
    ],
)
def test_a_mistake_is_named(overrides, message, root):
    with pytest.raises(ConfigError, match=message):
        load_config(overrides, root)


def test_the_user_overrides_the_scale_which_overrides_the_defaults(root):
    overrides = {"scale": "paper", "families": "uci", "experiments": {"uci": {"seeds": "2", "datasets": ["yeast"]}}}
    study = Study(load_config(overrides, root))
    block = study.experiments["uci"]
    assert (list(study.experiments), block["seeds"], block["parameters"]["hais_steps"]) == (["uci"], 2, 5000)
    assert len(study.jobs["uci"]) == 2 * len(block["methods"])
    assert study.jobs["uci"]["yeast_kde_seed-1"].seeds == [1]


def test_code_inputs_follow_imports_and_lazy_names(root, monkeypatch):
    monkeypatch.chdir(root)
    uci, toy = (set(notebook_sources(root / "notebooks" / name)) for name in ("uci.ipynb", "toy-bias.ipynb"))
    assert {"fml/fenchel.py", "fml/energy/weights.py"} <= uci & toy
    assert "fml/density/correction/boosting.py" in uci - toy
    assert "fml/training.py" not in module_sources("fml.study.uci.prepare")


@pytest.mark.parametrize("name", ["study", "inception"])
def test_the_conda_environments_have_the_pinned_versions(name, root):
    pins = set((root / "envs" / "constraints.txt").read_text().splitlines())
    conda = yaml.safe_load((root / "envs" / f"{name}.yaml").read_text())["dependencies"][-1]["pip"]
    assert {re.sub(r"\[.*]", "", line) for line in conda if "==" in line} <= pins
