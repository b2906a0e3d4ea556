"""Each number's linear regression on the earlier ones. The networks describe only what it leaves."""

import math

import numpy as np

from fml.density.arrays import Flags, Floats, Indices

JITTER = 1e-7  # A number that seems to be predicted exactly keeps some spread.


def fit_whitening(views: Floats, in_body: Flags, ranks: Indices, observations: float) -> tuple[Floats, Floats]:
    """Matrices (members, views, bodies, bodies) and offsets that take the views to standardised residuals.

    `ranks`, (members, bodies), are the numbers' places in each member's order.
    """
    _, bodies, count = views.shape
    matrices, offsets = np.zeros((len(ranks), len(views), bodies, bodies)), np.zeros((len(ranks), len(views), bodies))
    for view, cells in enumerate(views):
        whole = _moments(cells)
        for j, rows in enumerate(in_body):
            means, covariance = whole if rows.all() or rows.sum() < 3 else _moments(cells[:, rows][:, :8192])
            for member, rank in enumerate(ranks):
                weights = _residual(covariance, j, np.flatnonzero(rank < rank[j]), observations * rows.sum() / count)
                matrices[member, view, j], offsets[member, view, j] = weights, -weights @ means
    return matrices, offsets[..., None]


def _moments(cells: Floats) -> tuple[Floats, Floats]:
    centred = cells - (means := cells.mean(1))[:, None]
    covariance = centred @ centred.T / cells.shape[1]
    return means, covariance + np.diag(np.where(covariance.diagonal() > JITTER, JITTER, 1.0))


def _residual(covariance: Floats, target: int, earlier: Indices, observations: float) -> Floats:
    """The weights of a residual of unit variance. A wide, short table gets few predictors, by the extended BIC."""

    def regressed(chosen: Indices) -> tuple[float, Floats]:
        weights = np.zeros(len(covariance))
        weights[chosen] = -np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen, target])
        weights[target] = 1
        # Akaike's final prediction error: the variance to expect on new rows.
        spent = min(len(chosen) / max(observations, 1), 0.9)
        variance = float(weights @ covariance @ weights) * (1 + spent) / (1 - spent)
        return variance, weights / math.sqrt(variance)

    cost = math.log(max(observations, 8) * max(len(earlier), 1)) / max(observations, 1)
    options = [regressed(_forward_selection(covariance, target, earlier, cost, int(observations / 4)))]
    if 0 < 5 * len(earlier) < observations:
        options.append(regressed(earlier))
    return min(options, key=lambda option: option[0])[1]


def _forward_selection(covariance: Floats, target: int, candidates: Indices, cost: float, most: int) -> Indices:
    """Adds predictors while each lowers the log of the residual variance by `cost`."""
    most = min(most, len(candidates))
    factors, chosen = np.zeros((most, len(covariance))), []
    variances, shared = covariance.diagonal().copy(), covariance[target].copy()
    for step in range(most):
        savings = shared[candidates] ** 2 / variances[candidates].clip(JITTER)
        if savings.max() < -math.expm1(-cost) * variances[target]:
            break
        chosen.append(best := candidates[savings.argmax()])
        factors[step] = (covariance[best] - factors[:step, best] @ factors[:step]) / math.sqrt(variances[best])
        variances, shared = variances - factors[step] ** 2, shared - factors[step, target] * factors[step]
        candidates = candidates[candidates != best]
    return np.array(chosen, np.int64)
