"""The given labels, as the scan's parts all see them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.encoding import check_fits
from timberguard.errors import InputError
from timberguard.labels.predictions import OutOfFoldPredictor
from timberguard.labels.predictions.kernel import Floats

MOST_CLASSES = 200
SMALLEST_CLASS = 10
"""Fewer rows cannot show what a class looks like, so no flips from it are looked for."""
_MANY_COPIES = 10
"""A few copies of a row may have been pasted, label and all. This many count as much as all other rows."""


class GivenLabels:
    """A table's labels, their predictor, and the directions in which they may have been flipped.

    Attributes
    ----------
    shares : (points, classes), the share of each label among a distinct row's copies
    views : (views, points, classes), what the other rows say
    allowed : (true class, label)
    named_source : the one class from which the user says that flips run, if there is one
    """

    def __init__(
        self, data: Dataset, source: int | None, target: int | None, probabilities: Any, seed: int
    ) -> None:
        n_classes = len(data.classes)
        if n_classes > MOST_CLASSES:
            raise InputError(f"y has {n_classes:,} classes; a scan takes at most {MOST_CLASSES}.")
        if source is not None and source == target:
            raise InputError("The source and the target must be different classes.")
        check_fits(len(data) * (600 + 60 * n_classes), "The scan")
        own = None if probabilities is None else _checked_probabilities(probabilities, data)
        self.data, self.codes, self.seed = data, data.codes, seed
        self.predictor = OutOfFoldPredictor(data.X, data.codes, n_classes, seed)
        self.point, self.copies = self.predictor.point, np.bincount(self.predictor.point)
        self.allowed = ~np.eye(n_classes, dtype=bool) & (data.counts >= SMALLEST_CLASS)[:, None]
        if source is not None:
            self.allowed[np.arange(n_classes) != source] = False
        if target is not None:
            self.allowed[:, np.arange(n_classes) != target] = False
        sources = np.flatnonzero(self.allowed.any(axis=1))
        self.named_source = (
            int(sources[0]) if len(sources) == 1 and (source, target) != (None, None) else None
        )
        self._own_views = [] if own is None else [np.log(self._by_point(own) + 1e-3)[None] / 2]
        self.shares = self.shares_after(np.zeros(len(data)), self.codes)
        self.views = self.views_of(self.shares)
        # Relative to the median, so that a table that was repeated whole is the same table.
        others = np.square((self.copies / np.median(self.copies) - 1).clip(0))
        self._trust_in_copies = (others / (others + _MANY_COPIES**2)).astype(np.float32)[:, None]

    def shares_after(self, risk: np.ndarray, likely: NDArray[np.intp]) -> Floats:
        """`shares`, once each row has moved to its likely class by its risk."""
        n_classes = self.predictor.n_classes
        size, first = len(self.copies) * n_classes, self.point * n_classes
        totals = np.bincount(first + self.codes, 1 - risk, size) + np.bincount(first + likely, risk, size)
        return (totals.reshape(-1, n_classes) / self.copies[:, None]).astype(np.float32)

    def views_of(self, shares: Floats) -> Floats:
        return np.concatenate([self.predictor.views(shares), *self._own_views])

    def by_row(self, truth: Floats) -> Floats:
        """Each row's chance of each true class, from its point's, and from its copies if they are many."""
        return (truth + self._trust_in_copies * (self.shares - truth)).clip(1e-12)[self.point]

    def flip_risk(
        self, truth: Floats, rates: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, NDArray[np.intp]]:
        """Each row's chance of a flip in one of these directions, and the class that it then came from.

        By Bayes' rule, where `rates[k, j]` is the chance that a row of class k gets the label j.
        """
        joint = self.by_row(truth) * rates.T.astype(np.float32)[self.codes]
        flips = joint / joint.sum(axis=1, keepdims=True) * directions.T[self.codes]
        risk = flips.sum(axis=1, dtype=np.float64).clip(0, 1)
        return risk, np.where(risk > 0, flips.argmax(axis=1), self.codes)

    def conflicts(self) -> list[NDArray[np.intp]]:
        """Each set of identical rows whose labels differ."""
        rows = np.flatnonzero(self.shares.max(axis=1)[self.point] < 1)
        rows = rows[np.argsort(self.point[rows], kind="stable")]
        sets = np.split(rows, np.flatnonzero(np.diff(self.point[rows])) + 1) if len(rows) else []
        return sorted(sets, key=lambda members: members[0])

    def _by_point(self, values: np.ndarray) -> Floats:
        sums = np.column_stack([np.bincount(self.point, column) for column in values.T])
        return (sums / self.copies[:, None]).astype(np.float32)


def _checked_probabilities(probabilities: Any, data: Dataset) -> np.ndarray:
    classes = data.classes.tolist()
    if isinstance(probabilities, pd.DataFrame) and set(probabilities.columns) >= set(classes):
        # It may name further classes, of which this table has no row.
        extra = [name for name in probabilities if name not in classes]
        classes, probabilities = classes + extra, probabilities[classes + extra]
    try:
        values = np.asarray(probabilities, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"probabilities must hold numbers: {error}") from error
    if values.ndim == 1 and len(classes) == 2:
        values = np.column_stack([1 - values, values])
    if values.shape != (len(data), len(classes)):
        raise InputError(
            f"probabilities needs {len(data):,} rows and a column for each of the {len(classes)} classes, "
            f"but has the shape {values.shape}."
        )
    if not ((values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=0.02)):
        raise InputError("In each row, probabilities must lie between 0 and 1, and add up to 1.")
    if len(classes) == len(data.classes):
        return values
    # Given that the row's class is one with rows. If the model rules those out, they are equally likely.
    values = values[:, : len(data.classes)] + np.finfo(np.float64).tiny
    return values / values.sum(axis=1, keepdims=True)
