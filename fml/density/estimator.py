"""`FenchelDensity`: the scikit-learn face of the table density."""

import math
import os
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from fml.density.checks import listed, require_enough_rows, require_independent
from fml.density.columns import Column
from fml.density.fitted import FittedDensity
from fml.density.fitting import fit_density
from fml.density.grids import Floats
from fml.density.layout import Layout, Name
from fml.density.rows import Rows
from fml.density.storage import read_model, write_model
from fml.energy.weights import LogPartition
from fml.limits import MAX_ROWS, require_within
from fml.runtime import Device, require_counts, resolve_device

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RandomState = int | np.random.Generator | np.random.RandomState | None


class FenchelDensity(DensityMixin, BaseEstimator):
    """A normalised density for a table of numbers: p(x) = q(x) exp(f(x)) / Z.

    q averages autoregressive networks and a Gaussian mixture. f is a bounded correction, fitted by Fenchel
    mini-max learning. Because it is bounded, log Z has a finite-sample interval and samples are exact.

    Args:
        given: columns, by name or position, to condition on. The density is then of the other columns.
        effort: scales the training time. At 4, a large table usually gains a little more.
        correction: False leaves the proposal q alone, whose log Z is exactly 0.
        device: "cpu", "cuda" or "auto".
        progress: show a bar on a terminal when a fit takes more than two seconds.
        random_state: makes a fit reproducible. Global random state is neither read nor changed.

    Attributes:
        log_partition_: log Z with its 95% interval; absent from a conditional model (see `log_normaliser`).
        columns_, given_columns_: the fitted columns' labels, or their positions in an array.
        constant_columns_: name -> value of the columns that are left out of the density.
        steps_: name -> rounding step of the columns that lie on a grid.
        feature_names_in_, n_features_in_: as elsewhere in scikit-learn.
    """

    def __init__(
        self,
        *,
        given: Sequence[Name] | Name | None = None,
        effort: float = 1.0,
        correction: bool = True,
        device: Device = "cpu",
        progress: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.given = given
        self.effort = effort
        self.correction = correction
        self.device = device
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit an array or DataFrame. A weight counts as that many copies of its row; `y` is ignored."""
        if not isinstance(self.effort, Real) or not 0 < float(self.effort) < math.inf:
            raise ValueError(f"effort must be a positive number; got {self.effort!r}.")
        device = resolve_device(self.device)
        layout, values = Layout.read(X, self.given)
        weights = _weights(sample_weight, len(values))
        if not weights.all():
            values, weights = values[weights > 0], weights[weights > 0]
        require_enough_rows(len(values))
        layout.find_constants(values)
        given = len(layout.context)
        rows = Rows.merged(values[:, layout.modelled], weights)
        columns = [Column.fit(cells, rows.weights) for cells in rows.values.T]
        require_independent(rows.values, columns, layout.names_of(layout.modelled), given)
        with torch.inference_mode(False), torch.no_grad():
            density = fit_density(
                rows,
                columns,
                given,
                effort=self.effort,
                correct=self.correction,
                device=device,
                rng=_generator(self.random_state),
                progress=self.progress,
            )
        self._adopt(layout, density)
        if constants := list(self.constant_columns_):
            warnings.warn(f"Constant columns are left out of the density: {listed(constants)}.", stacklevel=2)
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log density of each row, in the units of X."""
        check_is_fitted(self)
        return self._density.log_prob(self._layout.select(X, self._layout.modelled))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=_weights(sample_weight, len(scores))))

    def tail_probability(self, X: Any) -> Floats:
        """An outlier score: the chance that a new row from the fitted table's source scores this low.

        It is calibrated on held-out rows, so about 1% of ordinary rows fall below 0.01.
        """
        return self.tail_probability_of(self.score_samples(X))

    def tail_probability_of(self, scores: Any) -> Floats:
        """The same, of log densities that `score_samples` has already given."""
        check_is_fitted(self)
        return self._density.tail_probability(np.asarray(scores, dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: RandomState = None, *, given: Any = None) -> Any:
        """Exact, independent rows, shaped like the fitted table and on its columns' grids.

        A conditional model needs `given`, a table of the given columns, and draws `n_samples` rows for each
        of its rows in turn.
        """
        check_is_fitted(self)
        require_counts(n_samples=n_samples)
        if given is not None and not self._layout.given:
            raise ValueError("This model is not conditional. Fit one with FenchelDensity(given=...).")
        context = self._context(given) if self._layout.given else np.empty((1, 0))
        require_within("rows", n_samples * len(context), MAX_ROWS, "Draw them in several calls.")
        rng = torch.Generator().manual_seed(int(_generator(random_state).integers(2**62)))
        return self._layout.restore(self._density.sample(context.repeat(n_samples, axis=0), rng))

    def log_normaliser(self, given: Any) -> Floats:
        """b(context) = log Z(context) of a conditional model, for each row of given columns."""
        check_is_fitted(self)
        if not self._layout.given:
            raise ValueError("This model is not conditional: its one normaliser is log_partition_.")
        context = self._density.encode(self._context(given))
        if self._density.log_partition is not None:  # Every given column was constant.
            return np.full(context.shape[1], self._density.log_partition.value)
        return self._density.model.context_log_partitions(context).double().cpu().numpy()

    def plot(self, X: Any, columns: Sequence[Name] | None = None, random_state: RandomState = 0) -> "Figure":
        """Pairwise panels of the rows of X against the model's samples; the first six columns by default."""
        from fml.density.plot import compare

        check_is_fitted(self)
        layout, rng = self._layout, _generator(random_state)
        rows = layout.select(X, layout.modelled)
        data = layout.restore(rows[rng.permutation(len(rows))[:2000]])
        samples = self.sample(1, rng, given=data) if layout.given else self.sample(len(data), rng)
        names = layout.names_of(layout.modelled)[:6] if columns is None else list(columns)
        return compare(pd.DataFrame(data)[names], pd.DataFrame(samples)[names])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `fml.load` reads it."""
        check_is_fitted(self)
        parameters = {
            "given": self.given_columns_ or None,
            "effort": self.effort,
            "correction": self.correction,
            "progress": self.progress,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }
        write_model(path, parameters, self._layout, self._density)

    @property
    def log_partition_(self) -> LogPartition:
        check_is_fitted(self)
        if self._density.log_partition is None:
            raise AttributeError("A conditional model has one normaliser per context: use log_normaliser(given).")
        return self._density.log_partition

    def _adopt(self, layout: Layout, density: FittedDensity) -> Self:
        self._layout, self._density = layout, density
        self.n_features_in_, self.columns_ = len(layout.names), layout.names
        self.given_columns_ = layout.names_of(layout.given)
        self.__dict__.pop("feature_names_in_", None)
        if layout.named and all(isinstance(name, str) for name in layout.names):
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        self.constant_columns_ = {layout.names[j]: value for j, value in layout.constants}
        columns = zip(layout.names_of(layout.modelled), density.columns, strict=True)
        self.steps_ = {name: column.step for name, column in columns if column.step}
        return self

    def _context(self, given: Any) -> Floats:
        if given is None:
            names = listed(self.given_columns_)
            raise ValueError(f"This model is conditional: pass given=, a table with the columns {names}.")
        return self._layout.select(given, self._layout.context)


def load(path: str | os.PathLike[str], device: Device = "cpu") -> FenchelDensity:
    """Read a model that `FenchelDensity.save` or `fml fit` wrote, in this or any earlier release."""
    parameters, layout, density = read_model(path)
    density.model.to(resolve_device(device))
    return FenchelDensity(**parameters, device=device)._adopt(layout, density)


def _weights(sample_weight: Any, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must hold one weight for each of {count} rows; got {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite and non-negative, and the weights cannot all be zero.")
    return weights


def _generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
