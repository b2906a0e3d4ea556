"""The Fenchel bound as a loss for gradient-boosted trees.

With the dual b held still, the bound is E_q exp(f - b) - E_data f: a Poisson loss on the proposal's draws and the
data. Its minimum has log Z = b, so b also sets the share of draws that sampling accepts.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit

from fml.density.arrays import Floats
from fml.density.correction.bounded import FLOOR, log_acceptance
from fml.density.recipe import Recipe

if TYPE_CHECKING:
    from lightgbm import Booster

CHECK_EVERY = 10
SPARE_SHARE = 0.35  # Of the draws, which the deep trees never see.
TREE_COST = 5e-5  # Nats a row that each tree must add, because it slows every score and sample.
TREES = {"num_leaves": 31, "learning_rate": 0.15, "feature_fraction": 0.5, "min_sum_hessian_in_leaf": 3, "lambda_l2": 5}
STUMPS = {"num_leaves": 2, "learning_rate": 0.7, "min_gain_to_split": 12, "max_bin": 31, "lambda_l2": 5}
MAX_STUMPS = 40


class Examples(NamedTuple):
    """Rows of data or draws, as the trees see them."""

    features: np.ndarray
    logits: Floats

    def take(self, part: slice) -> "Examples":
        return Examples(self.features[part], self.logits[part])

    def then(self, others: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(self, others, strict=True)))

    def after(self, booster: "Booster", first: int, count: int) -> "Examples":
        added = booster.predict(self.features, first, count, raw_score=True, num_threads=torch.get_num_threads())
        return Examples(self.features, self.logits + added)


def fit_trees(
    data: Examples, held_out: Examples, draws: Examples, unordered: list[int], recipe: Recipe, seed: int
) -> list[str]:
    """In LightGBM's text format: as many trees as the held-out rows repay, and then stumps.

    Sharpening a density can shift a column's own frequencies. The stumps put them back, judged by fresh draws.
    """
    spare = draws.take(slice(round(SPARE_SHARE * len(draws.logits))))
    fitted, rows, models = draws.take(slice(len(spare.logits), None)), data.then(held_out), []
    start = judged = held_out.then(spare)
    best, best_gain, best_error = 0, 0.0, 0.0
    for count, booster in _boosting(data, fitted, unordered, TREES | {"seed": seed}):
        if count % CHECK_EVERY:
            continue
        judged = judged.after(booster, count - CHECK_EVERY, CHECK_EVERY)
        gain, error, acceptance = _gain(start.logits, judged.logits, len(held_out.logits))
        if acceptance < 0.6 * recipe.acceptance:
            break
        if gain - TREE_COST * count > best_gain:
            best, best_gain, best_error = count, gain - TREE_COST * count, error
        if count >= min(recipe.trees, best + max(2 * CHECK_EVERY, best // 4)):
            break
    if best_gain > best_error:
        models.append(booster.model_to_string(best))
        rows, draws = rows.after(booster, 0, best), spare.after(booster, 0, best)
    stumps = [
        booster for _, (_, booster) in zip(range(MAX_STUMPS), _boosting(rows, draws, unordered, STUMPS), strict=False)
    ]
    return models + [booster.model_to_string() for booster in stumps[-1:]]


def _boosting(
    data: Examples, draws: Examples, unordered: list[int], options: dict[str, Any]
) -> Iterator[tuple[int, "Booster"]]:
    """The number of trees and the booster after each tree, until no split gains."""
    import lightgbm

    both, count = data.then(draws), len(data.logits)
    scale = count / np.exp(log_acceptance(draws.logits)).sum()

    def derivatives(raw: Floats, _: object) -> tuple[Floats, Floats]:
        chances = expit(both.logits + raw)
        weights = FLOOR + (1 - FLOOR) * chances
        slopes = (1 - FLOOR) * chances * (1 - chances) / weights
        weights *= scale
        weights[:count] = -1
        if (
            options["num_leaves"] == 2
        ):  # Stumps match plain frequencies, as the bound does for an f that is not squashed.
            return weights, np.abs(weights) * (slopes + 0.3) / 2
        # At the minimum both sides weigh the same, so their average is the Hessian, and it is never zero.
        return weights * slopes, np.abs(weights) * (slopes**2 + 0.02) / 2

    options = options | {"objective": "none", "cat_smooth": 30, "verbosity": -1, "num_threads": torch.get_num_threads()}
    options |= {"deterministic": True, "force_row_wise": True, "feature_pre_filter": False}
    dataset = lightgbm.Dataset(both.features, 0 * both.logits, categorical_feature=unordered, params=options)
    booster = lightgbm.Booster(options, dataset)
    while not booster.update(fobj=derivatives):
        yield booster.current_iteration(), booster


def _gain(before: Floats, after: Floats, rows: int) -> tuple[float, float, float]:
    """In nats a held-out row, with its standard error; and the acceptance of the draws, which follow the rows."""
    old, new = log_acceptance(before), log_acceptance(after)
    changes, acceptance = (new - old)[:rows], np.exp(new[rows:]).mean()
    gain = changes.mean() - math.log(acceptance / np.exp(old[rows:]).mean())
    return float(gain), float(changes.std() / math.sqrt(rows)), float(acceptance)
