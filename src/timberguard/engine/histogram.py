"""A node's rows along one feature: its distinct values in order, with running class tallies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import rows_of, total_of
from timberguard.engine.intrinsics import VECTOR, count_lower, lowest_bit, stretch
from timberguard.engine.jit import as_int, inline, view
from timberguard.engine.learner import MISSING_RANK, NO_RANK, Learner, Record, Rows, Tallies
from timberguard.engine.splits import copy

_ONE = np.uint64(1)
_WORD_SHIFT = np.uint64(6)
_BIT_MASK = np.uint64(63)

# With more distinct values per row than this, marking the present ones beats looking at all.
_SPARSE = 2

# Fewer rows than this are ordered by comparing all pairs, a vector at a time. That takes no branches.
_PLACE_BITS = np.uint32(6)
_FEW = 64


class Histogram(NamedTuple):
    """Working space. `by_rank`, `marks` and `marked_words` are all zero between calls."""

    rows: Rows  # those with an unusual value
    by_rank: Tallies  # [rank, class], flat
    marks: NDArray[np.uint64]  # a bit per rank
    marked_words: NDArray[np.uint64]  # a bit per word of marks
    keys: NDArray[np.uint32]  # [place], of a few rows: the rank, and in the low bits the place
    turns: NDArray[np.uint32]  # [place]: how many keys are lower
    ordered: NDArray[np.uint32]  # [turn]: the keys in order
    by_place: Tallies  # [place, class], flat
    ranks: NDArray[np.uint32]  # [bin]
    running: Tallies  # [bin, class], flat: the tallies of this bin and those before it
    costs: NDArray[np.float64]  # [bin]: of the split that follows it


def make_histogram(learner: Learner) -> Histogram:
    n_values = int(np.diff(learner.first_value).max()) + 1
    n_cells = n_values * len(learner.classes)
    return Histogram(
        rows=np.empty(len(learner.labels), np.uint32),
        by_rank=np.zeros(n_cells, dtype=np.int64),
        marks=np.zeros(n_values // 64 + 1, dtype=np.uint64),
        marked_words=np.zeros(n_values // 64**2 + 1, dtype=np.uint64),
        keys=np.zeros(_FEW, np.uint32),
        turns=np.empty(_FEW, np.uint32),
        ordered=np.empty(_FEW, np.uint32),
        by_place=np.empty(_FEW * len(learner.classes), np.int64),
        ranks=np.empty(n_values, dtype=np.uint32),
        running=np.empty(n_cells, dtype=np.int64),
        costs=np.empty(n_values),
    )


@view
def by_class(learner: Learner, table: Tallies, entry: int) -> Tallies:
    """One entry of a flat [entry, class] table."""
    return stretch(table, as_int(entry) * len(learner.classes), len(learner.classes))


@inline
def fill_bins(learner: Learner, rows: Rows, node: Tallies, feature: int, histogram: Histogram) -> int:
    """Fill `ranks` and `running`, and count the bins. Missing values, if any, are the first bin."""
    ranks, usual, by_rank = learner.ranks[feature], learner.usual_rank[feature], histogram.by_rank
    n_values = learner.first_value[feature + 1] - learner.first_value[feature]

    # Adding to one cell again and again is slow, so the usual value gets what the other rows leave over.
    counted, left_over = rows, by_class(learner, by_rank, max(usual, 0))
    if usual != NO_RANK:
        counted = stretch(histogram.rows, 0, _list_unusual(ranks, rows, usual, histogram.rows))
    is_sparse = n_values > _SPARSE * len(counted)
    if is_sparse and len(counted) < _FEW:
        return _fill_few(learner, counted, len(counted) < len(rows), node, feature, histogram)
    if usual != NO_RANK:
        copy(stretch(node, 0, len(left_over)), left_over)
    for place in range(len(counted)):
        row = counted[place]
        rank, label, tally = ranks[row], learner.labels[row], learner.tallies[row]
        by_class(learner, by_rank, rank)[label] += tally
        if usual != NO_RANK:
            left_over[label] -= tally
        if is_sparse:
            _mark(histogram, rank)
    if is_sparse and len(counted) < len(rows):
        _mark(histogram, np.uint32(usual))

    n_bins = _list_marked(n_values, histogram) if is_sparse else _list_filled(learner, n_values, histogram)
    before = by_class(learner, by_rank, n_values)  # past the last rank, so all zero
    for place in range(n_bins):
        cells = by_class(learner, by_rank, histogram.ranks[place])
        running = by_class(learner, histogram.running, place)
        for label in range(len(cells)):
            running[label] = before[label] + cells[label]
            cells[label] = 0
        before = running
    return as_int(n_bins)


@inline
def _fill_few(
    learner: Learner, rows: Rows, has_usual: bool, node: Tallies, feature: int, histogram: Histogram
) -> int:
    """`fill_bins` for a few rows. With `has_usual`, the rest of the node follows them as one more."""
    ranks, keys, n_keys = learner.ranks[feature], histogram.keys, len(rows) + has_usual
    left_over = by_class(learner, histogram.by_place, len(rows))
    copy(stretch(node, 0, len(left_over)), left_over)
    keys[np.uint64(len(rows))] = np.uint32(learner.usual_rank[feature]) << _PLACE_BITS | np.uint32(len(rows))
    for place in range(np.uint64(len(rows))):
        row, cells = rows[place], by_class(learner, histogram.by_place, place)
        keys[place] = ranks[row] << _PLACE_BITS | place
        own, tally = learner.labels[row], learner.tallies[row]
        for label in range(len(cells)):
            cells[label] = share = tally * (label == own)
            left_over[label] -= share

    for start in range(0, n_keys, VECTOR):
        count_lower(stretch(keys, 0, n_keys), start, histogram.turns)
    for place in range(n_keys):
        histogram.ordered[histogram.turns[place]] = keys[place]

    n_bins, last_rank = np.uint64(0), NO_RANK
    before = by_class(learner, histogram.by_rank, 0)  # all zero
    for turn in range(n_keys):
        key = as_int(histogram.ordered[turn])
        rank, cells = key >> _PLACE_BITS, by_class(learner, histogram.by_place, key & (_FEW - 1))
        n_bins += np.uint64(rank != last_rank)
        histogram.ranks[n_bins - _ONE], last_rank = rank, as_int(rank)
        running = by_class(learner, histogram.running, n_bins - _ONE)
        for label in range(len(cells)):
            running[label] = before[label] + cells[label]
        before = running
    return as_int(n_bins)


@inline
def _mark(histogram: Histogram, rank: int) -> None:
    word = rank >> _WORD_SHIFT
    histogram.marks[word] |= _ONE << (rank & _BIT_MASK)
    histogram.marked_words[word >> _WORD_SHIFT] |= _ONE << (word & _BIT_MASK)


@inline
def _list_unusual(ranks: NDArray[np.uint32], rows: Rows, usual: int, unusual: Rows) -> int:
    count = np.uint64(0)
    for place in range(len(rows)):
        unusual[count] = row = rows[place]
        count += np.uint64(ranks[row] != usual)
    return as_int(count)


@inline
def _list_filled(learner: Learner, n_values: int, histogram: Histogram) -> np.uint64:
    n_bins = np.uint64(0)
    for rank in range(n_values):
        histogram.ranks[n_bins] = rank
        n_bins += np.uint64(total_of(learner, by_class(learner, histogram.by_rank, rank)) != 0)
    return n_bins


@inline
def _list_marked(n_values: int, histogram: Histogram) -> np.uint64:
    marks, marked_words = histogram.marks, histogram.marked_words
    n_bins = np.uint64(0)
    for block in range(n_values // 64**2 + 1):
        words, marked_words[block] = marked_words[block], 0
        while words:
            word = (np.uint64(block) << _WORD_SHIFT) + lowest_bit(words)
            words &= words - _ONE
            bits, marks[word] = marks[word], 0
            while bits:
                histogram.ranks[n_bins] = (word << _WORD_SHIFT) + lowest_bit(bits)
                bits &= bits - _ONE
                n_bins += _ONE
    return n_bins


class Sweep(NamedTuple):
    """A run of legal splits along a feature. Each has `running[bin]` on its left, for a bin in the range."""

    first: int
    stop: int
    n_rows: int
    saw_missing: bool
    missing_left: bool


@inline
def count_sweeps(histogram: Histogram, n_bins: int) -> int:
    """No sweep if the feature is constant, and a second one if missing values can go either way."""
    if n_bins == 1:
        return 0
    return 2 if histogram.ranks[0] == MISSING_RANK else 1


@inline
def start_sweep(learner: Learner, histogram: Histogram, n_bins: int, n_rows: int, number: int) -> Sweep:
    """The first sweep has missing values on the left, at first alone. The second has them on the right."""
    running = histogram.running
    if number == 1:
        for place in range(n_bins - 1, -1, -1):
            for label in range(len(learner.classes)):
                by_class(learner, running, place)[label] -= running[label]

    first, stop, smallest = number, n_bins - 1, learner.settings.min_samples_leaf
    if smallest > 1:
        while first < stop and rows_of(left_total(learner, histogram, first)) < smallest:
            first += 1
        while first < stop and n_rows - rows_of(left_total(learner, histogram, stop - 1)) < smallest:
            stop -= 1
    return Sweep(first, stop, n_rows, histogram.ranks[0] == MISSING_RANK, number == 0)


@inline
def left_total(learner: Learner, histogram: Histogram, last_bin: int) -> int:
    return total_of(learner, by_class(learner, histogram.running, last_bin))


@inline
def write_split(
    learner: Learner, histogram: Histogram, feature: int, sweep: Sweep, last_bin: int, split: Record
) -> None:
    """Describe the split after a bin. If the node has no missing value, one takes the larger side."""
    values, place = learner.values[np.uint64(learner.first_value[feature]) :], np.uint64(last_bin)
    split.feature = feature
    split.threshold = (np.float64(values[histogram.ranks[place]]) + values[histogram.ranks[place + _ONE]]) / 2
    left_is_larger = 2 * rows_of(left_total(learner, histogram, last_bin)) > sweep.n_rows
    split.missing_left = sweep.missing_left if sweep.saw_missing else left_is_larger
