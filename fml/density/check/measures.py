"""Whether samples can be told from rows, whether they copy them, and which pairs of columns are worth a look."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from scipy.stats import rankdata

from fml.density.arrays import Floats
from fml.density.kinds.base import Column
from fml.density.outliers.space import nearest_distances

FOLDS, MAX_LEVELS, PAIR_BINS = 3, 40, 6


def detection_auc(rows: Floats, samples: Floats, columns: Sequence[Column]) -> float:
    """Of boosted trees that learn to tell the two apart, on rows that they did not see. Chance gives 0.5."""
    import lightgbm

    features, is_real = np.hstack([rows, samples]).T, np.arange(2 * rows.shape[1]) < rows.shape[1]
    unordered = [j for j, column in enumerate(columns) if column.grid is None]
    features[:, unordered] += 1  # An unseen level is -1.
    options = {"objective": "binary", "verbosity": -1, "num_threads": torch.get_num_threads(), "deterministic": True}
    # A sample drawn for a row's context shares its fold, or its twin would give it away.
    folds, scores = np.tile(np.arange(rows.shape[1]) % FOLDS, 2), np.empty(len(features))
    for fold in range(FOLDS):
        seen = lightgbm.Dataset(features[folds != fold], is_real[folds != fold], categorical_feature=unordered)
        scores[folds == fold] = lightgbm.train(options, seen, 100).predict(features[folds == fold])
    return float((rankdata(scores)[is_real].mean() - (is_real.sum() + 1) / 2) / is_real.sum())


def copying(rows: Floats, samples: Floats, columns: Sequence[Column]) -> tuple[float, float, float]:
    """The shares of samples and of rows that equal a(nother) row, and the chance that a sample lies closer to one."""
    points = []
    for column, values in zip(columns, np.hstack([rows, samples]), strict=True):
        if column.grid is None:
            levels, counts = np.unique(values, return_counts=True)
            points += [
                *(values == levels[np.argsort(-counts)[:MAX_LEVELS], None]),
                1e-3 * np.nan_to_num(values, nan=-2),
            ]
        else:
            points.append(np.nan_to_num(rankdata(values, nan_policy="omit") / len(values), nan=-0.5))
    real, drawn = np.split(np.array(points, float), 2, axis=1)
    of_samples, of_rows = (
        nearest_distances(drawn, real, 1)[:, 0].round(6),
        nearest_distances(real, real, 2).max(1).round(6),
    )
    further = (rankdata(np.r_[of_rows, of_samples])[: len(of_rows)].mean() - (len(of_rows) + 1) / 2) / len(of_rows)
    return float((of_samples == 0).mean()), float((of_rows == 0).mean()), float(further)


def ranked_pairs(rows: Floats, samples: Floats) -> list[tuple[int, int]]:
    """In turn, the pair that depends most in the rows and the one whose samples differ most."""
    both = np.hstack([rows, samples])
    bins = np.nan_to_num(
        rankdata(both, "min", axis=1, nan_policy="omit") * PAIR_BINS // (both.shape[1] + 1), nan=PAIR_BINS
    )
    real, drawn, size = *np.split(bins.astype(int), 2, axis=1), PAIR_BINS + 1
    dependence, difference = {}, {}
    for i, j in combinations(range(len(rows)), 2):
        own, other = (
            np.bincount(each[i] * size + each[j], minlength=size**2).reshape(size, size) for each in (real, drawn)
        )
        dependence[i, j] = np.abs(own - np.outer(own.sum(1), own.sum(0)) / own.sum()).sum()
        difference[i, j] = ((own - other) ** 2 / (own + other).clip(1)).sum() - (own + other > 0).sum()
    orders = (sorted(scores, key=scores.__getitem__, reverse=True) for scores in (dependence, difference))
    return list(dict.fromkeys(pair for both_ways in zip(*orders, strict=True) for pair in both_ways))
