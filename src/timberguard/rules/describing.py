"""A short rule for a set of rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.rules import Condition, Operator, Rule

_MOST_CONDITIONS = 3
_LEAST_GAIN = 0.03
"""Of F1: what a further condition must add, to be worth reading."""
_MOST_ROWS = 5_000
_MOST_SPARSE_COLUMNS = 200


class _Test(NamedTuple):
    fit: float
    position: int
    operator: Operator
    value: Any


def describe(data: Dataset, rows: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> Rule | None:
    """The rule of up to three conditions that best picks the `rows` out of those `among` (default: all).

    None if no rule does better than taking them all, or if the rows are free text.
    """
    if data.X.ndim == 1 or not rows.any():
        return None
    others = ~rows if among is None else among & ~rows
    sample, weights = _sample(rows, others)
    X = take_rows(data.X, sample)
    wanted = rows[sample]
    positions, values, categorical = _columns(X, wanted)
    hits, misses = weights * wanted, weights * ~wanted
    total, met = hits.sum(), np.ones(len(sample), dtype=bool)
    fit, conditions = 2 * total / (total + weights.sum()), []
    for _ in range(_MOST_CONDITIONS):
        tests = (
            _Test(2 * hit / (total + hit + miss), position, operator, value)
            for position, column, is_category in zip(positions, values[met].T, categorical, strict=True)
            for operator, value, hit, miss in _best_tests(column, is_category, hits[met], misses[met], total)
        )
        best = max(tests, key=lambda test: test.fit, default=None)
        if best is None or best.fit < fit + _LEAST_GAIN:
            break
        fit = best.fit
        conditions.append(Condition.of(X, *best[1:]))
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


def _best_tests(
    column: np.ndarray, is_category: bool, hits: np.ndarray, misses: np.ndarray, total: float
) -> Iterator[tuple[Operator, Any, float, float]]:
    """For each operator, its best value and the weight of wanted and of other rows that pass."""
    gaps = np.isnan(column)
    yield "missing", None, hits[gaps].sum(), misses[gaps].sum()
    levels, codes = np.unique(column[~gaps], return_inverse=True)
    if len(levels) == 0:
        return
    counts = np.array([np.bincount(codes, weights[~gaps]) for weights in (hits, misses)])
    if is_category:
        order = np.argsort(-counts[0] / (counts.sum(axis=0) + 1), kind="stable")[:_MOST_CONDITIONS]
        hit, miss = counts[:, order].cumsum(axis=1)
        best = np.argmax(hit / (total + hit + miss))
        yield "in", levels[order[: best + 1]], hit[best], miss[best]
        return
    below = counts.cumsum(axis=1)
    sides: dict[Operator, np.ndarray] = {"<=": below, ">": below[:, -1:] - below}
    for operator, (hit, miss) in sides.items():
        best = np.argmax(hit / (total + hit + miss))
        yield operator, levels[best], hit[best], miss[best]
