"""Clustering images from one auto-encoder. A model is each image's cluster; only `score` sees the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, confusion_matrix, normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from fml.auto_encoder import AutoEncoder, fit_auto_encoder
from fml.convolutions import apply_to_all
from fml.randomness import seeded
from fml.study.engine.task import Metrics, Task
from fml.study.families.common.image_sets import load_images
from fml.study.families.stein.depict import CLUSTERS, CODE, PRETRAINING_RATE, refine, warped
from fml.study.families.stein.graph_cut import Labels, cut_graph

GRAPH_IMAGES, GRAPH_COLUMNS = 20_000, 40


@dataclass(kw_only=True)
class ClusteringTask(Task):
    """The training and test images are clustered together. Tuning has the training images alone."""

    tuned_by = ("accuracy", "higher")
    timed_as = None
    width: int
    pretraining_steps: int
    steps: int

    def __post_init__(self) -> None:
        images = load_images(self.dataset).for_validation() if self.tuning else load_images(self.dataset)
        self.train = torch.tensor(np.concatenate([images.train, images.test]), device=self.device)
        self._labels, self._tested = np.concatenate([images.train_labels, images.test_labels]), len(images.test)

    @cached_property
    def auto_encoder(self) -> AutoEncoder:
        sizes, checkpoint = (self.width, CODE, self.pretraining_steps), self.checkpoint_of("auto-encoder")
        with seeded(self.seed, self.device):
            return fit_auto_encoder(self.train, *sizes, PRETRAINING_RATE, warped, checkpoint)

    def score(self, model: Labels) -> Metrics:
        """Accuracy is under the best one-to-one match of clusters to classes."""
        counts = confusion_matrix(model, self._labels, labels=range(CLUSTERS))
        matched = linear_sum_assignment(counts, maximize=True)[1][model] == self._labels
        return {
            "accuracy": matched.mean(),
            "test_accuracy": matched[-self._tested :].mean(),
            "nmi": normalized_mutual_info_score(self._labels, model),
            "ari": adjusted_rand_score(self._labels, model),
        }


def kmeans(task: ClusteringTask) -> Labels:
    def labels() -> Labels:
        codes = apply_to_all(task.auto_encoder.encoder, task.train).cpu().numpy()
        return KMeans(CLUSTERS, n_init=20, random_state=task.seed).fit_predict(codes).astype(np.intp)

    return task.once("kmeans", labels)


def graph_cut(task: ClusteringTask) -> Labels:
    """The first images are cut, and each of the others joins its nearest neighbours among them."""

    def labels() -> Labels:
        hidden = apply_to_all(task.auto_encoder.hidden, task.train).cpu().numpy()
        rows = normalize(PCA(GRAPH_COLUMNS, random_state=task.seed).fit_transform(hidden))
        first = rows[:GRAPH_IMAGES]
        return KNeighborsClassifier().fit(first, cut_graph(first, CLUSTERS, task.seed)).predict(rows)

    return task.once("graph-cut", labels)


def depict(task: ClusteringTask, alpha: float = 0.1, start: str = "kmeans", **options: float) -> Labels:
    guide = torch.tensor((kmeans if start == "kmeans" else graph_cut)(task), device=task.device)
    return refine(task.auto_encoder, task.train, guide, alpha, task.steps, task.checkpoint, **options).cpu().numpy()
