"""Making nodes and branches on demand, or finding them again."""

from typing import NamedTuple

import numpy as np

from timberguard.engine.costs import count_classes
from timberguard.engine.graph import (
    BRANCH,
    NODE,
    UNKNOWN,
    Graph,
    Shared,
    allocate,
    class_tallies,
    eval_rows,
    finder_place,
    training_rows,
)
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.keys import child_key
from timberguard.engine.learner import Learner, Record, Rows
from timberguard.engine.splits import LEFT, NONE, RIGHT, are_same, bring_forward, copy
from timberguard.engine.workspace import Workspace

_NODE_SIZE, _BRANCH_SIZE = NODE.itemsize, BRANCH.itemsize


class Part(NamedTuple):
    """The rows of a node to be, and the sum of their salts."""

    rows: Rows
    eval_rows: Rows
    low: np.uint64
    high: np.uint64


@inline
def salted(table: Shared, rows: Rows, evaluated: Rows) -> Part:
    low = high = np.uint64(0)
    for salts, members in (table.salts, rows), (table.eval_salts, evaluated):
        for place in range(len(members)):
            low += salts[members[place]].low
            high += salts[members[place]].high
    return Part(rows, evaluated, low, high)


@helper
def node_for(learner: Learner, graph: Graph, key: np.uint64, depth: int, part: Part) -> int:
    low, high = part.low + key, part.high + np.uint64(depth)
    place = finder_place(graph, low)
    known = as_int(graph.finder[place])
    if (
        known != NONE
        and graph.nodes[known].fingerprint.low == low
        and graph.nodes[known].fingerprint.high == high
    ):
        return known

    number = allocate(graph, _NODE_SIZE, 1)
    node = graph.nodes[number]
    node.fingerprint.low, node.fingerprint.high, node.key, node.depth = low, high, key, depth
    node.n_rows, node.n_eval = len(part.rows), len(part.eval_rows)
    node.best = UNKNOWN
    node.twig_votes = node.branches = node.rule_sets = NONE
    node.n_contenders = node.flipped_at = node.effect_epoch = 0
    node.tallies = allocate(graph, graph.tallies.itemsize, len(learner.classes))
    node.rows = allocate(graph, graph.rows.itemsize, node.n_rows + node.n_eval)
    copy(part.rows, training_rows(graph, node))
    copy(part.eval_rows, eval_rows(graph, node))
    count_classes(learner, part.rows, class_tallies(graph, node))
    graph.finder[place] = number
    return number


@helper
def branch_for(
    learner: Learner, table: Shared, graph: Graph, work: Workspace, node: Record, split: Record
) -> int:
    number = as_int(node.branches)
    while number != NONE:
        if are_same(graph.branches[number].split, split):
            graph.branches[number].idle_flips = 0
            return number
        number = as_int(graph.branches[number].next)

    # The rows are divided in place. Only a twig's votes depend on their order.
    node.twig_votes = NONE
    rows, evaluated = training_rows(graph, node), eval_rows(graph, node)
    n_left = bring_forward(learner.columns, rows, split, LEFT, work.spare)
    n_eval_left = bring_forward(table.eval_columns, evaluated, split, LEFT, work.spare)
    if 2 * n_left < len(rows):
        left = salted(table, rows[:n_left], evaluated[:n_eval_left])
        right = _remainder(node, left, rows[n_left:], evaluated[n_eval_left:])
    else:
        right = salted(table, rows[n_left:], evaluated[n_eval_left:])
        left = _remainder(node, right, rows[:n_left], evaluated[:n_eval_left])

    number = allocate(graph, _BRANCH_SIZE, 1)
    branch = graph.branches[number]
    branch.split, branch.idle_flips, branch.next = split, 0, node.branches
    branch.left = node_for(learner, graph, child_key(node.key, LEFT), node.depth + 1, left)
    branch.right = node_for(learner, graph, child_key(node.key, RIGHT), node.depth + 1, right)
    node.branches = number
    return number


@inline
def _remainder(node: Record, other: Part, rows: Rows, evaluated: Rows) -> Part:
    low = node.fingerprint.low - node.key - other.low
    high = node.fingerprint.high - np.uint64(node.depth) - other.high
    return Part(rows, evaluated, low, high)


@inline
def child_of(branch: Record, side: int) -> int:
    return as_int(branch.left if side == LEFT else branch.right)
