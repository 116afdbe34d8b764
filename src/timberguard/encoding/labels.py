"""Labels of any type as the codes 0, 1, 2, ..."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.encoding.containers import take_rows
from timberguard.errors import InputError, unknown

_MOST_GRADES = 20
_MANY_CLASSES = 100


class LabelCoding:
    """The sorted `classes` of y, and `codes`: each row's position among them."""

    def __init__(self, y: Any) -> None:
        labels = _as_vector(y)
        if len(labels) == 0:
            raise InputError("y has no labels.")
        order_seen, distinct = pd.factorize(labels)
        try:
            order = np.argsort(distinct)
        except TypeError as error:
            kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
            raise InputError(f"The labels mix {kinds}. Give them all one type.") from error
        self.classes: np.ndarray = distinct[order].astype(labels.dtype)
        self.codes: np.ndarray = np.argsort(order)[order_seen]
        self.index: pd.Index | None = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
        self._examples = take_rows(y, np.unique(self.codes, return_index=True)[1])
        self._is_tuple = isinstance(y, tuple)

    def take(self, rows: np.ndarray) -> Self:
        """The labels at these positions, under the same classes."""
        part = self.with_codes(self.codes[rows])
        part.index = None if self.index is None else self.index[rows]
        return part

    def with_codes(self, codes: ArrayLike) -> Self:
        """Other labels under the same classes. They keep the index if there are as many."""
        other = copy(self)
        other.codes = np.asarray(codes, dtype=np.intp)
        other.index = self.index if len(other.codes) == len(self.codes) else None
        return other

    def encode(self, labels: Any) -> np.ndarray:
        """The codes of other labels, which must be among the classes."""
        values = _as_vector(labels)
        order_seen, distinct = pd.factorize(values)
        return np.array([self.code_of(label) for label in distinct.tolist()], dtype=np.intp)[order_seen]

    def code_of(self, label: Any) -> int:
        """The code of one label."""
        classes = self.classes.tolist()
        if np.ndim(label) != 0 or label not in classes:
            raise unknown("class", label, map(repr, classes))
        return classes.index(label)

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """The labels that these codes stand for."""
        return self.classes[np.asarray(codes, dtype=np.intp)]

    def flipped(self, rows: Any, targets: Any) -> np.ndarray:
        """A copy of `codes` in which these rows have the codes `targets`."""
        codes = self.codes.copy()
        codes[rows] = targets
        return codes

    def like_y(self, codes: ArrayLike) -> Any:
        """One code per row of y, as labels in y's own container, dtype and index."""
        labels = take_rows(self._examples, np.asarray(codes, dtype=np.intp))
        if isinstance(labels, pd.Series | pd.DataFrame):
            return labels.reset_index(drop=True) if self.index is None else labels.set_axis(self.index)
        return tuple(labels) if self._is_tuple else labels


def _as_vector(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        labels = np.asarray(y, dtype=object)  # or NumPy would turn NaN and numbers into text
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y must hold one label per row, but has shape {labels.shape}.")
    missing = np.flatnonzero(pd.isna(labels))
    if len(missing):
        raise InputError(f"The label is missing (NaN) in row {missing[0]} ({len(missing)} in all).")
    if labels.dtype == object and pd.api.types.infer_dtype(labels) in ("integer", "floating", "boolean"):
        return np.array(labels.tolist())  # scikit-learn refuses numbers held as objects
    return labels


def refuse_continuous(
    classes: np.ndarray, counts: np.ndarray, name: str = "y", *, whole: bool = True
) -> None:
    """Refuse a regression target, given its distinct values and the rows of each.

    A few fractions may be grades. Whole numbers are a quantity if they hardly repeat, or if they are many,
    skip values and are often seen only once. So is a small sample of many classes, on which a tree may be
    fitted: `whole=False` lets whole numbers pass.
    """
    if classes.dtype.kind not in "iuf":
        return
    if np.isinf(classes).any():
        raise InputError(f"{name} holds an infinite label.")
    count, rows, fractions = len(classes), counts.sum(), np.count_nonzero(classes % 1)
    skips = float(classes.max()) - float(classes.min()) >= count
    is_scattered = count > _MANY_CLASSES and skips and np.mean(counts == 1) > 0.1
    is_quantity = is_scattered or (count > _MOST_GRADES and count > 0.9 * rows)
    if fractions > _MOST_GRADES or (fractions and count > max(5, rows / 2)) or (whole and is_quantity):
        raise InputError(
            f"{name} looks continuous, like a regression target: it has {count:,} different numbers in "
            f"{rows:,} rows. Labels must be classes, so bin a quantity first."
        )
