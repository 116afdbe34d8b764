"""The given labels, as the scan's parts all see them."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import check_fits
from timberguard.errors import InputError
from timberguard.labels.model.confusion import summing
from timberguard.labels.model.items import items_of, pair_numbers
from timberguard.labels.predictions import OutOfFoldPredictor
from timberguard.labels.predictions.kernel import KERNEL_CELLS, Floats

MOST_CLASSES = 200
SMALLEST_CLASS = 10
"""Fewer rows cannot show what a class looks like, so no flips from it are looked for."""
_MANY_COPIES = 10
"""A few copies of a row may have been pasted, label and all. This many count as much as all other rows."""


class GivenLabels:
    """A table's labels, who gave them, their predictor, and the directions in which they may be flipped.

    Attributes
    ----------
    ids, who : the reporters' ids, and each row's number among them. Rows without one share a last number.
    weights : for each row. One reporter's copies of a row, with one label, are one statement.
    shares : (points, classes), the share of each label among a distinct row's copies
    allowed : (true class, label)
    """

    def __init__(
        self,
        data: Dataset,
        source: int | None,
        target: int | None,
        probabilities: Any,
        seed: int,
        kernel_cells: int = KERNEL_CELLS,
    ) -> None:
        n_classes = len(data.classes)
        if n_classes > MOST_CLASSES:
            raise InputError(f"y has {n_classes:,} classes; a scan takes at most {MOST_CLASSES}.")
        if source is not None and source == target:
            raise InputError("The source and the target must be different classes.")
        check_fits(len(data) * (600 + 60 * n_classes), "The scan")
        own = None if probabilities is None else _checked_probabilities(probabilities, data)

        self.data, self.codes, self.seed = data, data.codes, seed
        self.predictor = OutOfFoldPredictor(data.X, data.codes, n_classes, seed, kernel_cells)
        self.point = self.predictor.point
        self.ids, self.who = _numbered(data.reporters, len(data))
        self.items = items_of(data, self.point, self.who)

        self.allowed = ~np.eye(n_classes, dtype=bool) & (data.counts >= SMALLEST_CLASS)[:, None]
        if source is not None:
            self.allowed[np.arange(n_classes) != source] = False
        if target is not None:
            self.allowed[:, np.arange(n_classes) != target] = False

        self._teaching, self._copies = np.ones(len(data), bool), np.bincount(self.point)
        self.own_views = [] if own is None else [np.log(self._by_point(own) + 1e-3)[None] / 2]
        self.shares = self.shares_after(np.zeros(len(data)), self.codes)

    def without(self, rows: NDArray[np.bool_]) -> Self:
        """The same labels, of which these teach nothing."""
        if not rows.any():
            return self
        rest = copy(self)
        vars(rest).pop("views", None)
        rest._teaching, rest._copies = ~rows, np.bincount(self.point, ~rows)
        rest.shares = rest.shares_after(np.zeros(len(rows)), self.codes)
        return rest

    @cached_property
    def views(self) -> Floats:
        """(views, points, classes): what the other rows say."""
        return self.views_of(self.shares)

    @cached_property
    def weights(self) -> np.ndarray:
        about = self.items.number if self.items.are_votes else self.point
        statement = pair_numbers(pair_numbers(about, self.codes), self.who)
        is_unsigned_vote = self.items.is_pooled & (self.who == len(self.ids))
        return np.where(is_unsigned_vote, 1, 1 / np.bincount(statement)[statement])

    @cached_property
    def by_item(self) -> sparse.csr_array:
        """Adds up the votes for each item."""
        return summing(self.items.number, np.where(self.items.is_pooled, self.weights, 1))

    def shares_after(self, risk: np.ndarray, likely: NDArray[np.intp]) -> Floats:
        """`shares`, once each row has moved to its likely class by its risk."""
        n_classes = self.predictor.n_classes
        size, first = len(self._copies) * n_classes, self.point * n_classes
        totals = np.bincount(first + self.codes, self._teaching * (1 - risk), size)
        totals += np.bincount(first + likely, self._teaching * risk, size)
        return (totals.reshape(-1, n_classes) / self._copies.clip(1)[:, None]).astype(np.float32)

    def views_of(self, shares: Floats) -> Floats:
        teaches = (self._copies > 0).astype(np.float32)
        return np.concatenate([self.predictor.views(shares, teaches), *self.own_views])

    def by_row(self, truth: Floats) -> Floats:
        """Each row's chance of each true class, from its point's, and from its copies if they are many."""
        # Relative to the median, so that a table that was repeated whole is the same table.
        others = np.square((self._copies / max(np.median(self._copies), 1) - 1).clip(0))
        trust = (others / (others + _MANY_COPIES**2)).astype(np.float32)[:, None]
        return (truth + trust * (self.shares - truth)).clip(1e-12)[self.point]

    def risk_of(self, truth: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, NDArray[np.intp]]:
        """From a posterior: each row's chance of an error in these directions, and its class in that case."""
        errors = truth * directions.T[self.codes]
        risk = errors.sum(axis=1, dtype=np.float64).clip(0, 1)
        return risk, np.where(risk > 0, errors.argmax(axis=1), self.codes)

    def conflicts(self) -> list[NDArray[np.intp]]:
        """Each set of identical rows whose labels differ. The votes for an item are expected to."""
        if self.items.are_votes and self.items.are_named:
            return []
        rows = np.flatnonzero(self.shares.max(axis=1)[self.point] < 1)
        rows = rows[np.argsort(self.point[rows], kind="stable")]
        sets = np.split(rows, np.flatnonzero(np.diff(self.point[rows])) + 1) if len(rows) else []
        return sorted(sets, key=lambda members: members[0])

    def _by_point(self, values: np.ndarray) -> Floats:
        sums = np.column_stack([np.bincount(self.point, column) for column in values.T])
        return (sums / self._copies[:, None]).astype(np.float32)


def _numbered(reporters: Any, n_rows: int) -> tuple[pd.Index, NDArray[np.intp]]:
    """The ids, the busiest first, and each row's number among them. Rows without one come last, together."""
    if reporters is None:
        return pd.Index([], name="reporter"), np.zeros(n_rows, np.intp)
    seen, ids = pd.factorize(reporters)
    order = np.lexsort((ids.astype(str), -np.bincount(seen[seen >= 0])))
    return pd.Index(ids[order], name="reporter").infer_objects(), np.append(np.argsort(order), len(ids))[seen]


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
