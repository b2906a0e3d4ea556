"""The Fenchel bound as a loss for gradient-boosted trees.

With the dual b held still, the bound is E_q exp(f - b) - E_data f: a Poisson loss on the proposal's draws and the
data. Its minimum has log Z = b, so b also sets the share of draws that sampling accepts.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit

from fml.density.arrays import Floats
from fml.density.correction.bounded import FLOOR, log_acceptance
from fml.density.recipe import Recipe

CHECK_EVERY = 10


class Examples(NamedTuple):
    """Rows of data or draws, as the trees see them."""

    features: np.ndarray
    logits: Floats
    """Before the trees."""

    def take(self, part: slice) -> "Examples":
        return Examples(self.features[part], self.logits[part])


def fit_trees(
    data: Examples, held_out: Examples, draws: Examples, unordered: list[int], recipe: Recipe, seed: int
) -> str | None:
    """As many trees as the held-out rows repay, in LightGBM's text format; None if they show no clear gain."""
    import lightgbm

    spare = len(draws.logits) // 5
    judged = Examples(*map(np.concatenate, zip(held_out, draws.take(slice(spare)), strict=True)))
    fitted = Examples(*map(np.concatenate, zip(data, draws.take(slice(spare, None)), strict=True)))
    count, ratio = len(data.logits), len(data.logits) / (len(draws.logits) - spare)
    acceptance = np.exp(log_acceptance(draws.logits)).mean()

    def derivatives(raw: Floats, _: object) -> tuple[Floats, Floats]:
        chances = expit(fitted.logits + raw)
        weights = FLOOR + (1 - FLOOR) * chances
        slopes = (1 - FLOOR) * chances * (1 - chances) / weights
        weights *= ratio / acceptance
        weights[:count] = -1
        # At the minimum both sides weigh the same, so their average is the Hessian, and it is never zero.
        return weights * slopes, np.abs(weights) * (slopes**2 + 0.02) / 2

    options = {
        "objective": "none",
        "learning_rate": recipe.tree_rate,
        "num_leaves": recipe.leaves,
        "min_sum_hessian_in_leaf": recipe.leaf_hessian,
        "lambda_l2": recipe.leaf_ridge,
        "max_bin": recipe.bins,
        "feature_fraction": recipe.feature_fraction,
        "cat_smooth": 30,
        "num_threads": torch.get_num_threads(),
        "deterministic": True,
        "force_row_wise": True,
        "seed": seed,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(
        fitted.features, np.zeros(len(fitted.logits)), categorical_feature=unordered, params=options
    )
    booster, logits = lightgbm.Booster(options, dataset), judged.logits.copy()
    best, best_gain, best_error = 0, 0.0, 0.0
    for start in range(0, recipe.trees, CHECK_EVERY):
        if start > best + max(2 * CHECK_EVERY, best // 4) or any(
            [booster.update(fobj=derivatives) for _ in range(CHECK_EVERY)]
        ):
            break
        logits += booster.predict(
            judged.features, start, CHECK_EVERY, raw_score=True, num_threads=options["num_threads"]
        )
        if np.exp(log_acceptance(logits[len(held_out.logits) :])).mean() < 0.6 * recipe.acceptance:
            break
        gain, error = _gain(judged.logits, logits, len(held_out.logits))
        # Every tree slows each score and sample.
        if (gain := gain - recipe.tree_cost * (start + CHECK_EVERY)) > best_gain:
            best, best_gain, best_error = start + CHECK_EVERY, gain, error
    return booster.model_to_string(best) if best_gain > best_error else None


def _gain(before: Floats, after: Floats, rows: int) -> tuple[float, float]:
    """In nats a held-out row, with its standard error. Draws follow the rows."""
    old, new = log_acceptance(before), log_acceptance(after)
    changes = (new - old)[:rows]
    gain = changes.mean() - math.log(np.exp(new[rows:]).sum() / np.exp(old[rows:]).sum())
    return float(gain), float(changes.std() / math.sqrt(rows))
