"""Rare levels share states, so that thousands of levels cost the networks no more than a hundred do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata

from fml.density.arrays import Floats, Indices, summed
from fml.density.rows import Rows
from fml.density.variables.variable import Variable

ROWS_PER_STATE, STATE_RANGE = 40, (32, 128)
MAX_PROFILE_LEVELS, MAX_PROFILE_ROWS = 30, 200_000
PRIOR_ROWS = 2.0


def with_rare_levels_grouped(
    variable: Variable, row: int, variables: Rows, columns: Floats, ordered: Sequence[bool], seed: int
) -> Variable:
    """The commonest levels keep their states. The others are clustered by the mean of the table's `columns`.

    `variables` and `columns` hold the same training rows, and `ordered` says which of the columns are numbers.
    """
    most = int(np.clip(variables.effective_count / ROWS_PER_STATE, *STATE_RANGE))
    if variable.body is not None or variable.states <= most:
        return variable
    from sklearn.cluster import KMeans

    shares, stride = variable.state_shares, 1 + columns.shape[1] // MAX_PROFILE_ROWS
    by_share = np.argsort(-np.where(np.isfinite(variable.atoms), shares, 1.0), kind="stable")
    common = by_share[: int(np.clip((shares > 0.5 / most).sum(), 2, most // 2))]
    rare = by_share[len(common) :]
    levels = variable.atom_of(variables.values[row, ::stride])
    profiles = _profiles(levels, variable.states, columns[:, ::stride], ordered)[rare]
    size = min(most - len(common), len(np.unique(profiles, axis=0)))
    clusters = KMeans(size, n_init=1, max_iter=20, random_state=seed).fit_predict(profiles, sample_weight=shares[rare])
    states = np.empty(variable.states, np.int64)
    states[common], states[rare] = np.arange(len(common)), len(common) + np.unique(clusters, return_inverse=True)[1]
    totals = summed(states, shares)
    return replace(variable, atom_states=states, atom_log_shares=np.log(shares / totals[states]), state_shares=totals)


def _profiles(levels: Indices, count: int, columns: Floats, ordered: Sequence[bool]) -> Floats:
    """Each level's mean features. One that varies within levels is shrunk, and one that they fix is not."""
    membership = csr_array((np.ones(len(levels)), (levels, np.arange(len(levels)))), (count, len(levels)))
    sizes, profiles = membership.sum(1)[:, None], [np.zeros((count, 1))]
    for values, is_number in zip(columns, ordered, strict=True):
        if is_number:
            features = 3.5 * np.nan_to_num(rankdata(values, nan_policy="omit")[:, None] / len(values), nan=0.5)
        else:
            distinct, counts = np.unique(values, return_counts=True)
            common = distinct[np.argsort(-counts)[: MAX_PROFILE_LEVELS if len(distinct) < count else 0]]
            features = 1.5 * (values[:, None] == common)
        features = features - features.mean(0)
        sums = membership @ features
        is_fixed = np.allclose((sums / sizes.clip(1))[levels], features)
        profiles.append(3 * sums / sizes.clip(1) if is_fixed else sums / (sizes + PRIOR_ROWS))
    return np.concatenate(profiles, 1).round(9)
