"""What all defenses share: checking the input once, and answering in the user's labels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from timberguard.data import Dataset
from timberguard.diagnostics.geometry import Points, nearest_neighbours, unit_features
from timberguard.encoding import FeatureEncoder, LabelCoding, as_table, take_rows
from timberguard.errors import InputError
from timberguard.models.fitting import FittedModel, fit_model, own_seed, resolve_seed

_NEIGHBOURS_AT_ONCE = 12


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Checked training rows. `X` is the user's frame, or a two-dimensional array."""

    X: Any
    labels: LabelCoding
    weights: NDArray[np.float64] | None
    seed: int
    searches: dict[int, NDArray[np.intp]] = field(default_factory=dict)

    @classmethod
    def checked(cls, X: Any, y: Any, sample_weight: ArrayLike | None, seed: int) -> Self:
        X = as_table(X)
        return cls(X, _check_labels(y, len(X)), _check_weights(sample_weight, len(X)), seed)

    @property
    def codes(self) -> NDArray[np.intp]:
        return self.labels.codes

    @cached_property
    def points(self) -> Points:
        return unit_features(self.X)

    @cached_property
    def counted(self) -> NDArray[np.intp]:
        """Positions of the rows whose weight is not zero."""
        return np.arange(len(self.X)) if self.weights is None else np.flatnonzero(self.weights)

    def neighbours(self, k: int) -> NDArray[np.intp]:
        """For each counted row, the positions of its `k` nearest others. One search serves a whole grid."""
        searched = max(k, _NEIGHBOURS_AT_ONCE)
        if searched not in self.searches:
            found = nearest_neighbours(self.points[self.counted], searched)
            self.searches[searched] = self.counted[found.rows]
        return self.searches[searched][:, :k]

    @property
    def index(self) -> pd.Index:
        """The user's index, for tables with a line per training row."""
        return self.X.index if isinstance(self.X, pd.DataFrame) else pd.RangeIndex(len(self.X))

    def fit(
        self,
        model: Any,
        rows: NDArray[np.intp] | None = None,
        codes: NDArray[np.intp] | None = None,
        seed: int | None = None,
        encoder: FeatureEncoder | None = None,
    ) -> FittedModel:
        """Fit a clone on the rows at some positions (default: all), with `codes` in place of all labels.

        Without `seed` the model keeps its own, or gets the defense's if it has none.
        """
        if seed is None and own_seed(model) is None:
            seed = self.seed
        X, weights = self.X, self.weights
        codes = self.codes if codes is None else codes
        if rows is not None:
            X, codes, weights = take_rows(X, rows), codes[rows], None if weights is None else weights[rows]
        return fit_model(
            model, Dataset.of(X, self.labels.decode(codes), sample_weight=weights), seed=seed, encoder=encoder
        )


class Defense(MetaEstimatorMixin, ClassifierMixin, BaseEstimator, ABC):
    """A classifier that expects some of its training labels to be flipped.

    A subclass supplies `_fit`. If that sets `estimator_` to one fitted model, it is complete.
    Otherwise it also replaces `_probabilities`, as `VotingDefense` does. A defense that singles rows
    out marks them in the mask `caught_`.
    """

    estimator: Any
    estimator_: FittedModel

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        seed = resolve_seed(getattr(self, "random_state", 0))
        return self.fit_on(TrainingSet.checked(X, y, sample_weight, seed))

    def fit_on(self, data: TrainingSet) -> Self:
        """Fit on rows that are already checked, and share with other defenses what is known of them."""
        self._check_features(data.X, reset=True)
        self.classes_, self.seed_ = data.labels.classes, data.seed
        self._fit(data)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column per class in `classes_`."""
        check_is_fitted(self)
        return self._probabilities(self._check_features(X, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self.classes_[self._predict_codes(self._check_features(X, reset=False))]

    @abstractmethod
    def _fit(self, data: TrainingSet) -> None: ...

    def _probabilities(self, X: Any) -> NDArray[np.float64]:
        probabilities = np.zeros((len(X), len(self.classes_)))
        probabilities[:, self._codes_of(self.estimator_.classes_)] = self.estimator_.predict_proba(X)
        return probabilities

    def _predict_codes(self, X: Any) -> NDArray[np.intp]:
        if hasattr(self, "estimator_"):  # The model may have a threshold of its own.
            return self._codes_of(self.estimator_.predict(X))
        return self._probabilities(X).argmax(axis=1)

    def _codes_of(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        return pd.Index(self.classes_).get_indexer(labels)

    def _base_model(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        return validate_data(self, as_table(X), reset=reset, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")


def _check_labels(y: Any, n_rows: int) -> LabelCoding:
    if len(getattr(y, "shape", ())) == 2:
        y = column_or_1d(y, warn=True)
    labels = LabelCoding(y)
    if len(labels.codes) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(labels.codes)} labels.")
    classes = labels.classes
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise InputError("y holds an infinite label.")
        if (classes % 1).any() and len(classes) > max(2, n_rows / 2):
            raise InputError("Unknown label type: y is continuous, and a defense needs classes.")
    return labels


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but sample_weight has the shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Sample weights must be finite and not negative.")
    if not weights.any():
        raise InputError("Sample weights must not all be zero.")
    return weights
