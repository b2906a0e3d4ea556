"""An outlier detector, an imputer and a regressor for scikit-learn, each a thin face of `FenchelDensity`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, OutlierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from fml.density.arrays import Floats
from fml.density.estimator import FenchelDensity, RandomState, accepting_raw_tables
from fml.density.tables import as_frame

MEAN_LEVELS = (np.arange(50) + 0.5) / 50
TARGET = -1  # A label that no column of an array has.


class _Face(BaseEstimator):
    """`density` is an unfitted `FenchelDensity` with any other settings, and `density_` is the fitted one."""

    def __init__(self, density: FenchelDensity | None = None, *, random_state: RandomState = None) -> None:
        self.density = density
        self.random_state = random_state

    def _fit(self, X: Any, table: Any, **settings: Any) -> None:
        density = FenchelDensity() if self.density is None else clone(self.density)
        if self.random_state is not None:
            settings["random_state"] = self.random_state
        self.density_ = density.set_params(**settings).fit(table)
        validate_data(self, X if isinstance(X, pd.DataFrame) else as_frame(X), skip_check_array=True)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        validate_data(self, X if isinstance(X, pd.DataFrame) else as_frame(X), reset=False, skip_check_array=True)
        return X

    def __sklearn_tags__(self) -> Tags:
        return accepting_raw_tables(super().__sklearn_tags__())


class FenchelOutlierDetector(OutlierMixin, _Face):
    """Flags rows, fitted or new, with -1.

    Args:
        contamination: "auto" flags a tail probability below 0.01. A number flags that share of the fitted rows.
    """

    def __init__(
        self,
        density: FenchelDensity | None = None,
        *,
        contamination: float | str = "auto",
        random_state: RandomState = None,
    ) -> None:
        super().__init__(density, random_state=random_state)
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None) -> Self:
        share = self.contamination
        if share != "auto" and (isinstance(share, str) or not 0 < share <= 0.5):
            raise ValueError(f"contamination must be 'auto', or above 0 and at most 0.5; got {share!r}.")
        self._fit(X, X)
        self.offset_ = np.log(0.01) if share == "auto" else np.quantile(self.score_samples(X), float(share))
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log of each row's tail probability, so that lower is odder."""
        X = self._checked(X)
        return -self.density_.outlier_score(X)

    def decision_function(self, X: Any) -> Floats:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)


class FenchelImputer(OneToOneFeatureMixin, TransformerMixin, _Face):
    """Fills each empty cell with its median or mode, given the rest of its row."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, X)
        return self

    def transform(self, X: Any) -> Any:
        X = self._checked(X)
        return self.density_.impute(X)


class FenchelRegressor(RegressorMixin, _Face):
    """The whole distribution of a number, given any raw columns."""

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("FenchelRegressor requires y to be passed, but the target y is None.")
        table, y = (
            as_frame(X),
            check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y"),
        )
        check_consistent_length(table, y)
        kinds = {TARGET: "number", **(getattr(self.density, "kinds", None) or {})}
        self._fit(X, pd.concat([table, pd.Series(y, table.index, name=TARGET)], axis=1), given=list(table), kinds=kinds)
        return self

    def predict(self, X: Any) -> Floats:
        """The conditional mean, as that of the 50 quantiles from 1% to 99%."""
        return self.predict_quantiles(X, MEAN_LEVELS).mean(1)

    def predict_quantiles(self, X: Any, levels: Any = (0.05, 0.5, 0.95)) -> Floats:
        table = as_frame(self._checked(X)).set_axis(self.density_.given_columns_, axis=1)
        return self.density_.predict_quantiles(table, TARGET, levels)
