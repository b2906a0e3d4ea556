"""The one training loop: schedules, progress, early stopping, checkpoints and divergence."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from fml.files import atomic_path
from fml.runtime import evaluating, seeded

Schedule = Callable[[int, int], float]
"""(step, total steps) -> the factor on every learning rate."""


def constant(step: int, steps: int) -> float:
    return 1.0


def cosine(step: int, steps: int) -> float:
    """A linear warm-up over the first 5% of the steps, under half a cosine that falls to zero."""
    return min(1.0, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def adam(parameters: Iterable[Any], learning_rate: float = 1e-3) -> torch.optim.Optimizer:
    """The default optimizer, written once so that a method and its baselines cannot drift apart."""
    return torch.optim.Adam(parameters, learning_rate, betas=(0.9, 0.99), fused=True)


class TrainingDivergedError(FloatingPointError):
    """The loss or a parameter stopped being finite."""


@dataclass(frozen=True)
class Update:
    """One player's move in each step: `optimizer` descends `loss(step)`."""

    loss: Callable[[int], Tensor]
    optimizer: torch.optim.Optimizer
    max_gradient_norm: float | None = None

    def apply(self, step: int) -> float:
        parameters = [p for group in self.optimizer.param_groups for p in group["params"] if p.requires_grad]
        for parameter in parameters:
            parameter.grad = None
        loss = self.loss(step)
        # Naming the inputs keeps one player's loss out of another player's gradients.
        loss.backward(inputs=parameters)
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(parameters, self.max_gradient_norm, foreach=True)
        self.optimizer.step()
        return loss.item()


@dataclass
class History:
    """The first update's loss at each step; the validation loss and the monitor's scores at each checked step."""

    losses: list[float] = field(default_factory=list)
    validation: dict[int, float] = field(default_factory=dict)
    scores: dict[int, dict[str, float]] = field(default_factory=dict)
    seconds: float = 0.0
    """Spent on the updates alone, and summed over resumed calls. Each entry of `scores` has the value so far."""

    @property
    def best_step(self) -> int:
        return min(self.validation, key=self.validation.__getitem__, default=len(self.losses))

    def checks_since_best(self) -> int:
        best = self.best_step
        return sum(step > best for step in self.validation)


def train(
    model: nn.Module,
    updates: Sequence[Update],
    steps: int,
    *,
    schedule: Schedule = constant,
    validate: Callable[[], float] | None = None,
    monitor: Callable[[], dict[str, float]] | None = None,
    check_every: int = 100,
    patience: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    on_step: Callable[[int], None] | None = None,
    progress: bool = True,
) -> History:
    """Apply each of `updates` in turn, `steps` times. Wrap the call in `seeded` to reproduce it.

    Args:
        model: everything that changes in training, buffers included.
        validate: a held-out loss, taken at the start and every `check_every` steps. The model ends at its
            best value, and training stops after `patience` checks that do not improve on it.
        monitor: scores to record at each check. They have their own random numbers, and change nothing.
        checkpoint: a file written at each check. If it exists, training continues from it exactly.
        on_step: called with the number of steps done.
        progress: show a bar, on a terminal or in a notebook, once training has taken two seconds.

    Raises:
        TrainingDivergedError: on a non-finite loss or parameter. The model returns to its last good state.
    """
    run = _Run(model, [update.optimizer for update in updates], steps, validate, monitor)
    if checkpoint is not None and Path(checkpoint).exists():
        run.resume(checkpoint)
    else:
        run.check()
    start = len(run.history.losses)
    hidden = not (progress and (sys.stderr.isatty() or "ipykernel" in sys.modules))
    with (
        torch.enable_grad(),
        tqdm(total=steps, initial=start, unit="step", delay=2, leave=False, disable=hidden) as bar,
    ):
        for step in range(start, steps):
            if patience is not None and run.stale_checks >= patience:
                break
            run.scale_rates(schedule(step, steps))
            run.step(updates, step)
            bar.update()
            if on_step is not None:
                on_step(step + 1)
            if (step + 1) % check_every == 0 or step + 1 == steps:
                run.check()
                bar.set_postfix(loss=run.history.losses[-1], refresh=False)
                if checkpoint is not None:
                    run.save(checkpoint)
    run.finish()
    return run.history


class _Run:
    """The state of one call to `train`."""

    def __init__(
        self,
        model: nn.Module,
        optimizers: list[torch.optim.Optimizer],
        steps: int,
        validate: Callable[[], float] | None,
        monitor: Callable[[], dict[str, float]] | None,
    ) -> None:
        self.model, self.optimizers, self.steps = model, optimizers, steps
        self.validate, self.monitor = validate, monitor
        self.rates = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
        self.history = History()
        self.kept = self.snapshot()
        self.stale_checks = 0

    def snapshot(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def scale_rates(self, factor: float) -> None:
        groups = (group for optimizer in self.optimizers for group in optimizer.param_groups)
        for group, rate in zip(groups, self.rates, strict=True):
            group["lr"] = rate * factor

    def step(self, updates: Sequence[Update], step: int) -> None:
        start = time.perf_counter()
        losses = [update.apply(step) for update in updates]
        self.history.seconds += time.perf_counter() - start
        self.history.losses.append(losses[0])
        if not math.isfinite(sum(losses)):
            raise self.diverged(f"the loss is {sum(losses)}")

    def check(self) -> None:
        for name, parameter in self.model.named_parameters():
            if not parameter.isfinite().all():
                raise self.diverged(f"the parameter {name} is not finite")
        if self.validate is not None:
            with torch.no_grad(), evaluating(self.model):
                loss = self.validate()
            self.history.validation[len(self.history.losses)] = math.inf if math.isnan(loss) else loss
            self.stale_checks = self.history.checks_since_best()
        if self.monitor is not None:
            with torch.no_grad(), evaluating(self.model), seeded(0):
                self.history.scores[len(self.history.losses)] = self.monitor() | {"seconds": self.history.seconds}
        if self.stale_checks == 0:
            self.kept = self.snapshot()

    def finish(self) -> None:
        self.scale_rates(1.0)
        self.model.load_state_dict(self.kept)
        self.model.zero_grad()

    def diverged(self, symptom: str) -> TrainingDivergedError:
        self.finish()
        return TrainingDivergedError(
            f"Training diverged at step {len(self.history.losses)}: {symptom}. The model is back at its last "
            "good state. Lower the learning rate, and check that the model and its gradient are finite on "
            "all of its inputs."
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        state = {
            "settings": self.settings(),
            "model": self.model.state_dict(),
            "kept": self.kept,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "history": asdict(self.history),
            "cpu_random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
        }
        with atomic_path(path) as scratch:
            torch.save(state, scratch)

    def resume(self, path: str | os.PathLike[str]) -> None:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state.get("settings") != self.settings():
            raise ValueError(
                f"The checkpoint {path} belongs to a run with other settings or data. Delete it, or name another file."
            )
        self.model.load_state_dict(state["model"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.kept, self.history = state["kept"], History(**state["history"])
        self.stale_checks = self.history.checks_since_best()
        torch.set_rng_state(state["cpu_random"])
        torch.cuda.set_rng_state_all(state["cuda_random"])

    def settings(self) -> list[object]:
        """What a checkpoint must agree on. A module names its data and options in its `extra_repr`."""
        return [repr(self.model), self.steps, self.rates, self.validate is not None]
