"""Bounded memory for the kernels: one block that fills from the front, and is only ever emptied whole."""

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.jit import inline
from timberguard.engine.learner import Record

# Records point to each other with 32 bits.
MAX_BYTES = 2**32

# An arena that fills up within this many flips would spend its time rebuilding, so it grows if it may.
_HEALTHY_LIFE = 10

USAGE = np.dtype(
    [("used", np.int64), ("limit", np.int64), ("capacity", np.int64), ("emptied_at", np.int64)], align=True
)


class ArenaFull(Exception):
    """Raised between two consistent states, so that the work can resume once there is room."""


def make_arenas(count: int, capacity: int, limit: int) -> tuple[NDArray[np.uint8], NDArray[Record]]:
    """The memory and the usage record of each arena. Memory that is never written is never resident."""
    capacity = min(capacity, MAX_BYTES)
    usage = np.zeros(count, USAGE)
    usage["capacity"], usage["limit"] = capacity, min(limit, capacity)
    return np.empty((count, capacity), np.uint8), usage


def typed(memory: NDArray[np.uint8], dtype: Record) -> NDArray[Record]:
    """One arena's memory, seen as records of one type."""
    return memory[: len(memory) - len(memory) % np.dtype(dtype).itemsize].view(dtype)


def try_to_grow(usage: Record, n_flips: int) -> bool:
    if usage["limit"] == usage["capacity"] or n_flips - usage["emptied_at"] >= _HEALTHY_LIFE:
        return False
    usage["limit"] = min(usage["limit"] * 3 // 2, usage["capacity"])
    return True


def empty(usage: Record, n_flips: int) -> None:
    usage["used"], usage["emptied_at"] = 0, n_flips


@inline
def next_free(usage: Record, itemsize: int) -> int:
    return (usage.used + itemsize - 1) // itemsize


@inline
def claim(usage: Record, itemsize: int, count: int) -> int:
    """Take room for `count` records, and return the first one's place; or -1 if there is none."""
    first = next_free(usage, itemsize)
    if (first + count) * itemsize > usage.limit:
        return -1
    usage.used = (first + count) * itemsize
    return first
