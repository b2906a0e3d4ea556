"""What a notebook uses to go through its cases and to write down what it found."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from IPython import get_ipython
from matplotlib.figure import Figure

from fml.randomness import seeded
from fml.runtime import resolve_device
from fml.study.names import require_known
from fml.study.provenance import describe_machine
from fml.study.results import COLUMNS, write_results
from fml.study.sources import assignments


@dataclass(frozen=True)
class Case:
    dataset: str
    method: str
    seed: int
    device: torch.device


class Run:
    """`dataset`, `method` and `seed` are each one value or a list. With no `output`, nothing is written."""

    def __init__(
        self,
        family: str,
        dataset: str | Sequence[str],
        method: str | Sequence[str],
        seed: int | Sequence[int],
        device: str,
        output: str | None,
    ) -> None:
        _refuse_unknown_parameters()
        self.family, self.device = family, resolve_device(device)
        self.datasets, self.methods, self.seeds = _as_list(dataset), _as_list(method), _as_list(seed)
        self.output = None if output is None else Path(output)
        self._rows: list[tuple[str, str, str, int, str, float]] = []
        self._figures: dict[str, str] = {}
        self._quotes: dict[str, list[str]] = {}
        if self.output is not None:
            self.output.mkdir(parents=True, exist_ok=True)

    def cases(self) -> Iterator[Case]:
        """Each combination, with PyTorch seeded afresh, so that a result does not depend on its job."""
        for dataset, seed, method in product(self.datasets, self.seeds, self.methods):
            with seeded(seed):
                yield Case(str(dataset), method, seed, self.device)

    def record(self, case: Case, metrics: Mapping[str, float], **setting: float) -> None:
        """A `setting`, such as n=1000, places the metrics on a sweep."""
        for name, value in metrics.items():
            metric = name + "".join(f"@{variable}={level}" for variable, level in setting.items())
            if not math.isfinite(value):
                raise ValueError(f"{metric} is {value} for {case}.")
            self._rows.append((self.family, case.dataset, case.method, case.seed, metric, float(value)))

    def record_curves(self, case: Case, scores: Mapping[int, Mapping[str, float]]) -> None:
        """Scores taken during training, as a sweep over `step`; the last of them are also the final results."""
        for step, metrics in scores.items():
            self.record(case, metrics, step=step)
        self.record(case, scores[max(scores)])

    def figure(self, figure: Figure, name: str, caption: str, *, photograph: bool = False) -> None:
        """Send a figure to the report. Only the first seed's is kept."""
        if self.output is not None and 0 in self.seeds:
            file = f"{name}.{'jpg' if photograph else 'png'}"
            figure.savefig(self.output / file, dpi=110)
            self._figures[file] = caption

    def quote(self, case: Case, lines: list[str]) -> None:
        """Show a model's own text, and send the first seed's to the report."""
        print(f"{case.dataset}, {case.method}:", *lines, sep="\n  ")
        if case.seed == 0:
            self._quotes[f"{case.dataset}, {case.method}"] = lines

    @property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=COLUMNS)

    def finish(self) -> pd.DataFrame:
        """Write the results, last of all, and return their means over seeds."""
        if self.output is not None:
            details = {"figures": self._figures, "quotes": self._quotes, "machine": describe_machine(self.device)}
            (self.output / "run.json").write_text(json.dumps(details, indent=1))
            write_results(self.results, self.output / "results.csv")
        return self.results.pivot_table("value", ["dataset", "metric"], "method", sort=False).round(4)


@dataclass
class Stopwatch:
    seconds: float = math.nan


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """Wall time, without PyTorch's slow first optimizer step, which would be charged to one method."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()
    watch, start = Stopwatch(), time.perf_counter()
    yield watch
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    watch.seconds = time.perf_counter() - start


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | int) else list(value)


def _refuse_unknown_parameters() -> None:
    """papermill only warns of a misspelt parameter. It injects them as the cell after the defaults."""
    cells = [] if (shell := get_ipython()) is None else shell.user_ns["In"]
    for defaults, injected in pairwise(cells):
        if injected.startswith("# Parameters\n") and (known := assignments(defaults)):
            for name in assignments(injected):
                require_known("papermill", "parameter", name, known)
