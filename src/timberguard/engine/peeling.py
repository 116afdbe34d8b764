"""Flips in a pure leaf. The sub-tree that one grows does nothing but cut the flipped row off.

At each level the cheapest split is the one whose side around the row weighs least, and the other side is a
pure leaf again. So no nodes are needed: only the evaluation rows that stay with the row change their vote.
"""

import numpy as np

from timberguard.engine.costs import WHOLE_VOTE, Flip, count_classes, leaf_vote, may_split, weight_of
from timberguard.engine.graph import Graph, Shared, eval_rows, training_rows
from timberguard.engine.histogram import count_sweeps, fill_bins, left_total, start_sweep, write_split
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.keys import child_key, draw_feature, restore_deck
from timberguard.engine.learner import MISSING_RANK, Learner, Record, Rows
from timberguard.engine.ledger import Ledger, close_run, first_change, record_shift
from timberguard.engine.search import keeps_drawing
from timberguard.engine.sorting import sort_by
from timberguard.engine.splits import LEFT, NONE, RIGHT, are_parallel, are_same, bring_forward, copy
from timberguard.engine.workspace import Peeler, Workspace

_ABOVE_ANY_WEIGHT = 2**31 - 1


@helper
def peel(
    learner: Learner,
    table: Shared,
    graph: Graph,
    ledger: Ledger,
    work: Workspace,
    leaf: Record,
    flip: Flip,
    group: Rows,
) -> None:
    """Leave in `peeler.cuts[row].effect` how each candidate's flip changes the leaf's votes."""
    peeler = work.peeler
    levels, cuts = peeler.levels, peeler.cuts
    copy(training_rows(graph, leaf), peeler.rows)
    copy(eval_rows(graph, leaf), peeler.eval_rows)
    level = levels[0]
    level.key, level.n_rows, level.n_eval, level.next, level.stop = (
        leaf.key,
        leaf.n_rows,
        leaf.n_eval,
        0,
        len(group),
    )
    depth = 0
    while True:
        level = levels[depth]
        rows, candidates = peeler.rows[: level.n_rows], group[level.next : level.stop]
        goes_on = level.n_eval > 0 and may_split(learner, leaf.depth + depth, level.n_rows)
        count_classes(learner, rows, work.tallies)
        if goes_on and _choose_cuts(learner, work, peeler, level.key, rows, candidates):
            sort_by(candidates, peeler.order)
            level.last_cut.side = NONE
        else:
            effect = _record_last_leaf(learner, ledger, work, peeler.eval_rows[: level.n_eval], flip)
            for row in candidates:
                cuts[row].effect = effect
            level.next = level.stop
            while depth >= 0 and levels[depth].next == levels[depth].stop:
                depth -= 1
            if depth < 0:
                return
        _narrow(learner, table, work, peeler, levels[depth], levels[depth + 1], group)
        depth += 1


@inline
def _narrow(
    learner: Learner,
    table: Shared,
    work: Workspace,
    peeler: Peeler,
    level: Record,
    below: Record,
    group: Rows,
) -> None:
    """Make `below` the side around the next candidates that share a cut."""
    cut = peeler.cuts[group[level.next]]
    below.next = level.next
    while level.next < level.stop and _is_same_cut(peeler.cuts[group[level.next]], cut):
        level.next += 1
    below.stop = level.next

    # Starting from the last side, where this one lies within it, keeps the whole peel from being quadratic.
    is_nested = level.last_cut.side == cut.side and are_parallel(level.last_cut.split, cut.split)
    wider = below if is_nested else level
    below.n_rows = bring_forward(
        learner.columns, peeler.rows[: wider.n_rows], cut.split, as_int(cut.side), work.spare
    )
    below.n_eval = bring_forward(
        table.eval_columns, peeler.eval_rows[: wider.n_eval], cut.split, as_int(cut.side), work.spare
    )
    below.key = child_key(level.key, as_int(cut.side))
    level.last_cut = cut


@inline
def _is_same_cut(one: Record, other: Record) -> bool:
    return one.side == other.side and are_same(one.split, other.split)


@inline
def _choose_cuts(
    learner: Learner, work: Workspace, peeler: Peeler, key: np.uint64, rows: Rows, group: Rows
) -> bool:
    """Find each candidate's cut, with the split search's draw and tie order. False if no split is legal."""
    histogram = work.search.histogram
    for row in group:
        peeler.cuts[row].weight = _ABOVE_ANY_WEIGHT
    n_drawn = 0
    any_varied = False
    while keeps_drawing(learner, n_drawn, any_varied):
        feature = draw_feature(work.search.deck, key, n_drawn)
        n_drawn += 1
        n_bins = fill_bins(learner, rows, work.tallies, feature, histogram)
        total = weight_of(left_total(learner, histogram, n_bins - 1))
        for place in range(n_bins):
            peeler.bin_of_rank[histogram.ranks[place]] = place
        for number in range(count_sweeps(histogram, n_bins)):
            any_varied = True
            sweep = start_sweep(learner, histogram, n_bins, len(rows), number)
            if sweep.first == sweep.stop:
                continue
            peeler.bin_of_rank[MISSING_RANK] = 0 if sweep.missing_left else n_bins
            for row in group:
                cut, own = peeler.cuts[row], peeler.bin_of_rank[learner.ranks[feature, row]]
                # A split just below the row has the lower threshold, so the right side is tried first.
                for side in (RIGHT, LEFT):
                    last_bin = min(own, sweep.stop) - 1 if side == RIGHT else max(own, sweep.first)
                    if sweep.first <= last_bin < sweep.stop:
                        on_left = weight_of(left_total(learner, histogram, last_bin))
                        weight = on_left if side == LEFT else total - on_left
                        if weight < cut.weight:
                            cut.weight, cut.side = weight, side
                            write_split(learner, histogram, feature, sweep, last_bin, cut.split)
                            peeler.order[row] = _nesting_order(n_drawn, number, side, weight)
    restore_deck(work.search.deck, n_drawn)
    return peeler.cuts[group[0]].weight != _ABOVE_ANY_WEIGHT


@inline
def _nesting_order(n_drawn: int, sweep_number: int, side: int, weight: int) -> float:
    """A key that sorts cuts by feature, sweep and side, and those that agree in all three widest first."""
    family = (2 * n_drawn + sweep_number) * 2 + side
    return float(family) * _ABOVE_ANY_WEIGHT - weight


@inline
def _record_last_leaf(learner: Learner, ledger: Ledger, work: Workspace, evaluated: Rows, flip: Flip) -> int:
    leaf_vote(learner, work.tallies, flip, work.vote)
    work.vote[flip.source] -= WHOLE_VOTE
    start = first_change(ledger)
    record_shift(learner, ledger, evaluated, work.vote)
    return close_run(ledger, start, NONE)
