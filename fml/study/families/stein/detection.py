"""Anomaly detection on the authors' protocol. A model maps rows to energies, which are high for anomalies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import IsolationForest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from torch import Tensor, nn

import fml
from fml.data.anomalies import Labelled, read_breast_cancer, read_kddcup
from fml.names import choose
from fml.study.engine.prepared import raw_files
from fml.study.engine.task import Metrics, Task
from fml.study.families.stein.dagmm import DeepMixture, fit_deep_mixture, pretrain

FLAGGED_SHARE = {"kddcup": 0.2, "breast-cancer": 0.37}
"""Of the training and test rows together: each is about its table's share of anomalies."""

Detector = Callable[[Tensor], Any]


@dataclass(kw_only=True)
class DetectionTask(Task):
    tuned_by = ("f1", "higher")
    timed_as = None
    pretraining_steps: int
    steps: int

    def __post_init__(self) -> None:
        self.flagged_share = choose("table", self.dataset, FLAGGED_SHARE)
        train, self._test = _table(self.dataset).part(self.tuning).split(self.seed)
        self.train = torch.from_numpy(train).to(self.device)

    @property
    def start(self) -> DeepMixture:
        return self.once("start", lambda: pretrain(self.train, self.pretraining_steps))

    def score(self, model: Detector) -> Metrics:
        of_train, of_test = (
            np.asarray(model(rows)) for rows in (self.train, torch.from_numpy(self._test.rows).to(self.device))
        )
        flagged = of_test > np.quantile(np.r_[of_train, of_test], 1 - self.flagged_share)
        precision, recall, f1, _ = precision_recall_fscore_support(self._test.anomalous, flagged, average="binary")
        return {
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "auroc": roc_auc_score(self._test.anomalous, of_test),
        }


def deep_mixture(task: DetectionTask, alpha: float = 0.03, **options: Any) -> Detector:
    model = fit_deep_mixture(task.start, task.train, alpha, task.steps, **options)
    return lambda rows: model.energy(model.encode(rows)).cpu()


def fenchel_density(task: DetectionTask) -> Detector:
    return _fitted(fml.FenchelDensity(random_state=task.seed, progress=False), task.start.encode, task)


def isolation_forest(task: DetectionTask, raw: bool = False, rows_a_tree: int = 256) -> Detector:
    forest = IsolationForest(max_samples=min(rows_a_tree, len(task.train)), random_state=task.seed)
    return _fitted(forest, nn.Identity() if raw else task.start.encode, task)


def _fitted(estimator: Any, encode: Callable[[Tensor], Tensor], task: DetectionTask) -> Detector:
    estimator.fit(encode(task.train).cpu().numpy())
    return lambda rows: -estimator.score_samples(encode(rows).cpu().numpy())


@cache
def _table(dataset: str) -> Labelled:
    return read_kddcup(*raw_files(dataset)) if dataset == "kddcup" else read_breast_cancer()
