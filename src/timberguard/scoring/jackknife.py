"""A fitted model's scores, and how much they owe to the luck of the test rows."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timberguard.scoring.metrics import Metric, Predictions


def score(predictions: Predictions, metrics: Sequence[Metric], blocks: NDArray[np.intp] | None = None) -> Any:
    """Two tables, the scores and their standard errors: a line per metric, a column per class, then all.

    The errors come from leaving out one of the `blocks` of rows at a time (the jackknife).
    """
    values = _table(predictions, metrics)
    names = np.unique([] if blocks is None else blocks)
    if len(names) < 2:
        return np.array([values, np.full_like(values, np.nan)])
    with warnings.catch_warnings(action="ignore"):  # A class may lose all its rows with a block.
        without = [_table(predictions.among(np.flatnonzero(blocks != name)), metrics) for name in names]
        return np.array([values, np.sqrt((len(names) - 1) * np.nanvar(without, axis=0))])


def _table(predictions: Predictions, metrics: Sequence[Metric]) -> NDArray[np.float64]:
    n_classes = len(predictions.rows.classes)
    table = np.empty((len(metrics), n_classes + 1))
    for line, metric in zip(table, metrics, strict=True):
        if metric.per_class:
            line[:-1] = [metric.score(predictions, code) for code in range(n_classes)]
            line[-1] = line[:-1][predictions.counts[1] > 0].mean()
        else:
            line[:] = metric.score(predictions)
    return table
