"""Short rules that hold about a budget's worth of one class, found by a beam search with no model fitted.

Every condition is a tail: the rows lowest in a column, in its negative, or in a category's indicator. So one
sort of a rule's rows gives every way to narrow it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from timberguard.data import Dataset
from timberguard.geometry.bins import column_of, filled_columns, lowest
from timberguard.rules import Condition, Rule

_MOST_COLUMNS, _MOST_CATEGORIES = 128, 16
_USUAL_CONDITIONS, _MOST_CONDITIONS = 3, 6
_STEP = 3  # a rule that is narrowed further holds at least this many times the rows wanted
_SHORTLIST = 40


class Axis(NamedTuple):
    """A column's values times `sign` or, with a `level`, whether they are that category, times `sign`."""

    column: int
    sign: int
    level: float | None = None

    def of(self, values: np.ndarray) -> np.ndarray:
        return self.sign * (values if self.level is None else (values == self.level).astype(np.float64))


class Tail(NamedTuple):
    """The rows whose value on an axis is below `bound`."""

    axis: Axis
    bound: float

    def condition(self, X: Any) -> Condition:
        column, sign, level = self.axis
        if level is not None:
            return Condition.of(X, column, "in" if sign < 0 else "not in", [level])
        if sign < 0:
            return Condition.of(X, column, ">", -self.bound)
        return Condition.of(X, column, "<=", np.nextafter(self.bound, -np.inf))


@dataclass(frozen=True, eq=False)
class Candidate:
    tails: tuple[Tail, ...]
    members: np.ndarray  # positions among the rows searched
    ease: float  # the share that it holds of its first tail, which a tree must find before the others

    def rule(self, X: Any) -> Rule:
        tightest = {tail.axis: tail for tail in self.tails}
        return Rule(tuple(tail.condition(X) for tail in tightest.values()))


def axes_of(data: Dataset, rng: np.random.Generator) -> list[Axis]:
    features, axes = data.features, []
    if sparse.issparse(features):
        columns, is_category = filled_columns(features, _MOST_COLUMNS), np.zeros(features.shape[1], bool)
    else:
        columns = rng.permutation(features.shape[1])[:_MOST_COLUMNS]
        is_category = data.encoder.categorical_
    for column in columns.tolist():
        levels: list[Any] = [None]
        if is_category[column]:
            values = features[:, column]
            seen, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
            levels = seen[lowest(-sizes, _MOST_CATEGORIES)].tolist()
        axes += [Axis(column, sign, level) for level in levels for sign in (1, -1)]
    return axes


def search(features: Any, axes: list[Axis], worth: np.ndarray, size: int, width: int) -> list[Candidate]:
    """Rules that hold at most `size` of these rows, and as much `worth` as can be. `width` is the beam's."""
    values = np.array([axis.of(column_of(features, axis.column)) for axis in axes])
    beam, found = [Candidate((), np.arange(len(worth)), 1.0)], []
    for depth in range(1, _MOST_CONDITIONS + 1):
        cuts = [_Cuts(parent, values, axes, worth, size) for parent in beam]
        found += _best([each.small for each in cuts], cuts, _SHORTLIST)
        beam = _best([each.large for each in cuts], cuts, width)
        is_full = any(2 * len(each.members) > size for each in found)
        if not beam or (depth >= _USUAL_CONDITIONS and is_full):
            break
    return found


class _Choice(NamedTuple):
    """For each axis, how many of the lowest rows to keep, and the merit of that. No cut has the merit 0."""

    counts: np.ndarray
    merits: np.ndarray


class _Cuts:
    """The best ways to narrow one rule along each axis: to the size wanted, and to a step on the way."""

    def __init__(
        self, parent: Candidate, values: np.ndarray, axes: list[Axis], worth: np.ndarray, size: int
    ) -> None:
        self.parent, self.axes = parent, axes
        values = values[:, parent.members]
        self.order = np.argsort(values, axis=1)
        self.sorted = np.take_along_axis(values, self.order, axis=1)
        # A cut lies between two different values. Gaps sort last, and no tail holds them.
        is_cut = np.c_[self.sorted[:, :-1] < self.sorted[:, 1:], np.zeros(len(axes), dtype=bool)]
        sums = worth[parent.members][self.order].cumsum(axis=1)
        counts, lines = np.arange(1, values.shape[1] + 1), np.arange(len(axes))

        merits = (is_cut * sums)[:, :size].clip(0)
        self.small = _Choice(merits.argmax(axis=1) + 1, merits.max(axis=1))
        # Among values with no ties, a step keeps enough rows for the next condition to have a choice.
        is_step = is_cut & (counts > size)
        is_step[:, :-1] &= (counts[:-1] >= _STEP * size) | ~is_cut[:, 1:]
        promise = worth[parent.members].clip(0)[self.order].cumsum(axis=1)
        first = is_step.argmax(axis=1)
        self.large = _Choice(first + 1, is_step[lines, first] * promise[lines, first] / (first + 1) ** 1.25)

    def narrowed(self, axis: int, count: int) -> Candidate:
        parent = self.parent
        tail = Tail(self.axes[axis], float(self.sorted[axis, count - 1 : count + 1].mean()))
        ease = parent.ease * count / len(parent.members) if parent.tails else 1.0
        return Candidate((*parent.tails, tail), np.sort(parent.members[self.order[axis, :count]]), ease)


def _best(choices: list[_Choice], cuts: list[_Cuts], count: int) -> list[Candidate]:
    """The cuts of most merit. Of those that give the same rows, one is kept."""
    merits = np.array([choice.merits for choice in choices])
    best: dict[bytes, Candidate] = {}
    for at in lowest(-merits.ravel(), min(2 * count, int(np.count_nonzero(merits)))).tolist():
        parent, axis = divmod(at, merits.shape[1])
        candidate = cuts[parent].narrowed(axis, choices[parent].counts[axis])
        best.setdefault(candidate.members.tobytes(), candidate)
    return list(best.values())[:count]
