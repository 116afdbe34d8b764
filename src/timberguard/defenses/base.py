"""What all defenses share: checking the input once, and answering in the user's labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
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
from timberguard.encoding import FeatureEncoder, LabelCoding, as_rows
from timberguard.errors import InputError
from timberguard.models.cost import Size, fit_seconds
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model
from timberguard.models.native import as_classifier
from timberguard.models.parts import copy_of, rebuilt
from timberguard.models.seeds import resolve_seed, seeded


class Defense(MetaEstimatorMixin, ClassifierMixin, BaseEstimator, ABC):
    """A classifier that expects some of its training labels to be flipped.

    A subclass supplies `_fit`, whose keyword-only parameters become arguments of `fit`. If that sets
    `model_` to one fitted model, it is complete. Otherwise it also replaces `_probabilities`, as
    `VotingDefense` does. A defense that singles rows out marks them in the mask `caught_`.
    """

    estimator: Any
    model_: FittedModel

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        reporters: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Arguments that the defense has no use for go on to the `fit` of its estimator."""
        if len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y, warn=True)
        roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
        return self.fit_on(Dataset.of(X, y, **roles, fit_params=fit_params))

    def fit_on(
        self, data: Dataset, validation: Dataset | None = None, *, fitter: Callable[..., Any] = fit_model
    ) -> Self:
        """Fit on rows that are already checked. `validation` serves an estimator that stops early."""
        if not data.counts.all():
            data = replace(data, labels=LabelCoding(data.y))
        data.check_features()
        passed_on = dict(data.fit_params)
        own = {name: passed_on.pop(name) for name in data.fit_params if self.takes(name)}
        data = replace(data, fit_params=passed_on)
        self._check_features(data.X, reset=True)
        self.classes_, self.seed_ = data.classes, resolve_seed(getattr(self, "random_state", 0))
        self._fitter = partial(fitter, validation=validation)
        try:
            self._fit(data, **own)
        finally:
            del self._fitter  # A saved defense should not carry the validation rows.
        return self

    @classmethod
    def takes(cls, name: str) -> bool:
        """Whether this fit argument is the defense's own."""
        parameter = signature(cls._fit).parameters.get(name)
        return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY

    @property
    def estimator_(self) -> Any:
        """The fitted copy of `estimator`."""
        return self.model_.estimator

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column per class in `classes_`."""
        check_is_fitted(self)
        return self._probabilities(self._check_features(X, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self.classes_[self._predict_codes(self._check_features(X, reset=False))]

    def cost(self, size: Size) -> float:
        """Rough CPU seconds for one fit."""
        return fit_seconds(self._base_model(), size)

    @abstractmethod
    def _fit(self, data: Dataset) -> None: ...

    def _fit_model(
        self, part: Dataset, seed: int | None = None, encoder: FeatureEncoder | None = None
    ) -> FittedModel:
        """Fit a copy of the estimator. Without `seed` its seeds stay, and the defense fills open ones."""
        model = self._base_model()
        if seed is None:
            model = seeded(model, self.seed_, keep_fixed=True)
        return self._fitter(model, part, seed=seed, encoder=encoder)

    def _probabilities(self, X: Any) -> NDArray[np.float64]:
        return self.model_.probabilities(X)

    def _predict_codes(self, X: Any) -> NDArray[np.intp]:
        if hasattr(self, "model_"):  # The model may have a threshold of its own.
            return self._codes_of(self.model_.predict(X))
        return self._probabilities(X).argmax(axis=1)

    def _codes_of(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        return pd.Index(self.classes_).get_indexer(labels)

    def _base_model(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else as_classifier(self.estimator)

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        rows = as_rows(X)
        if rows.ndim == 1:  # Documents have no columns to check.
            return rows
        return validate_data(self, rows, reset=reset, skip_check_array=True)

    def __sklearn_clone__(self) -> Self:
        return rebuilt(self, copy_of)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")


def counted_rows(data: Dataset) -> NDArray[np.intp]:
    """Positions of the rows whose weight is not zero."""
    return np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
