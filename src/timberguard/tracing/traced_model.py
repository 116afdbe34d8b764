"""The model whose mistakes are traced."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator

from timberguard.data import Dataset
from timberguard.encoding import take_rows
from timberguard.encoding.containers import library_of
from timberguard.errors import InputError, first_line
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import check_model, fit_model
from timberguard.models.forms import AsGiven
from timberguard.models.leaves import read_leaves
from timberguard.models.native import TrainedBooster, native_library
from timberguard.models.parts import final_step
from timberguard.models.seeds import own_seed
from timberguard.scoring.refit import refit

_STAND_IN_TREES = 50
_STAND_IN_LEAF_ROWS = 4
_STAND_IN_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class TracedModel:
    """The user's model as it answers today, and the way to refit it."""

    model: Any
    fitted: FittedModel
    was_fitted: bool
    seed: int

    @classmethod
    def of(cls, model: Any, data: Dataset, seed: int) -> Self:
        """A fitted model is used as it is. Any other is fitted on the rows."""
        while isinstance(model, FrozenEstimator):  # It would ignore a refit.
            model = model.estimator
        trained = TrainedBooster(model) if native_library(model) else model
        classes = getattr(trained, "classes_", None)
        if isinstance(model, type) or classes is None or not np.size(classes):
            if isinstance(model, BaseEstimator) and is_regressor(model):
                check_model(model, data)  # names the cause
            return cls(model, fit_model(model, data, seed=_fit_seed(model, seed)), False, seed)
        return cls(model, _checked_fitted(trained, np.asarray(classes), data), True, seed)

    def right_after_refit(self, train: Dataset, test: Dataset) -> NDArray[np.bool_]:
        """Which test rows the model gets right when it is fitted on `train`."""
        return refit(self.model, train, test, seed=_fit_seed(self.model, self.seed)).predicted == test.codes

    def leaves(self, data: Dataset, X: Any) -> tuple[NDArray[np.int32], NDArray[np.int32], str | None]:
        """The leaves of the training rows and of the rows X, and a note if they are a stand-in's."""
        fitted, note = self.fitted, None
        if not _has_readable_trees(fitted, X):
            stand_in = ExtraTreesClassifier(_STAND_IN_TREES, min_samples_leaf=_STAND_IN_LEAF_ROWS)
            sample = np.random.default_rng(self.seed).permutation(len(data))[:_STAND_IN_SAMPLE]
            stand_in.set_params(random_state=self.seed).fit(data.features[sample], data.codes[sample])
            fitted = FittedModel(stand_in, stand_in.classes_, data.encoder)
            name = type(final_step(self.model)).__name__
            note = f"No trees can be read from {name}, so a stand-in forest ranked the rows."
        leaves, others = read_leaves(fitted, data.X), read_leaves(fitted, X)
        assert leaves is not None and others is not None
        return leaves, others, note


def _has_readable_trees(fitted: FittedModel, X: Any) -> bool:
    try:
        return read_leaves(fitted, take_rows(X, [0])) is not None
    except MemoryError:
        raise
    except Exception:  # A wrapper that we do not know may hand its trees other columns than it was given.
        return False


def _fit_seed(model: Any, seed: int) -> int | None:
    """A model with seeds of its own keeps them, as they made the mistakes."""
    return seed if own_seed(model) is None else None


def _checked_fitted(model: Any, classes: NDArray[Any], data: Dataset) -> FittedModel:
    """The fitted model, once it is clear that it speaks of these columns and classes."""
    if (known := set(classes.tolist())) <= set(data.classes.tolist()):
        absent = tuple(code for code, label in enumerate(data.classes.tolist()) if label not in known)
        fitted = FittedModel(model, data.classes, absent=absent)
    elif classes.tolist() == list(range(len(data.classes))):  # XGBoost takes labels only as 0, 1, 2...
        fitted = FittedModel(model, data.classes, coded=True)
    else:
        raise InputError(
            f"The model was fitted on the classes {classes.tolist()[:10]}, but y holds "
            f"{data.classes.tolist()[:10]}. Pass the labels that it was fitted on."
        )
    if library := library_of(data.X):
        fitted = replace(fitted, encoder=AsGiven(library).fit(data.X))
    try:
        fitted.predict(data.take([0]).X)
    except Exception as error:  # Each library refuses a table with an error type of its own.
        raise InputError(
            f"The fitted {type(model).__name__} cannot read X: {first_line(error)} "
            "Pass the table that it was fitted on, or an unfitted model."
        ) from error
    return fitted
