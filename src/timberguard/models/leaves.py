"""The leaf that each row falls in, in the trees of any fitted model."""

import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from timberguard.encoding import take_rows
from timberguard.models.fitted import FittedModel
from timberguard.models.parts import transformed

MOST_TREES = 400
_ROWS_AT_ONCE = 8_192
# Where wrappers keep what they have fitted: defenses first, then scikit-learn's searches and ensembles.
_ONE_PART, _MANY_PARTS = ("model_", "best_estimator_"), ("members_", "estimators_")


def read_leaves(model: Any, X: Any) -> NDArray[np.int32] | None:
    """Leaf numbers, with a line per tree and a column per row; None if the model holds no tree.

    X is raw, as the model's `predict` takes it. Of more than `MOST_TREES` trees, a fixed sample is read.
    """
    n_rows = X.shape[0]
    leaves = None
    for batch in gen_batches(n_rows, _ROWS_AT_ONCE):
        rows = np.arange(batch.start, batch.stop)
        with warnings.catch_warnings():
            # Gradient boosting's `apply` hands a frame to trees that were fitted on its array.
            warnings.filterwarnings("ignore", "X has feature names")
            parts = [np.reshape(part, (len(rows), -1)).T for part in _leaves(model, take_rows(X, rows))]
        if not parts:
            return None
        lines = np.vstack(parts)
        if leaves is None:
            trees = np.sort(np.random.default_rng(0).permutation(len(lines))[:MOST_TREES])
            leaves = np.empty((len(trees), n_rows), np.int32)
        leaves[:, batch] = lines[trees]
    return leaves


def _leaves(model: Any, X: Any) -> Iterator[Any]:
    """An array of leaves, rows first, for each tree model within this one."""
    if hasattr(model, "calc_leaf_indexes"):  # CatBoost
        yield model.calc_leaf_indexes(X)
    elif any(kind.__module__.startswith("lightgbm.") for kind in type(model).__mro__):
        yield model.predict(X, pred_leaf=True)
    elif isinstance(model, HistGradientBoostingClassifier):
        yield from _histogram_leaves(model, X)
    elif hasattr(model, "apply"):  # scikit-learn's other tree models, XGBoost's and ours
        yield model.apply(X)
    else:
        for part, rows in _parts(model, X):
            yield from _leaves(part, rows)


def _parts(model: Any, X: Any) -> list[tuple[Any, Any]]:
    """The fitted models within a wrapper, each with the rows as it gets them."""
    if isinstance(model, FittedModel):
        return [(model.estimator, model.prepare(X))]
    if isinstance(model, FrozenEstimator):
        return [(model.estimator, X)]
    if isinstance(model, Pipeline):
        return [(model.steps[-1][1], transformed(model, X))]
    if isinstance(model, CalibratedClassifierCV):
        return [(fold.estimator, X) for fold in model.calibrated_classifiers_]
    if isinstance(model, BaggingClassifier):
        table = X.to_numpy() if hasattr(X, "columns") else X
        pairs = zip(model.estimators_, model.estimators_features_, strict=True)
        return [(member, table[:, columns]) for member, columns in pairs]
    for name in (*_ONE_PART, *_MANY_PARTS, "estimator_"):
        if (found := getattr(model, name, None)) is not None:
            return [(part, X) for part in (found if name in _MANY_PARTS else [found])]
    return []


def _histogram_leaves(model: HistGradientBoostingClassifier, X: Any) -> Iterator[Any]:
    """This model has no `apply`. So each tree is copied, with its nodes' numbers as their predictions."""
    features = model._preprocess_X(X, reset=False)
    categories = model._bin_mapper.make_known_categories_bitsets()
    for trees in model._predictors:
        for tree in map(copy, trees):
            tree.nodes = tree.nodes.copy()
            tree.nodes["value"] = np.arange(len(tree.nodes))
            yield tree.predict(features, *categories, n_threads=1)
