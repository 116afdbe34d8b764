"""A tree's ledger: what each candidate flip would do to the tree's votes.

An effect is a run of changes to votes, plus an earlier effect. Candidates that travel together share effects,
and an effect always comes after the one that it builds on.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.arena import ArenaFull, claim, next_free
from timberguard.engine.choices import best_branch, grow_twig, is_twig
from timberguard.engine.costs import NO_FLIP, Flip, leaf_vote
from timberguard.engine.graph import FINGERPRINT, Graph, Shared, class_tallies, eval_rows
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.learner import Learner, Record, Rows
from timberguard.engine.splits import NONE
from timberguard.engine.workspace import Workspace

# The first class has what the others leave of a vote, so it has no lane:
# cell = evaluation row * (classes - 1) + class - 1.
CHANGE = np.dtype([("cell", np.uint32), ("amount", np.int32)])
EFFECT = np.dtype([("start", np.int32), ("stop", np.int32), ("earlier", np.int32)])
_CHANGE_SIZE, _EFFECT_SIZE = CHANGE.itemsize, EFFECT.itemsize

# What is known of a candidate. An answer holds as long as the node that it came from is unchanged.
MEMO = np.dtype(
    [
        ("anchor", FINGERPRINT),  # its first unstable node in the real tree, or its leaf
        ("peeled_leaf", FINGERPRINT),  # the pure leaf that it last ended in
        ("effect", np.int32),
        ("peel", np.int32),  # an effect whose own changes are those of that peel
    ]
)

STATE = np.dtype(
    [
        ("root", np.int32),
        ("n_flips", np.int32),  # how many commits the graph has seen
        ("votes_at", np.int32),  # and how many the votes have
        ("epoch", np.int32),  # moves on when the votes change or the ledger is emptied
        ("n_answered", np.int64),
    ]
)


class LedgerFull(ArenaFull):
    pass


class Ledger(NamedTuple):
    usage: NDArray[Record]  # one record
    state: NDArray[Record]  # one record
    changes: NDArray[Record]
    effects: NDArray[Record]  # the same memory
    memos: NDArray[Record]  # [slot]
    votes: NDArray[np.int32]  # [cell]: the real tree's


@inline
def first_change(ledger: Ledger) -> int:
    """Begin a run of changes."""
    return _allocate(ledger, _CHANGE_SIZE, 0)


@inline
def _allocate(ledger: Ledger, itemsize: int, count: int) -> int:
    first = claim(ledger.usage[0], itemsize, count)
    if first < 0:
        raise LedgerFull
    return first


@inline
def add_effect(ledger: Ledger, start: int, stop: int, earlier: int) -> int:
    number = _allocate(ledger, _EFFECT_SIZE, 1)
    effect = ledger.effects[number]
    effect.start, effect.stop, effect.earlier = start, stop, earlier
    return number


@inline
def close_run(ledger: Ledger, start: int, earlier: int) -> int:
    """The effect of the changes since `start`, on top of an earlier one."""
    stop = next_free(ledger.usage[0], _CHANGE_SIZE)
    return add_effect(ledger, start, stop, earlier) if stop > start else earlier


@inline
def repeat_run(ledger: Ledger, number: int, earlier: int) -> int:
    """The effect of another effect's own changes, on top of an earlier one."""
    if number == NONE:
        return earlier
    effect = ledger.effects[number]
    return number if effect.earlier == earlier else add_effect(ledger, effect.start, effect.stop, earlier)


@inline
def record_shift(learner: Learner, ledger: Ledger, evaluated: Rows, shift: NDArray[np.int32]) -> None:
    """Record the same change of vote for all these rows."""
    n_lanes = len(learner.classes) - 1
    for lane in range(n_lanes):
        if shift[lane + 1] != 0:
            changes = ledger.changes[_allocate(ledger, _CHANGE_SIZE, len(evaluated)) :]
            for place in range(len(evaluated)):
                changes[place].cell, changes[place].amount = (
                    evaluated[place] * n_lanes + lane,
                    shift[lane + 1],
                )


