"""All candidates go down one tree together, and part where their flips lead to different splits.

A group stays in the real tree while it is stable. Its first unstable node, or else its leaf, is its anchor.
From there it passes through counterfactual nodes. The flip leaves each sibling on the way as it is, so the
sibling's votes serve the whole group.

This does the work of FLIP-RETRAIN (the Timber paper's Algorithm 3) for all candidates at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.choices import rules_for
from timberguard.engine.commit import apply_commit
from timberguard.engine.costs import NO_FLIP, Flip, is_pure, may_split, total_of, weight_of
from timberguard.engine.graph import Graph, Shared, are_equal, class_tallies
from timberguard.engine.intrinsics import stretch
from timberguard.engine.jit import as_int, bare_kernel, inline, view
from timberguard.engine.learner import Learner, Record, Rows
from timberguard.engine.ledger import Ledger, add_leaf, add_subtree, refresh_votes, repeat_run
from timberguard.engine.nodes import branch_for, child_of, node_for, salted
from timberguard.engine.peeling import peel
from timberguard.engine.splits import NONE, bring_forward
from timberguard.engine.workspace import Workspace

CANDIDATE = np.dtype([("row", np.uint32), ("target", np.uint32), ("slot", np.uint32)])


class Batch(NamedTuple):
    """The candidates to answer, by rising (source, target), and one tree's answers."""

    candidates: NDArray[Record]
    commits: NDArray[Record]
    scores_only: bool
    cancelled: NDArray[np.bool_]  # one flag, which another thread may set
    answers: NDArray[np.int32]  # [candidate]: its effect, or with `scores_only` the weight of its anchor


class Visit(NamedTuple):
    """One thread's work on one tree."""

    learner: Learner
    table: Shared
    graph: Graph
    ledger: Ledger
    work: Workspace
    batch: Batch


@bare_kernel
def answer_batch(visit: Visit) -> None:
    """Fill in the batch's answers. Candidates descend together if their flips are of one kind."""
    learner, batch, descent = visit.learner, visit.batch, visit.work.descent
    _catch_up(visit)
    candidates, start = batch.candidates, 0
    while start < len(candidates):
        source, target = as_int(learner.labels[candidates[start].row]), as_int(candidates[start].target)
        stop, heaviest = start, 0
        while stop < len(candidates):
            row = candidates[stop].row
            if learner.labels[row] != source or candidates[stop].target != target:
                break
            heaviest = max(heaviest, weight_of(learner.tallies[row]))
            descent.place_of[row] = stop
            batch.answers[stop] = 0 if batch.scores_only else NONE  # the answer if out of bag
            stop += 1
        for weight in range(1, heaviest + 1):
            n_queued = 0
            for place in range(start, stop):
                descent.queue[n_queued] = row = candidates[place].row
                n_queued += weight_of(learner.tallies[row]) == weight
            if n_queued > 0:
                _descend(visit, Flip(source, target, weight), n_queued)
        start = stop


@inline
def _catch_up(visit: Visit) -> None:
    """Bring the graph and the real tree's votes up to date with the commits."""
    learner, table, graph, ledger, work, batch = visit
    state = ledger.state[0]
    if state.root == NONE:
        rows, evaluated, n_in_bag = work.peeler.rows, work.peeler.eval_rows, 0
        for row in range(len(rows)):
            rows[n_in_bag] = row
            n_in_bag += learner.tallies[row] != 0
        for row in range(len(evaluated)):
            evaluated[row] = row
        everything = salted(table, rows[:n_in_bag], evaluated)
        state.root = node_for(learner, graph, learner.root_key, as_int(0), everything)
    else:
        for number in range(state.n_flips, len(batch.commits)):
            apply_commit(learner, graph, as_int(state.root), batch.commits[number])
    state.n_flips = len(batch.commits)
    if state.votes_at != state.n_flips:
        refresh_votes(learner, table, graph, ledger, work)


@inline
def _descend(visit: Visit, flip: Flip, n_queued: int) -> None:
    learner, _, graph, ledger, work, batch = visit
    # `group` is a view of the stack's spare last record. Each group is copied there to be served, because
    # its own place is taken by the first of its parts.
    stack, group = work.descent.groups, work.descent.groups[-1]
    stack[0].node, stack[0].start, stack[0].stop = ledger.state[0].root, 0, n_queued
    stack[0].rule = stack[0].anchor = stack[0].effect = NONE
    n_groups = 1
    while n_groups > 0 and not batch.cancelled[0]:
        n_groups -= 1
        stack[-1] = stack[n_groups]
        if group.rule != NONE:
            _follow_rule(visit, group)
        node = graph.nodes[group.node]
        tallies = class_tallies(graph, node)
        matters = group.anchor == NONE or node.n_eval > 0
        splits = (
            matters and may_split(learner, node.depth, node.n_rows) and not is_pure(learner, tallies, flip)
        )
        peels = splits and is_pure(learner, tallies, NO_FLIP)
        if splits and not peels:
            is_alone = group.anchor != NONE and group.stop - group.start == 1
            lone = as_int(work.descent.queue[group.start]) if is_alone else NONE
            rules = rules_for(learner, graph, work, node, flip, lone)
            if rules.start < rules.stop:
                n_groups = _divide(visit, group, rules, n_groups)
                continue
        _finish(visit, group, flip, peels)


