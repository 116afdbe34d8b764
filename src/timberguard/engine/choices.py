"""What a node chooses: its split on the current labels, and its rules for a flip. Both are kept till it changes."""

import numpy as np

from timberguard.engine.costs import NO_FLIP, Flip, flip_reach, is_pure, may_split, split_cost
from timberguard.engine.graph import (
    RULE,
    RULE_SET,
    UNKNOWN,
    Graph,
    Table,
    allocate,
    class_tallies,
    stored_contenders,
    training_rows,
)
from timberguard.engine.histogram import by_class
from timberguard.engine.jit import helper, inline
from timberguard.engine.learner import Learner, Record
from timberguard.engine.nodes import branch_for
from timberguard.engine.rules import list_rules
from timberguard.engine.search import CONTENDER, Contenders, cheapest, find_contenders
from timberguard.engine.splits import NONE, copy
from timberguard.engine.workspace import Workspace

_CONTENDER_SIZE, _RULE_SIZE, _RULE_SET_SIZE = CONTENDER.itemsize, RULE.itemsize, RULE_SET.itemsize

# A large node keeps its contenders, with enough slack to outlast this many flips. A small one searches again.
_LARGE_NODE = 64
_FLIPS_TO_OUTLAST = 3


@helper
def _contenders_for(learner: Learner, graph: Graph, work: Workspace, node: Record, weight: int) -> Contenders:
    """At least the splits that a flip of this weight could make the best; with no weight, the best."""
    tallies = class_tallies(graph, node)
    slack = 2 * flip_reach(learner, tallies, weight)
    if node.n_contenders > 0:
        stored = stored_contenders(learner, graph, node)
        if node.priced_at != node.flipped_at:
            for place in range(len(stored.splits)):
                left = by_class(learner, stored.lefts, place)
                stored.splits[place].cost = split_cost(learner, left, tallies, NO_FLIP, False)
            node.priced_at = node.flipped_at
        if stored.splits[cheapest(stored)].cost + slack < node.floor:
            return stored

    is_large = node.n_rows >= _LARGE_NODE
    if is_large:
        slack = (2 + _FLIPS_TO_OUTLAST) * flip_reach(learner, tallies, max(weight, 1))
    found, floor = find_contenders(learner, node.key, training_rows(graph, node), tallies, slack, work.search)
    if is_large:
        node.n_contenders = 0  # in case there is no room
        node.contenders = allocate(graph, _CONTENDER_SIZE, len(found.splits))
        node.lefts = allocate(graph, 8, len(found.lefts))
        node.n_contenders, node.floor, node.priced_at = len(found.splits), floor, node.flipped_at
        stored = stored_contenders(learner, graph, node)
        copy(found.splits, stored.splits)
        copy(found.lefts, stored.lefts)
    return found


@inline
def best_branch(learner: Learner, table: Table, graph: Graph, work: Workspace, node: Record) -> int:
    """The branch of the node's split on the current labels, or NONE at a leaf."""
    if node.best == UNKNOWN:
        node.best = _find_best_branch(learner, table, graph, work, node)
    return np.int64(node.best)


@helper
def _find_best_branch(learner: Learner, table: Table, graph: Graph, work: Workspace, node: Record) -> int:
    if not may_split(learner, node.depth, node.n_rows) or is_pure(
        learner, class_tallies(graph, node), NO_FLIP
    ):
        return NONE
    contenders = _contenders_for(learner, graph, work, node, NO_FLIP.weight)
    if len(contenders.splits) == 0:
        return NONE
    return branch_for(learner, table, graph, work, node, contenders.splits[cheapest(contenders)].split)


@inline
def rules_for(learner: Learner, graph: Graph, work: Workspace, node: Record, flip: Flip) -> Record:
    """The node's rule set for this kind of flip. It is empty if the node has no legal split."""
    code = (flip.weight * len(learner.classes) + flip.source) * len(learner.classes) + flip.target
    number = np.int64(node.rule_sets)
    while number != NONE and graph.rule_sets[number].flip != code:
        number = np.int64(graph.rule_sets[number].next)
    if number == NONE:
        number = _make_rule_set(learner, graph, work, node, flip)
        graph.rule_sets[number].flip, graph.rule_sets[number].next = code, node.rule_sets
        node.rule_sets = number
    return graph.rule_sets[number]


@helper
def _make_rule_set(learner: Learner, graph: Graph, work: Workspace, node: Record, flip: Flip) -> int:
    contenders = _contenders_for(learner, graph, work, node, flip.weight)
    n_rules = list_rules(learner, contenders, class_tallies(graph, node), flip, work.rule_list)
    number = allocate(graph, _RULE_SET_SIZE, 1)
    start = allocate(graph, _RULE_SIZE, n_rules)
    graph.rule_sets[number].start, graph.rule_sets[number].stop = start, start + n_rules
    for place in range(n_rules):
        rule, listed = graph.rules[start + place], work.rule_list.numbers[place]
        rule.split, rule.side, rule.branch = contenders.splits[listed // 2].split, listed % 2, NONE
    return number
