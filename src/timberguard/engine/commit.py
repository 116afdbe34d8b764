"""Making a flip for good: patch the nodes that hold the row. All others carry over."""

import numpy as np

from timberguard.engine.costs import NO_FLIP, flip_reach, split_cost, weight_of
from timberguard.engine.graph import (
    FINGERPRINT,
    UNKNOWN,
    Graph,
    class_tallies,
    finder_place,
    stored_contenders,
)
from timberguard.engine.histogram import by_class
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.learner import Learner, Record
from timberguard.engine.nodes import child_of
from timberguard.engine.splits import LEFT, NONE, side_of

# A branch that goes unused through this many flips is cut loose, or it would be patched forever.
_PATIENCE = 3

COMMIT = np.dtype(
    [
        ("row", np.int64),
        ("source", np.int64),
        ("target", np.int64),
        ("number", np.int64),  # from 1
        ("salt_change", FINGERPRINT),
    ]
)


@helper
def apply_commit(learner: Learner, graph: Graph, root: int, commit: Record) -> None:
    if learner.tallies[commit.row] == 0:
        return
    graph.nodes[root].next_pending = NONE
    number = root
    while number != NONE:
        node = graph.nodes[number]
        _patch(learner, graph, node, commit)
        graph.finder[finder_place(graph, node.fingerprint.low)] = number
        number = as_int(node.next_pending)

        kept, following = NONE, as_int(node.branches)
        while following != NONE:
            current, branch = following, graph.branches[following]
            following = as_int(branch.next)
            holder = child_of(branch, side_of(learner.columns, commit.row, branch.split))
            branch.idle_flips += 1
            if branch.idle_flips > _PATIENCE:
                continue
            branch.next, kept = kept, current
            if graph.nodes[holder].flipped_at != commit.number:
                graph.nodes[holder].flipped_at, graph.nodes[holder].next_pending = commit.number, number
                number = holder
        node.branches = kept


@inline
def _patch(learner: Learner, graph: Graph, node: Record, commit: Record) -> None:
    tally, tallies = learner.tallies[commit.row], class_tallies(graph, node)
    if node.best == UNKNOWN and node.rule_sets == NONE:  # nothing has asked since its last flip
        node.n_contenders = 0
    node.fingerprint.low += commit.salt_change.low
    node.fingerprint.high += commit.salt_change.high
    node.best, node.flipped_at = UNKNOWN, commit.number
    node.twig_votes = node.rule_sets = NONE
    tallies[commit.source] -= tally
    tallies[commit.target] += tally
    if node.n_contenders == 0:
        return
    node.floor -= flip_reach(learner, tallies, weight_of(tally))
    stored = stored_contenders(learner, graph, node)
    for place in range(len(stored.splits)):
        moved = tally * (side_of(learner.columns, commit.row, stored.splits[place].split) == LEFT)
        left = by_class(learner, stored.lefts, place)
        left[commit.source] -= moved
        left[commit.target] += moved
        stored.splits[place].cost = split_cost(learner, left, tallies, NO_FLIP, False)