@inline
def _record_leaf(
    learner: Learner, graph: Graph, ledger: Ledger, work: Workspace, node: Record, flip: Flip
) -> None:
    """Record where the node's vote as a leaf, after the flip, differs from the real tree's."""
    leaf_vote(learner, class_tallies(graph, node), flip, work.vote)
    _record_votes(learner, graph, ledger, node, work.vote[1:], as_int(0))


@inline
def _record_votes(
    learner: Learner, graph: Graph, ledger: Ledger, node: Record, votes: NDArray[np.int32], stride: int
) -> None:
    """Record where `votes[stride * place of the evaluation row + lane]` differs from the real tree's vote."""
    evaluated, n_lanes = eval_rows(graph, node), len(learner.classes) - 1
    start = _allocate(ledger, _CHANGE_SIZE, len(evaluated) * n_lanes)
    stop = np.uint64(start)
    for place in range(len(evaluated)):
        for lane in range(n_lanes):
            change = ledger.changes[stop]
            change.cell = cell = np.uint64(evaluated[place] * n_lanes + lane)
            change.amount = amount = votes[np.uint64(stride * place + lane)] - ledger.votes[cell]
            stop += np.uint64(amount != 0)
    ledger.usage[0].used = as_int(stop) * _CHANGE_SIZE


@helper
def _record_subtree(
    learner: Learner, table: Shared, graph: Graph, ledger: Ledger, work: Workspace, top: int
) -> None:
    """Record where a sub-tree's votes differ from the real tree's. It grows only where evaluation rows go."""
    graph.nodes[top].next_pending = NONE
    number, n_lanes = top, len(learner.classes) - 1
    while number != NONE:
        node = graph.nodes[number]
        number = as_int(node.next_pending)
        if node.n_eval == 0:
            continue
        if is_twig(learner, graph, node):
            if node.twig_votes == NONE:
                grow_twig(learner, table, graph, work, node)
            _record_votes(learner, graph, ledger, node, graph.votes[node.twig_votes :], n_lanes)
            continue
        best = best_branch(learner, table, graph, work, node)
        if best == NONE:
            _record_leaf(learner, graph, ledger, work, node, NO_FLIP)
        else:
            branch = graph.branches[best]
            graph.nodes[branch.left].next_pending, graph.nodes[branch.right].next_pending = (
                branch.right,
                number,
            )
            number = as_int(branch.left)


@inline
def add_leaf(
    learner: Learner, graph: Graph, ledger: Ledger, work: Workspace, node: Record, flip: Flip, earlier: int
) -> int:
    """The effect of a node that is a leaf after the flip, on top of an earlier one."""
    start = first_change(ledger)
    _record_leaf(learner, graph, ledger, work, node, flip)
    return close_run(ledger, start, earlier)


@inline
def add_subtree(
    learner: Learner, table: Shared, graph: Graph, ledger: Ledger, work: Workspace, top: int, earlier: int
) -> int:
    """The effect of a sub-tree that the flip does not touch, on top of an earlier one."""
    node, epoch = graph.nodes[top], ledger.state[0].epoch
    if node.effect_epoch != epoch:
        start = first_change(ledger)
        _record_subtree(learner, table, graph, ledger, work, top)
        effect = close_run(ledger, start, earlier)
        node.effect, node.effect_epoch = NONE if effect == earlier else effect, epoch
    return repeat_run(ledger, as_int(node.effect), earlier)


@inline
def refresh_votes(learner: Learner, table: Shared, graph: Graph, ledger: Ledger, work: Workspace) -> None:
    """Bring the real tree's votes up to date."""
    usage, state = ledger.usage[0], ledger.state[0]
    start = first_change(ledger)
    _record_subtree(learner, table, graph, ledger, work, as_int(state.root))
    for change in ledger.changes[start : next_free(usage, _CHANGE_SIZE)]:
        ledger.votes[change.cell] += change.amount
    usage.used = start * _CHANGE_SIZE
    state.votes_at = state.n_flips
    state.epoch += 1
