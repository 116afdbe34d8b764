"""All candidates go down one tree together, and part where their flips lead to different splits.

A group stays in the real tree while it is stable. Its first unstable node is its anchor. From there on it passes
through counterfactual nodes, and each sibling on the way adds to its effect, since the flip does not touch it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.choices import best_branch, rules_for
from timberguard.engine.commit import apply_commit
from timberguard.engine.costs import NO_FLIP, Flip, is_pure, may_split, total_of, weight_of
from timberguard.engine.graph import Graph, Table, are_equal, class_tallies
from timberguard.engine.jit import bare_kernel, inline
from timberguard.engine.learner import Learner, Record, Rows
from timberguard.engine.ledger import (
    Ledger,
    add_subtree,
    close_run,
    first_change,
    record_leaf,
    refresh_votes,
    repeat_run,
)
from timberguard.engine.nodes import branch_for, child_of, node_for, salted
from timberguard.engine.peeling import peel
from timberguard.engine.splits import NONE, are_same, bring_forward
from timberguard.engine.workspace import Descent, Workspace

CANDIDATE = np.dtype([("row", np.uint32), ("target", np.uint32), ("slot", np.uint32)])


class Batch(NamedTuple):
    """The candidates to answer, by rising (source, target), and one tree's answers."""

    candidates: NDArray[Record]
    commits: NDArray[Record]
    scores_only: bool
    cancelled: NDArray[np.bool_]  # one flag, which another thread may set
    answers: NDArray[np.int32]  # [candidate]: its effect, or with `scores_only` the weight of its anchor


@bare_kernel
def answer_batch(
    learner: Learner,
    table: Table,
    graph: Graph,
    ledger: Ledger,
    work: Workspace,
    batch: Batch,
) -> None:
    _catch_up(learner, table, graph, ledger, work, batch.commits)
    candidates, descent = batch.candidates, work.descent
    start = 0
    while start < len(candidates):
        source, target = np.int64(learner.labels[candidates[start].row]), np.int64(candidates[start].target)
        stop, heaviest = start, 0
        while stop < len(candidates) and candidates[stop].target == target:
            row = candidates[stop].row
            if learner.labels[row] != source:
                break
            heaviest = max(heaviest, weight_of(learner.tallies[row]))
            descent.place_of[row] = stop
            batch.answers[stop] = 0 if batch.scores_only else NONE  # the answer if out of bag
            stop += 1
        for weight in range(1, heaviest + 1):
            n_queued = 0
            for place in range(start, stop):
                if weight_of(learner.tallies[candidates[place].row]) == weight:
                    descent.queue[n_queued] = candidates[place].row
                    n_queued += 1
            if n_queued > 0:
                _descend(learner, table, graph, ledger, work, batch, Flip(source, target, weight), n_queued)
        start = stop


@inline
def _catch_up(
    learner: Learner, table: Table, graph: Graph, ledger: Ledger, work: Workspace, commits: NDArray[Record]
) -> None:
    state, peeler = ledger.state[0], work.peeler
    if state.root == NONE:
        n_in_bag = 0
        for row in range(len(learner.tallies)):
            peeler.rows[n_in_bag] = row
            n_in_bag += learner.tallies[row] != 0
        for row in range(len(peeler.eval_rows)):
            peeler.eval_rows[row] = row
        everything = salted(table, peeler.rows[:n_in_bag], peeler.eval_rows)
        state.root = node_for(learner, graph, learner.root_key, np.int64(0), everything)
    else:
        for number in range(state.n_flips, len(commits)):
            apply_commit(learner, graph, np.int64(state.root), commits[number])
    state.n_flips = len(commits)
    if state.votes_at != state.n_flips:
        refresh_votes(learner, table, graph, ledger, work)


