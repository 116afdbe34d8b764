"""A sort that needs no memory of its own."""

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.jit import helper
from timberguard.engine.learner import Rows


@helper
def sort_by(items: Rows, keys: NDArray[np.float64]) -> None:
    """Shell sort by `keys[item]`, then by the item itself."""
    gap = 1
    while 4 * gap < len(items):
        gap = gap * 9 // 4 + 2
    while gap > 0:
        for start in range(gap, len(items)):
            item, place = items[start], start
            while place >= gap:
                other = items[place - gap]
                if keys[other] < keys[item] or (keys[other] == keys[item] and other < item):
                    break
                items[place] = other
                place -= gap
            items[place] = item
        gap = 0 if gap == 1 else max(1, (gap - 2) * 4 // 9 + 1)
