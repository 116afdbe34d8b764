"""A beam search for short rules that hold a given number of rows, of as much worth as possible."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from timberguard.data import Dataset
from timberguard.geometry.bins import column_of, filled_columns, lowest
from timberguard.rules import Rule
from timberguard.rules.search import Axis, Cut, Cuts

_MOST_COLUMNS, _MOST_CATEGORIES = 128, 16
_USUAL_CONDITIONS, _MOST_CONDITIONS = 3, 6
_STEP = 3  # a rule that is narrowed further holds at least this many times the rows wanted
_SHORTLIST = 40


@dataclass(frozen=True, eq=False)
class Candidate:
    cuts: tuple[Cut, ...]
    members: np.ndarray  # positions among the rows searched
    ease: float  # the share that it holds of its first cut's rows, which a tree must find before the others

    def rule(self, X: Any) -> Rule:
        tightest = {cut.axis: cut for cut in self.cuts}
        return Rule(tuple(cut.condition(X) for cut in tightest.values()))


def axes_of(data: Dataset, rng: np.random.Generator) -> list[Axis]:
    """Both directions of each number, and of each common category. Of a wide table, only some columns."""
    features, axes = data.features, []
    is_sparse = sparse.issparse(features)
    columns = filled_columns(features, _MOST_COLUMNS) if is_sparse else rng.permutation(features.shape[1])
    for column in columns[:_MOST_COLUMNS].tolist():
        if is_sparse or not data.encoder.categorical_[column]:
            axes += [Axis(column, "<="), Axis(column, ">")]
            continue
        values = features[:, column]
        levels, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
        for level in levels[lowest(-sizes, _MOST_CATEGORIES)].tolist():
            axes += [Axis(column, "not in", (level,)), Axis(column, "in", (level,))]
    return axes


def beam_search(features: Any, axes: list[Axis], worth: np.ndarray, size: int, width: int) -> list[Candidate]:
    """Rules that hold at most `size` of these rows. Each level narrows the `width` best of the last."""
    coordinates = np.array([axis.coordinates(column_of(features, axis.column)) for axis in axes], np.float64)
    beam, found = [Candidate((), np.arange(len(worth)), 1.0)], []
    for depth in range(1, _MOST_CONDITIONS + 1):
        level = [(parent, Cuts(axes, coordinates[:, parent.members])) for parent in beam]
        found += _best(level, _final_merits, worth, size, _SHORTLIST)
        beam = _best(level, _step_merits, worth, size, width)
        is_full = any(2 * len(each.members) > size for each in found)
        if not beam or (depth >= _USUAL_CONDITIONS and is_full):
            break
    return found


def _final_merits(cuts: Cuts, worth: np.ndarray, size: int) -> np.ndarray:
    """A cut that is narrow enough has the worth of its rows."""
    return (cuts.is_valid * cuts.sums(worth))[:, :size].clip(0)


def _step_merits(cuts: Cuts, worth: np.ndarray, size: int) -> np.ndarray:
    """On each axis, the narrowest cut on the way to `size` has a merit: the more, the richer and smaller."""
    counts = np.arange(1, len(worth) + 1)
    is_step = cuts.is_valid & (counts > size)
    # Among values with no ties, a step keeps enough rows for the next condition to have a choice.
    is_step[:, :-1] &= (counts[:-1] >= _STEP * size) | ~cuts.is_valid[:, 1:]
    is_step &= counts == 1 + is_step.argmax(axis=1, keepdims=True)
    return is_step * cuts.sums(worth.clip(0)) / counts**1.25


def _best(
    level: list[tuple[Candidate, Cuts]], rate: Callable[..., Any], worth: np.ndarray, size: int, count: int
) -> list[Candidate]:
    """The narrowed rules of most merit, at most one per parent and axis. No two hold the same rows."""
    rated = (rate(cuts, worth[parent.members], size) for parent, cuts in level)
    merits, places = np.stack([(each.max(axis=1), each.argmax(axis=1)) for each in rated], axis=1)
    best: dict[bytes, Candidate] = {}
    for at in lowest(-merits.ravel(), min(2 * count, int(np.count_nonzero(merits)))).tolist():
        number, axis = divmod(at, merits.shape[1])
        parent, cuts = level[number]
        k = int(places[number, axis])
        members = np.sort(parent.members[cuts.order[axis, : k + 1]])
        ease = parent.ease * len(members) / len(parent.members) if parent.cuts else 1.0
        best.setdefault(members.tobytes(), Candidate((*parent.cuts, cuts.cut(axis, k)), members, ease))
    return list(best.values())[:count]
