"""The training rows and the settings, in the form that the kernels read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.jit import kernel

MAX_ROWS = 2**24

# A tally counts distinct rows in its high half and their bootstrap weight in its low half,
# so that one addition updates both.
ROW_SHIFT = 32
ONE_ROW = 1 << ROW_SHIFT

MISSING_RANK, NO_RANK = 0, -1

_CELLS_SORTED_AT_ONCE = 2**16

# An element of a structured array. Kernels read and write its fields as attributes, in place.
Record = Any
Rows = NDArray[np.uint32]
Tallies = NDArray[np.int64]


class Settings(NamedTuple):
    """scikit-learn's parameters, resolved to counts."""

    gini: bool
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    max_features: int
    hard_voting: bool


class Learner(NamedTuple):
    """All that one tree is grown from."""

    columns: NDArray[np.float32]  # [feature, row]
    ranks: NDArray[np.uint32]  # [feature, row]: the value's place among the feature's distinct values
    values: NDArray[np.float32]  # each feature's distinct values, after a -inf for MISSING_RANK
    first_value: NDArray[np.int64]  # [feature + 1]: where they start
    usual_rank: NDArray[np.int64]  # [feature]: the rank that most rows have, if any
    labels: NDArray[np.uint32]
    tallies: Tallies  # [row]: 0 if out of bag
    # Only the length is read. Two classes come as a tuple, whose length is part of its type:
    # the same source then compiles without loops over classes.
    classes: tuple[int, int] | NDArray[np.int64]
    xlogx: NDArray[np.float64]
    settings: Settings
    root_key: np.uint64


def as_columns(X: NDArray[Any]) -> NDArray[np.float32]:
    """A private copy of X by feature, in scikit-learn's precision."""
    return np.array(X.T, dtype=np.float32, order="C")


def make_learners(
    X: NDArray[Any],
    labels: NDArray[np.integer],
    n_classes: int,
    settings: Settings,
    *,
    n_trees: int,
    n_draws: int | None,
    seed: int,
) -> list[Learner]:
    """A learner per tree. They share all but their key and, if `n_draws` is given, their bootstrap sample."""
    n_rows = len(X)
    columns = as_columns(X)
    first = Learner(
        columns,
        *_rank(columns),
        labels=labels.astype(np.uint32),
        tallies=np.full(n_rows, ONE_ROW + 1, dtype=np.int64),
        classes=(0, 1) if n_classes <= 2 else np.arange(n_classes, dtype=np.int64),
        xlogx=xlogx_table(0 if settings.gini else n_draws or n_rows),
        settings=settings,
        root_key=np.uint64(0),
    )
    learners = []
    for tree in range(n_trees):
        random = np.random.default_rng([seed, tree])
        learner = first._replace(root_key=random.integers(2**64, dtype=np.uint64))
        if n_draws is not None:
            weights = np.bincount(random.integers(n_rows, size=n_draws), minlength=n_rows)
            learner = learner._replace(tallies=np.where(weights > 0, weights + np.int64(ONE_ROW), 0))
        learners.append(learner)
    return learners


def weights_of(learner: Learner) -> NDArray[np.int64]:
    """How often each row is in the tree's sample."""
    return learner.tallies % ONE_ROW


def rows_in_bag(learner: Learner) -> Rows:
    return np.flatnonzero(learner.tallies).astype(np.uint32)


def _rank(columns: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The fields `ranks`, `values`, `first_value` and `usual_rank`."""
    n_features, n_rows = columns.shape
    ranks, values = np.empty(columns.shape, np.uint32), np.empty(n_features * (n_rows + 1), np.float32)
    first_value, usual_rank = np.zeros(n_features + 1, np.int64), np.full(n_features, NO_RANK, np.int64)
    at_once = 1 + _CELLS_SORTED_AT_ONCE // n_rows
    for first in range(0, n_features, at_once):
        some = slice(first, first + at_once)
        keys = np.fmax(columns[some], -np.inf)  # missing values first
        _read_ranks(keys, keys.argsort(axis=1), ranks[some], values, first_value[first:], usual_rank[some])
    return ranks, values[: first_value[-1]], first_value, usual_rank


@kernel
def _read_ranks(
    keys: NDArray[np.float32],
    orders: NDArray[np.int64],
    ranks: NDArray[np.uint32],
    values: NDArray[np.float32],
    first_value: NDArray[np.int64],
    usual_rank: NDArray[np.int64],
) -> None:
    for feature, order in enumerate(orders):
        distinct = values[first_value[feature] :]
        rank, n_equal, distinct[MISSING_RANK] = MISSING_RANK, 0, -np.inf
        for row in order:
            is_new = keys[feature, row] != distinct[rank]
            rank, n_equal = rank + is_new, 1 if is_new else n_equal + 1
            ranks[feature, row], distinct[rank] = rank, keys[feature, row]
            if 2 * n_equal > len(order):
                usual_rank[feature] = rank
        first_value[feature + 1] = first_value[feature] + rank + 1


def xlogx_table(largest: int) -> NDArray[np.float64]:
    """c log2(c) for each count c, on a grid so coarse that sums of entries are exact.

    A small count's logarithm is the sum of its prime factors' rounded ones, which keeps true ties tied.
    That rounding grows with c, so large counts add up rounded steps instead: peeling needs a table
    that is strictly convex.
    """
    size = max(largest, 2) + 1
    bits = 52 - int(np.ceil(np.log2(size * np.log2(size))))
    n_small = min(size, 2 ** (bits // 2 - 3))

    logs = np.zeros(n_small)
    for prime in range(2, n_small):
        if logs[prime] == 0:
            power, log = prime, round(np.log2(prime) * 2**bits)
            while power < n_small:
                logs[power::power] += log
                power *= prime
    small = np.arange(n_small) * logs

    large = np.arange(n_small, size, dtype=np.float64)
    steps = np.log2(large) + (large - 1) * np.log1p(1 / (large - 1)) / np.log(2)
    return np.concatenate([small, small[-1] + np.cumsum(np.round(steps * 2**bits))]) / 2**bits
