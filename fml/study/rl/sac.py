"""Stable-Baselines3's soft actor-critic, with the networks, batches and rates of soft Q-learning."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import torch
from stable_baselines3 import SAC

from fml.files import atomic_path
from fml.randomness import seeded
from fml.rl import Settings
from fml.rl.environments import Act, Environment
from fml.rl.plane import Vector
from fml.study.run import Case
from fml.training import constant, cosine

Scores = dict[int, dict[str, float]]


def fit_sac(
    case: Case,
    environment: Environment,
    settings: Settings,
    marks: list[int],
    monitor: Callable[[Act], dict[str, float]],
    checkpoint: Path | None,
) -> tuple[Act, Scores]:
    """Train up to each of `marks` in turn. SAC tunes its own α, so `reward_scale` is not used.

    Each stretch starts a new episode from its own seed, so that a resumed run equals an undisturbed one.
    """
    model = _new(case, environment, settings, marks[-1])
    scores: Scores = {}
    if checkpoint is not None and checkpoint.exists():
        model, scores = _load(checkpoint, environment, case)
    schedule = cosine if settings.decay else constant
    model.lr_schedule = lambda _: (
        settings.learning_rate * schedule(max(0, model.num_timesteps - settings.random_steps - 1), marks[-1])
    )

    def act(states: Vector) -> Vector:
        return model.predict(states)[0]

    seconds = scores[max(scores)]["seconds"] if scores else 0.0
    for mark in (mark for mark in marks if mark not in scores):
        if mark:
            start = time.perf_counter()
            model.set_env(environment)
            model.set_random_seed(case.seed * 10**7 + mark)
            model.learn(settings.random_steps + mark - model.num_timesteps, reset_num_timesteps=False)
            seconds += time.perf_counter() - start
        with seeded(0):
            scores[mark] = monitor(act) | {"seconds": seconds}
        if checkpoint is not None:
            _save(model, scores, checkpoint)
    return act, scores


def _new(case: Case, environment: Environment, settings: Settings, steps: int) -> SAC:
    return SAC(
        "MlpPolicy",
        environment,
        buffer_size=min(settings.capacity, settings.random_steps + steps),
        learning_starts=settings.random_steps,
        batch_size=settings.batch_size,
        tau=settings.target_rate,
        gamma=settings.discount,
        policy_kwargs={"net_arch": list(settings.hidden)},
        seed=case.seed,
        device=case.device,
    )


def _save(model: SAC, scores: Scores, checkpoint: Path) -> None:
    model.save(archive := io.BytesIO(), exclude=["lr_schedule"])
    with atomic_path(checkpoint) as scratch:
        state = {"model": archive.getvalue(), "buffer": model.replay_buffer, "scores": scores}
        torch.save(state, scratch, pickle_protocol=4)


def _load(checkpoint: Path, environment: Environment, case: Case) -> tuple[SAC, Scores]:
    # Stable-Baselines3 saves by pickling. Only the job that wrote this file reads it.
    state = torch.load(checkpoint, weights_only=False)
    model = SAC.load(io.BytesIO(state["model"]), environment, device=case.device)
    model.replay_buffer = state["buffer"]
    return model, state["scores"]
