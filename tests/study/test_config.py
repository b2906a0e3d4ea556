import re
from types import SimpleNamespace

import pytest
import yaml

from fml.study.engine.config import load_config
from fml.study.engine.experiments import offered_by
from fml.study.engine.jobs import Study
from fml.study.engine.references import resolve
from fml.study.engine.sources import sources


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
        ({"experiments": {"uci": {"parameters": {"energy_steps": "many"}}}}, "energy_steps: 'many' is not a number"),
        ({"experiments": {"uci": {"methods": ["nfs"]}}}, "experiments.uci.methods: unknown method 'nfs'"),
        ({"experiments": {"uci": {"datasets": ["yeest"]}}}, "unknown data set 'yeest'. Did you mean 'yeast'"),
        ({"experiments": {"uci": {"tuned_on": {"yeast": "htru"}}}}, "uci.tuned_on: unknown data set 'htru'"),
        ({"experiments": {"toy": {"tune": {"nce": {"learning_rate": [1, 2]}}}}}, "the same number of trials"),
        ({"estimators": {"kde": "mine:make"}}, "already has a method named 'kde'"),
        ({"estimators": {"mine": "mine.make"}}, "estimators.mine: 'mine.make' does not match"),
        ({"methods": {"vea": {"mine": "mine:fit"}}}, "methods: unknown notebook 'vea'"),
        ({"tables": {"mine": "absent.csv"}}, "tables.mine: there is no file absent.csv"),
        ({"tables": {"yeast": "Snakefile"}}, "belongs to one of the study's"),
        ({"tables": {"a; rm b": "Snakefile"}}, "does not match"),
    ],
)
def test_a_mistake_is_named(overrides, message, root):
    with pytest.raises(ValueError, match=message):
        load_config(overrides, root)


def test_the_user_overrides_the_scale_which_overrides_the_defaults(root):
    overrides = {"scale": "paper", "families": "uci", "experiments": {"uci": {"seeds": "2", "datasets": ["yeast"]}}}
    study = Study(load_config(overrides, root))
    block = study.experiments["uci"]
    assert (list(study.experiments), block["seeds"], block["parameters"]["hais_steps"]) == (["uci"], 2, 5000)
    assert len(study.jobs["uci"]) == 2 * len(block["methods"]) + len(block["tune"])
    assert study.jobs["uci"]["yeast_kde_seed-1"].seeds == [1]


@pytest.mark.parametrize(("text", "value"), [("1e-3", 0.001), ("2E3", 2000), ("-.5", -0.5), ("null", None), ("7", 7)])
def test_a_number_or_null_that_arrives_as_text_is_read(text, value, root):
    config = load_config({"experiments": {"uci": {"parameters": {"patience": text}}}}, root)
    found = config["experiments"]["uci"]["parameters"]["patience"]
    assert (found, type(found)) == (value, type(value))


def test_code_inputs_follow_imports_and_lazy_names(root):
    uci, toy = (set(sources(name)) for name in ("uci.ipynb", "toy-parameters.ipynb"))
    assert {"fml/fenchel.py", "fml/energy/weights.py"} <= uci & toy
    assert "fml/density/correction/boosting.py" in uci - toy
    assert "fml/training.py" not in sources(".common.tables:write_split")


def test_a_users_package_is_followed_through_its_relative_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab/deep").mkdir(parents=True)
    files = {"__init__": "", "deep/fit": "from ..nets import big\nfrom . import near", "nets": "", "deep/near": ""}
    for name, text in (files | {"unused": ""}).items():
        (tmp_path / f"lab/{name}.py").write_text(text)
    assert sources("lab.deep.fit:make") == sorted(f"lab/{name}.py" for name in files)


def test_every_method_in_every_table_can_be_imported(root):
    tables = [offered_by(name).methods for name in load_config({}, root)["experiments"]]
    assert all(callable(resolve(method.function)) for table in tables for method in table.values())


@pytest.mark.parametrize(
    ("cluster", "on_gpu", "on_cpu"),
    [
        ({}, {"gpu": 1}, {}),
        ({"partition": "all"}, {"gpu": 1, "slurm_partition": "all"}, {"slurm_partition": "all"}),
        ({"gpu_partition": "big", "gres": "gpu:a100:1"}, {"gres": "gpu:a100:1", "slurm_partition": "big"}, {}),
    ],
)
def test_only_a_job_that_can_use_a_gpu_asks_for_one(cluster, on_gpu, on_cpu, root):
    resources = Study(load_config({"scale": "paper", "cluster": cluster}, root)).resources()
    for method, expected in {"nsf": on_gpu, "kde": on_cpu, "maf": on_cpu}.items():
        job = SimpleNamespace(experiment="uci", job=f"yeast_{method}_seed-0")
        asked = {name: ask(job) for name, ask in resources.items() if name not in ("mem_mb", "runtime")}
        assert {name: value for name, value in asked.items() if value} == expected


def test_retries_ask_for_more_time_up_to_the_cap(root):
    runtime = Study(load_config({"scale": "paper", "cluster": {"max_runtime": "1500"}}, root)).resources()["runtime"]
    assert [runtime(SimpleNamespace(experiment="vae"), attempt) for attempt in (1, 2, 3)] == [720, 1440, 1500]


@pytest.mark.parametrize("name", ["study", "inception"])
def test_the_conda_environments_have_the_pinned_versions(name, root):
    pins = set((root / "envs" / "constraints.txt").read_text().splitlines())
    conda = yaml.safe_load((root / "envs" / f"{name}.yaml").read_text())["dependencies"][-1]["pip"]
    assert {re.sub(r"\[.*]", "", line) for line in conda if "==" in line} <= pins
