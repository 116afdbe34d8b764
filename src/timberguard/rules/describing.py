"""A short rule for a set of rows, grown greedily: each condition is the one that raises its F1 most."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.rules import Condition, Rule
from timberguard.rules.search import best_cut

_MOST_CONDITIONS = 3
_LEAST_GAIN = 0.03
"""Of F1: what a further condition must add, to be worth reading."""
_MOST_ROWS = 5_000
_MOST_SPARSE_COLUMNS = 200


def describe(data: Dataset, rows: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> Rule | None:
    """The rule of up to three conditions that best picks the `rows` out of those `among` (default: all).

    None if no rule does better than taking them all, or if the rows are free text.
    """
    if data.X.ndim == 1 or not rows.any():
        return None
    others = ~rows if among is None else among & ~rows
    sample, weights = _sample(rows, others)
    X = take_rows(data.X, sample)
    is_wanted = rows[sample]
    positions, values, categorical = _columns(X, is_wanted)
    hits, misses = weights * is_wanted, weights * ~is_wanted

    def f1(true_positives: Any, false_positives: Any) -> Any:
        return 2 * true_positives / (hits.sum() + true_positives + false_positives)

    conditions: list[Condition] = []
    met = np.ones(len(sample), dtype=bool)
    for _ in range(_MOST_CONDITIONS):
        found = [
            best_cut(position, column, is_category, hits[met], misses[met], f1)
            for position, column, is_category in zip(positions, values[met].T, categorical, strict=True)
        ]
        score, cut = max(found, key=lambda each: each[0])
        if score < f1(hits[met].sum(), misses[met].sum()) + _LEAST_GAIN:
            break
        conditions.append(cut.condition(X))
        met &= conditions[-1].mask(X)
    return Rule(tuple(conditions)) if conditions else None


def _sample(*sides: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Evenly spaced rows of each side, and how many rows each stands for."""
    steps = [-(-max(side.sum(), 1) // _MOST_ROWS) for side in sides]
    parts = [np.flatnonzero(side)[::step] for side, step in zip(sides, steps, strict=True)]
    return np.concatenate(parts), np.repeat(np.array(steps, float), [len(part) for part in parts])


def _columns(X: Any, wanted: NDArray[np.bool_]) -> tuple[list[int], np.ndarray, NDArray[np.bool_]]:
    """The columns to try, in an order that does not depend on the table's: positions, values and kinds."""
    if sparse.issparse(X):
        filled = np.asarray((X[wanted] != 0).sum(axis=0)).ravel()
        order = np.argsort(-filled, kind="stable")[:_MOST_SPARSE_COLUMNS]
        return order.tolist(), X[:, order].toarray(), np.zeros(len(order), dtype=bool)
    encoder = FeatureEncoder()
    values = encoder.fit_transform(X)
    order = np.argsort(X.columns.map(str) if isinstance(X, pd.DataFrame) else np.arange(X.shape[1]))
    return order.tolist(), values[:, order], encoder.categorical_[order]