@inline
def _follow_rule(visit: Visit, group: Record) -> None:
    """Move the group into the child on its rule's side."""
    learner, table, graph, ledger, work, _ = visit
    rule = graph.rules[group.rule]
    if rule.branch == NONE:
        rule.branch = branch_for(learner, table, graph, work, graph.nodes[group.node], rule.split)
    branch, side = graph.branches[rule.branch], as_int(rule.side)
    group.node = child_of(branch, side)
    if group.anchor != NONE:
        sibling = child_of(branch, 1 - side)
        group.effect = add_subtree(learner, table, graph, ledger, work, sibling, as_int(group.effect))


@inline
def _divide(visit: Visit, group: Record, rules: Record, n_groups: int) -> int:
    """Stack a group for each rule that takes some of these rows, and return the stack's new height."""
    stack, columns = visit.work.descent.groups, visit.learner.columns
    for number in range(rules.start, rules.stop):
        rule = visit.graph.rules[number]
        taken = bring_forward(
            columns, _rows_of(visit, group), rule.split, as_int(rule.side), visit.work.spare
        )
        if taken == 0:
            continue
        stack[n_groups] = group
        part = stack[n_groups]
        part.rule, part.stop = number, group.start + taken
        if part.anchor == NONE and not rule.is_current:
            _drop_anchor(visit, part)
        n_groups += part.start < part.stop
        group.start += taken
        if group.start == group.stop:
            break
    return n_groups


@inline
def _drop_anchor(visit: Visit, group: Record) -> None:
    """Anchor the group at its node. Rows that were last anchored at this very node leave it, answered."""
    group.anchor = group.node
    anchor, rows, batch = visit.graph.nodes[group.node], _rows_of(visit, group), visit.batch
    n_open = 0
    for row in rows:
        memo, place = _memo_of(visit, row), visit.work.descent.place_of[row]
        if batch.scores_only:
            batch.answers[place] = weight_of(total_of(visit.learner, class_tallies(visit.graph, anchor)))
        elif are_equal(memo.anchor, anchor.fingerprint):
            batch.answers[place] = memo.effect
        else:
            rows[n_open] = row
            n_open += 1
    group.stop = group.start + n_open


@inline
def _finish(visit: Visit, group: Record, flip: Flip, peels: bool) -> None:
    """Answer a group whose node is a leaf after the flip, or a pure leaf before it."""
    learner, _, graph, ledger, work, batch = visit
    if group.anchor == NONE:
        _drop_anchor(visit, group)
    node, rows = graph.nodes[group.node], _rows_of(visit, group)
    if len(rows) == 0:
        return
    effect = add_leaf(learner, graph, ledger, work, node, NO_FLIP if peels else flip, as_int(group.effect))
    if peels:
        _remember_peels(visit, node, flip, rows)
    for row in rows:
        memo = _memo_of(visit, row)
        memo.effect = repeat_run(ledger, as_int(memo.peel), effect) if peels else effect
        memo.anchor = graph.nodes[group.anchor].fingerprint
        batch.answers[work.descent.place_of[row]] = memo.effect
    ledger.state[0].n_answered += len(rows)


@inline
def _remember_peels(visit: Visit, leaf: Record, flip: Flip, rows: Rows) -> None:
    """Peel the rows that were not last peeled from this very leaf."""
    learner, table, graph, ledger, work, _ = visit
    n_new = 0
    for place in range(len(rows)):
        if not are_equal(_memo_of(visit, rows[place]).peeled_leaf, leaf.fingerprint):
            rows[n_new], rows[place] = rows[place], rows[n_new]
            n_new += 1
    if n_new > 0:
        peel(learner, table, graph, ledger, work, leaf, flip, rows[:n_new])
    for row in rows[:n_new]:
        memo = _memo_of(visit, row)
        memo.peeled_leaf, memo.peel = leaf.fingerprint, work.peeler.cuts[row].effect


@view
def _rows_of(visit: Visit, group: Record) -> Rows:
    return stretch(visit.work.descent.queue, group.start, group.stop - group.start)


@inline
def _memo_of(visit: Visit, row: int) -> Record:
    return visit.ledger.memos[visit.batch.candidates[visit.work.descent.place_of[row]].slot]
