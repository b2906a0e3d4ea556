"""The paper scale's own settings, for a few steps."""

import numpy as np
import pytest
import torch

from fml.data.images import Images
from fml.study.config import load_config
from fml.study.gan import methods as gans
from fml.study.image_scores import classifier
from fml.study.rl import TASKS
from fml.study.rl.methods import Task, learn
from fml.study.run import Case


def paper(experiment, root):
    return load_config({"scale": "paper"}, root)["experiments"][experiment]["parameters"]


@pytest.mark.parametrize("name", TASKS)
def test_each_agent_takes_steps_with_tables_s8_to_s10(name, root, device):
    parameters = paper("rl", root)
    brief = {"steps": 2, "episodes": 1, "random_steps": 10}
    task = Task.of(name, parameters["settings"], {name: parameters["tasks"][name] | brief})
    settings = task.settings
    assert (settings.hidden, settings.critic_hidden, settings.batch_size, settings.particles) == (
        [128, 128],
        [128, 256],
        128,
        32,
    )
    assert settings.reward_scale == {"multigoal": 1, "swimmer": 100, "hopper": 1, "walker2d": 3, "reacher": 10}[name]
    for method in ("fml", "svgd", "sac"):
        scores = learn(Case(name, method, 0, torch.device(device)), task, None).scores
        assert scores[2]["return"] != scores[0]["return"]


@pytest.mark.parametrize(("shape", "method"), [((1, 28, 28), "dfm"), ((3, 32, 32), "fml")])
def test_each_gan_takes_steps_at_its_full_width(shape, method, root, device, monkeypatch):
    pixels, labels = np.random.default_rng(0).integers(256, size=(240, *shape), dtype=np.uint8), np.zeros(240, np.uint8)
    monkeypatch.setattr(gans, "load_images", lambda *_: Images(pixels, pixels[:20], labels, labels[:20]))
    monkeypatch.setattr(gans, "load_classifier", lambda *_: classifier(shape).requires_grad_(False))
    monkeypatch.setattr(gans, "CHECKED_IMAGES", 20)
    parameters, case = paper("gan", root), Case("", method, 0, torch.device(device))
    budget = gans.Budget(
        parameters["width"], parameters["code"], 2, 2, parameters["learning_rate"], parameters["anneal"]
    )
    generator = gans.Arena(case, budget, None).train(case, parameters["strengths"][method], None)
    assert generator.sample(2).shape == (2, *shape)
    assert generator.history.losses[0] == pytest.approx(2 * np.log(2), abs=0.1)
