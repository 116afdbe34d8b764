"""A split, and the routing of rows through it."""

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.intrinsics import stretch
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.learner import Record, Rows

LEFT, RIGHT, NONE = as_int(0), as_int(1), as_int(-1)

SPLIT = np.dtype([("threshold", np.float64), ("feature", np.int32), ("missing_left", np.bool_)], align=True)


@inline
def goes_left(value: float, threshold: float, missing_left: bool) -> bool:
    return (value <= threshold) | (missing_left & (value != value))


@inline
def side_of(columns: NDArray[np.float32], row: int, split: Record) -> int:
    return LEFT if goes_left(columns[split.feature, row], split.threshold, split.missing_left) else RIGHT


@inline
def are_parallel(one: Record, other: Record) -> bool:
    """Whether two splits differ in their threshold at most, so that their sides are nested."""
    return one.feature == other.feature and one.missing_left == other.missing_left


@inline
def are_same(one: Record, other: Record) -> bool:
    return one.threshold == other.threshold and are_parallel(one, other)


@helper
def bring_forward(columns: NDArray[np.float32], rows: Rows, split: Record, side: int, spare: Rows) -> int:
    """Move one side's rows to the front, keeping the order within both sides, and count them."""
    column, threshold, missing_left = columns[split.feature], split.threshold, split.missing_left
    n_front = n_back = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        # Writing to both places avoids a branch that no processor could predict.
        rows[n_front] = spare[n_back] = row
        in_front = goes_left(column[row], threshold, missing_left) == (side == LEFT)
        n_front += np.uint64(in_front)
        n_back += np.uint64(not in_front)
    copy(stretch(spare, 0, n_back), stretch(rows, n_front, n_back))
    return as_int(n_front)


@inline
def copy(source: NDArray[Record], target: NDArray[Record]) -> None:
    for place in range(len(source)):
        target[place] = source[place]
