"""`FenchelDensity`: the scikit-learn face of the table density."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fml.density.arrays import Floats
from fml.density.fitted import FittedTable
from fml.density.fitting import fit_density
from fml.density.kinds.base import Name
from fml.density.storage.file import read_model, write_model
from fml.density.survey import as_weights, survey
from fml.energy.weights import LogPartition
from fml.runtime import Device, resolve_device
from fml.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RandomState = int | np.random.Generator | np.random.RandomState | None


class FenchelDensity(DensityMixin, BaseEstimator):
    """A normalised density for a raw table: p(x) = q(x) exp(f(x)) / Z.

    q averages autoregressive networks. f is a bounded correction, fitted by Fenchel mini-max learning with boosted
    trees. Because it is bounded, log Z has a finite-sample interval and samples are exact.

    Args:
        given: columns, by name or position, to condition on. The density is then of the other columns.
        kinds: name -> "continuous", "rounded", "number" (either), "category", "date", "duration", "id" or "text",
            for columns that would be taken for something else.
        bounds: name -> (low, high) that samples keep to, with None for an end that the data should decide.
        day_first: how to read text such as 01/02/2024, if no cell of its column settles that.
        effort: scales the training time. At 4, a large table usually gains a little more.
        correction: False leaves the proposal q alone.
        device: where the networks run: "cpu", "cuda" or "auto".
        progress: show a bar on a terminal when a fit takes more than two seconds.
        random_state: makes a fit reproducible. Global random state is neither read nor changed.

    Attributes:
        kinds_: name -> what each column was taken for, which may also be "constant" or "derived".
        rules_: in words, the relations between columns that were found, and that samples keep.
        log_partition_: log Z with its 95% interval; absent from a conditional model (see `log_normaliser`).
        columns_, given_columns_: the fitted columns' labels, or their positions in an array.
        constant_columns_: name -> value of the columns that are left out of the density.
        steps_: name -> rounding step of the rounded columns.
        feature_names_in_, n_features_in_: as elsewhere in scikit-learn.
    """

    def __init__(
        self,
        *,
        given: Sequence[Name] | Name | None = None,
        kinds: Mapping[Any, str] | None = None,
        bounds: Mapping[Any, Sequence[Any]] | None = None,
        day_first: bool | None = None,
        effort: float = 1.0,
        correction: bool = True,
        device: Device = "cpu",
        progress: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.given = given
        self.kinds = kinds
        self.bounds = bounds
        self.day_first = day_first
        self.effort = effort
        self.correction = correction
        self.device = device
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit an array or DataFrame. A weight counts as that many copies of its row; `y` is ignored."""
        if not isinstance(self.effort, Real) or not 0 < float(self.effort) < math.inf:
            raise ValueError(f"effort must be a positive number; got {self.effort!r}.")
        device, rng = resolve_device(self.device), _generator(self.random_state)
        table = survey(X, sample_weight, self.given, self.kinds, self.bounds, self.day_first)
        with torch.inference_mode(False), torch.no_grad():
            self._adopt(fit_density(table, self.effort, self.correction, device, rng, self.progress))
        if constants := list(self.constant_columns_):
            warnings.warn(f"Constant columns are left out of the density: {listed(constants)}.", stacklevel=2)
        return self

    def score_samples(self, X: Any, columns: Sequence[Name] | Name | None = None) -> Floats:
        """The log density of each row, in the units of X; with `columns`, the marginal one of those alone."""
        return self._table.log_densities(X, columns)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=as_weights(sample_weight, len(scores))))

    def sample(self, n_samples: int = 1, random_state: RandomState = None, *, given: Any = None) -> Any:
        """Rows like the fitted table's, which keep its dtypes, levels, grids, bounds and rules.

        `given` fixes any columns: a dict of cells, or a table, for each of whose rows in turn `n_samples` are drawn.
        A conditional model needs at least its given columns. Without other conditions, the draws are exact.
        """
        return self._table.sample(n_samples, _generator(random_state), given)

    def impute(self, X: Any, draws: int | None = None, random_state: RandomState = None) -> Any:
        """X with each empty cell's median or mode filled in; with `draws`, a list of that many random fillings."""
        return self._table.impute(X, draws, _generator(random_state))

    def predict_quantiles(self, X: Any, column: Name, levels: Sequence[float] = (0.05, 0.5, 0.95)) -> np.ndarray:
        """(rows, levels): the quantiles of a column given each row's other cells. X need not have that column."""
        return self._table.quantiles(X, column, levels)

    @available_if(lambda self: self._table.last_discrete_column is not None)
    def predict_proba(self, X: Any, column: Name | None = None) -> pd.DataFrame:
        """The probability of each value of a discrete column, by default the last, given each row's other cells."""
        return self._table.probabilities(X, self._table.last_discrete_column if column is None else column)

    def outlier_score(self, X: Any) -> Floats:
        """Higher is odder, for new rows and for those that were fitted. It is minus the log of `tail_probability`."""
        return self._table.outlier_scores(X)

    def tail_probability(self, X: Any) -> Floats:
        """The chance that an ordinary row is as odd as each of these: about 1% of them fall below 0.01."""
        return np.exp(-self.outlier_score(X))

    def explain(self, X: Any) -> pd.DataFrame:
        """How surprising each cell is given the rest of its row, as minus the log of a tail probability."""
        return self._table.explain(X)

    def log_normaliser(self, given: Any) -> Floats:
        """b(context) = log Z(context) of a conditional model, for each row of given columns."""
        return self._table.log_normalisers(given)

    def plot(self, X: Any, columns: Sequence[Name] | None = None, random_state: RandomState = 0) -> "Figure":
        """Pairwise panels of the rows of X against the model's samples; the first six modelled columns by default."""
        from fml.density.check.plot import compare

        return compare(self._table, X, columns, _generator(random_state))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `fml.load` reads it."""
        table = self._table
        parameters = self.get_params() | {
            "given": self.given_columns_ or None,
            "kinds": self.kinds and dict(self.kinds),
            "bounds": self.bounds and {name: tuple(ends) for name, ends in self.bounds.items()},
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }
        del parameters["device"]
        write_model(path, parameters, table)

    @property
    def log_partition_(self) -> LogPartition:
        density = self._table.density
        if density.log_partition is None or density.schema.given_variables.any():
            raise AttributeError("A conditional model has one normaliser per context: use log_normaliser(given).")
        return density.log_partition

    @property
    def _table(self) -> FittedTable:
        check_is_fitted(self, "columns_")
        return self._fitted

    def _adopt(self, table: FittedTable) -> Self:
        self._fitted, schema = table, table.schema
        self.n_features_in_, self.columns_ = len(schema.columns), schema.names
        self.given_columns_ = [schema.names[j] for j in schema.given]
        self.kinds_, self.rules_, self.steps_ = schema.kinds, schema.rules, schema.steps
        self.constant_columns_ = schema.constants
        self.__dict__.pop("feature_names_in_", None)
        if schema.named and all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return self

    def __sklearn_tags__(self) -> Tags:
        return accepting_raw_tables(super().__sklearn_tags__())


def load(path: str | os.PathLike[str], device: Device = "cpu") -> FenchelDensity:
    """Read a model that `FenchelDensity.save` or `fml fit` wrote, in this or any earlier release."""
    parameters, table = read_model(path, device)
    return FenchelDensity(**parameters, device=device)._adopt(table)


def accepting_raw_tables(tags: Tags) -> Tags:
    tags.input_tags.allow_nan = True
    return tags


def _generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
