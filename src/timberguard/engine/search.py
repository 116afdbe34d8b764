"""The split search, for plain fitting and for the attack alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import NO_FLIP, cost_by
from timberguard.engine.histogram import (
    Histogram,
    Sweep,
    by_class,
    count_sweeps,
    fill_bins,
    make_histogram,
    start_sweep,
    write_split,
)
from timberguard.engine.jit import helper, inline
from timberguard.engine.keys import draw_feature, restore_deck
from timberguard.engine.learner import Learner, Record, Rows, Tallies
from timberguard.engine.splits import SPLIT, copy

CONTENDER = np.dtype([("split", SPLIT), ("cost", np.float64)], align=True)


class Contenders(NamedTuple):
    """A node's cheapest splits, in tie order: by draw of the feature, then sweep, then threshold."""

    splits: NDArray[Record]
    lefts: Tallies  # [contender, class], flat


class Search(NamedTuple):
    """One thread's working space for the split search."""

    deck: NDArray[np.uint32]
    histogram: Histogram
    found: Contenders


def make_search(learner: Learner) -> Search:
    n_values = np.sort(np.diff(learner.first_value))
    most_splits = 2 * int(n_values[-learner.settings.max_features :].sum())
    found = Contenders(
        np.empty(most_splits, CONTENDER), np.empty(most_splits * len(learner.classes), np.int64)
    )
    return Search(np.arange(len(n_values), dtype=np.uint32), make_histogram(learner), found)


@inline
def keeps_drawing(learner: Learner, n_drawn: int, any_varied: bool) -> bool:
    """Constant features count as drawn, but the draw goes on while all were constant."""
    return n_drawn < len(learner.ranks) and (n_drawn < learner.settings.max_features or not any_varied)


@helper
def find_contenders(
    learner: Learner, key: np.uint64, rows: Rows, node: Tallies, slack: float, search: Search
) -> tuple[Contenders, float]:
    """Every legal split that costs at most `slack` more than the best, and a floor under the rest."""
    histogram, (splits, lefts) = search.histogram, search.found
    n_found = n_drawn = 0
    any_varied = False
    ceiling = np.inf
    while keeps_drawing(learner, n_drawn, any_varied) and ceiling > 0:
        feature = draw_feature(search.deck, key, n_drawn)
        n_drawn += 1
        n_bins = fill_bins(learner, rows, node, feature, histogram)
        for number in range(count_sweeps(histogram, n_bins)):
            any_varied = True
            sweep = start_sweep(learner, histogram, n_bins, len(rows), number)
            lowest = _price(learner, histogram, sweep, node)
            # Without slack a tie is of no use, since the earlier split wins it.
            if lowest > ceiling or (lowest == ceiling and slack == 0):
                continue
            ceiling = min(ceiling, lowest + slack)
            for last_bin in range(sweep.first, sweep.stop):
                cost = histogram.costs[np.uint64(last_bin)]
                if cost <= ceiling:
                    splits[n_found].cost = cost
                    write_split(learner, histogram, feature, sweep, last_bin, splits[n_found].split)
                    left = by_class(learner, histogram.running, last_bin)
                    copy(left, by_class(learner, lefts, n_found))
                    n_found += 1
    restore_deck(search.deck, n_drawn)

    # The ceiling fell along the way.
    n_kept = 0
    for place in range(n_found):
        cost = splits[place].cost
        splits[n_kept] = splits[place]
        copy(by_class(learner, lefts, place), by_class(learner, lefts, n_kept))
        n_kept += cost <= ceiling
    return Contenders(splits[:n_kept], lefts[: n_kept * len(learner.classes)]), ceiling


@inline
def _price(learner: Learner, histogram: Histogram, sweep: Sweep, node: Tallies) -> float:
    """Write the cost of each split in the sweep, and return the lowest."""
    # A loop for each criterion, so that Gini's compiles to vector instructions.
    if learner.settings.gini:
        return _price_by(True, learner, histogram, sweep, node)
    return _price_by(False, learner, histogram, sweep, node)


@inline
def _price_by(gini: bool, learner: Learner, histogram: Histogram, sweep: Sweep, node: Tallies) -> float:
    # No cost is negative, so their bits are in the same order. Unlike floats, those go through vectors.
    lowest = np.float64(np.inf).view(np.int64)
    for last_bin in range(np.uint64(sweep.first), np.uint64(sweep.stop)):
        cost = cost_by(gini, learner, by_class(learner, histogram.running, last_bin), node, NO_FLIP, False)
        histogram.costs[last_bin] = cost
        lowest = min(lowest, np.float64(cost).view(np.int64))
    return np.int64(lowest).view(np.float64)


@inline
def cheapest(contenders: Contenders) -> int:
    best, lowest = 0, np.inf
    for place in range(len(contenders.splits)):
        if contenders.splits[place].cost < lowest:
            best, lowest = place, contenders.splits[place].cost
    return best