@inline
def _descend(
    learner: Learner,
    table: Table,
    graph: Graph,
    ledger: Ledger,
    work: Workspace,
    batch: Batch,
    flip: Flip,
    n_queued: int,
) -> None:
    descent, peeler = work.descent, work.peeler
    _put(descent.groups[0], np.int64(ledger.state[0].root), NONE, NONE, NONE, 0, n_queued)
    n_groups = 1
    while n_groups > 0 and not batch.cancelled[0]:
        n_groups -= 1
        group = descent.groups[n_groups]
        number, anchor, effect = np.int64(group.node), np.int64(group.anchor), np.int64(group.effect)
        start, stop = np.int64(group.start), np.int64(group.stop)

        if group.rule != NONE:
            rule = graph.rules[group.rule]
            if rule.branch == NONE:
                rule.branch = branch_for(learner, table, graph, work, graph.nodes[number], rule.split)
            branch = graph.branches[rule.branch]
            number = child_of(branch, np.int64(rule.side))
            if anchor != NONE:
                effect = add_subtree(
                    learner, table, graph, ledger, work, child_of(branch, 1 - rule.side), effect
                )

        node = graph.nodes[number]
        tallies = class_tallies(graph, node)
        first_rule = last_rule = 0
        is_idle = anchor != NONE and node.n_eval == 0
        is_open = (
            may_split(learner, node.depth, node.n_rows)
            and not is_idle
            and not is_pure(learner, tallies, flip)
        )
        is_peeled = is_open and is_pure(learner, tallies, NO_FLIP)
        if is_open and not is_peeled:
            rule_set = rules_for(learner, graph, work, node, flip)
            first_rule, last_rule = np.int64(rule_set.start), np.int64(rule_set.stop)

        if first_rule == last_rule:
            if anchor == NONE:
                anchor = number
                stop = start + _keep_unanswered(
                    learner, graph, ledger, descent, batch, node, descent.queue[start:stop]
                )
                if stop == start:
                    continue
            rows = descent.queue[start:stop]
            if is_peeled:
                effect = add_subtree(learner, table, graph, ledger, work, number, effect)
                n_new = _keep_unpeeled(ledger, descent, batch, node, rows)
                if n_new > 0:
                    peel(learner, table, graph, ledger, work, node, flip, rows[:n_new])
                    for row in rows[:n_new]:
                        memo = _memo_of(ledger, descent, batch, row)
                        memo.peeled_leaf, memo.peel = node.fingerprint, peeler.cuts[row].effect
            else:
                first = first_change(ledger)
                record_leaf(learner, graph, ledger, work, node, flip)
                effect = close_run(ledger, first, effect)
            for row in rows:
                memo = _memo_of(ledger, descent, batch, row)
                memo.effect = repeat_run(ledger, np.int64(memo.peel), effect) if is_peeled else effect
                memo.anchor = graph.nodes[anchor].fingerprint
                batch.answers[descent.place_of[row]] = memo.effect
            ledger.state[0].n_answered += len(rows)
            continue

        for place in range(first_rule, last_rule):
            rule = graph.rules[place]
            taken = bring_forward(
                learner.columns, descent.queue[start:stop], rule.split, np.int64(rule.side), work.spare
            )
            if taken == 0:
                continue
            moving, new_anchor = taken, anchor
            if anchor == NONE and not are_same(
                rule.split, graph.branches[best_branch(learner, table, graph, work, node)].split
            ):
                new_anchor = number
                moving = _keep_unanswered(
                    learner, graph, ledger, descent, batch, node, descent.queue[start : start + taken]
                )
            if moving > 0:
                _put(descent.groups[n_groups], number, place, new_anchor, effect, start, start + moving)
                n_groups += 1
            start += taken
            if start == stop:
                break


@inline
def _put(group: Record, node: int, rule: int, anchor: int, effect: int, start: int, stop: int) -> None:
    group.node, group.rule, group.anchor, group.effect, group.start, group.stop = (
        node,
        rule,
        anchor,
        effect,
        start,
        stop,
    )


@inline
def _memo_of(ledger: Ledger, descent: Descent, batch: Batch, row: int) -> Record:
    return ledger.memos[batch.candidates[descent.place_of[row]].slot]


@inline
def _keep_unanswered(
    learner: Learner, graph: Graph, ledger: Ledger, descent: Descent, batch: Batch, anchor: Record, rows: Rows
) -> int:
    """Answer the rows whose anchor is as it was. Move the others to the front, and count them."""
    n_left = 0
    for row in rows:
        memo = _memo_of(ledger, descent, batch, row)
        if batch.scores_only:
            batch.answers[descent.place_of[row]] = weight_of(total_of(learner, class_tallies(graph, anchor)))
        elif are_equal(memo.anchor, anchor.fingerprint):
            batch.answers[descent.place_of[row]] = memo.effect
        else:
            rows[n_left] = row
            n_left += 1
    return n_left


@inline
def _keep_unpeeled(ledger: Ledger, descent: Descent, batch: Batch, leaf: Record, rows: Rows) -> int:
    """Move the rows that were not last peeled from this very leaf to the front, and count them."""
    n_new = 0
    for place in range(len(rows)):
        if not are_equal(_memo_of(ledger, descent, batch, rows[place]).peeled_leaf, leaf.fingerprint):
            rows[n_new], rows[place] = rows[place], rows[n_new]
            n_new += 1
    return n_new
