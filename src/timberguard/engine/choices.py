"""What a node chooses on the current labels, and after a flip. Answers are kept until the node changes."""

from timberguard.engine.costs import NO_FLIP, Flip, flip_reach, is_pure, may_split
from timberguard.engine.graph import (
    RULE,
    RULE_SET,
    UNKNOWN,
    Graph,
    Shared,
    allocate,
    class_tallies,
    eval_rows,
    stored_contenders,
    training_rows,
)
from timberguard.engine.growth import grow_from_root, route
from timberguard.engine.intrinsics import stretch
from timberguard.engine.jit import as_int, helper, inline
from timberguard.engine.learner import Learner, Record
from timberguard.engine.nodes import branch_for
from timberguard.engine.rules import list_rules
from timberguard.engine.search import CONTENDER, Contenders, cheapest, find_contenders
from timberguard.engine.splits import NONE, copy, side_of
from timberguard.engine.workspace import TWIG_ROWS, Workspace

_CONTENDER_SIZE, _RULE_SIZE, _RULE_SET_SIZE = CONTENDER.itemsize, RULE.itemsize, RULE_SET.itemsize

# A large node that one flip has touched is likely to meet more. It keeps its contenders, with enough slack to
# outlast a few flips: each lowers its `floor` by one reach. Any other node searches again. These two numbers
# come from timing, and change no result.
_LARGE_NODE = 128
_FLIPS_TO_OUTLAST = 3


@inline
def _keeps_contenders(node: Record) -> bool:
    return node.n_rows >= _LARGE_NODE and node.flipped_at > 0


@helper
def _contenders_for(learner: Learner, graph: Graph, work: Workspace, node: Record, weight: int) -> Contenders:
    """At least the splits that a flip of this weight could make the best; with no weight, the best."""
    tallies = class_tallies(graph, node)
    # One flip can raise the best split's cost by its reach, and lower another's by as much.
    slack = 2 * flip_reach(learner, tallies, weight)
    if node.n_contenders > 0:
        stored = stored_contenders(learner, graph, node)
        if stored.splits[cheapest(stored)].cost + slack < node.floor:
            return stored

    is_kept = _keeps_contenders(node)
    if is_kept:
        slack = (2 + _FLIPS_TO_OUTLAST) * flip_reach(learner, tallies, max(weight, 1))
    found, floor = find_contenders(learner, node.key, training_rows(graph, node), tallies, slack, work.search)
    if is_kept:
        node.n_contenders = 0  # in case there is no room
        node.contenders = allocate(graph, _CONTENDER_SIZE, len(found.splits))
        node.lefts = allocate(graph, graph.tallies.itemsize, len(found.lefts))
        node.n_contenders, node.floor = len(found.splits), floor
        stored = stored_contenders(learner, graph, node)
        copy(found.splits, stored.splits)
        copy(found.lefts, stored.lefts)
    return found


@inline
def best_branch(learner: Learner, table: Shared, graph: Graph, work: Workspace, node: Record) -> int:
    """The branch of the node's split on the current labels, or NONE at a leaf."""
    if node.best == UNKNOWN:
        node.best = _find_best_branch(learner, table, graph, work, node)
    return as_int(node.best)


@inline
def _find_best_branch(learner: Learner, table: Shared, graph: Graph, work: Workspace, node: Record) -> int:
    if not may_split(learner, node.depth, node.n_rows):
        return NONE
    if is_pure(learner, class_tallies(graph, node), NO_FLIP):
        return NONE
    contenders = _contenders_for(learner, graph, work, node, NO_FLIP.weight)
    if len(contenders.splits) == 0:
        return NONE
    return branch_for(learner, table, graph, work, node, contenders.splits[cheapest(contenders)].split)


@inline
def rules_for(learner: Learner, graph: Graph, work: Workspace, node: Record, flip: Flip, lone: int) -> Record:
    """The node's rule set for this kind of flip. It is empty if the node has no legal split.

    If only the row `lone` asks, the set may hold just its rule. Most groups soon dwindle to one row, and a
    plain search is far cheaper than listing the rules of all.
    """
    code = (flip.weight * len(learner.classes) + flip.source) * len(learner.classes) + flip.target
    number = as_int(node.rule_sets)
    while number != NONE:
        known = graph.rule_sets[number]
        if known.flip == code and (known.row == NONE or known.row == lone):
            return known
        number = as_int(known.next)
    if lone == NONE or _keeps_contenders(node):
        number, lone = _make_rule_set(learner, graph, work, node, flip), NONE
    else:
        number = _make_own_rule(learner, graph, work, node, flip, lone)
    made = graph.rule_sets[number]
    made.flip, made.row, made.next = code, lone, node.rule_sets
    node.rule_sets = number
    return made


@inline
def _make_own_rule(
    learner: Learner, graph: Graph, work: Workspace, node: Record, flip: Flip, row: int
) -> int:
    number, start = allocate(graph, _RULE_SET_SIZE, 1), allocate(graph, _RULE_SIZE, 1)
    copy(stretch(graph.tallies, node.tallies, len(learner.classes)), work.tallies)
    work.tallies[flip.source] -= learner.tallies[row]
    work.tallies[flip.target] += learner.tallies[row]
    learner.labels[row] = flip.target
    best, _ = find_contenders(learner, node.key, training_rows(graph, node), work.tallies, 0.0, work.search)
    learner.labels[row] = flip.source
    graph.rule_sets[number].start, graph.rule_sets[number].stop = start, start + (len(best.splits) > 0)
    if len(best.splits) > 0:
        rule = graph.rules[start]
        rule.split, rule.branch, rule.is_current = best.splits[0].split, NONE, False
        rule.side = side_of(learner.columns, row, rule.split)
    return number


@inline
def _make_rule_set(learner: Learner, graph: Graph, work: Workspace, node: Record, flip: Flip) -> int:
    contenders = _contenders_for(learner, graph, work, node, flip.weight)
    best = cheapest(contenders)
    n_rules = list_rules(learner, contenders, best, class_tallies(graph, node), flip, work.rule_list)
    number = allocate(graph, _RULE_SET_SIZE, 1)
    start = allocate(graph, _RULE_SIZE, n_rules)
    graph.rule_sets[number].start, graph.rule_sets[number].stop = start, start + n_rules
    for place in range(n_rules):
        # A listed number is 2 * contender + side.
        rule, listed = graph.rules[start + place], work.rule_list.numbers[place]
        rule.split, rule.side, rule.branch = contenders.splits[listed // 2].split, listed % 2, NONE
        rule.is_current = listed // 2 == best
    return number


@inline
def is_twig(learner: Learner, graph: Graph, node: Record) -> bool:
    if node.best != UNKNOWN or node.n_rows > TWIG_ROWS:
        return False
    return node.twig_votes != NONE or not is_pure(learner, class_tallies(graph, node), NO_FLIP)


@inline
def grow_twig(learner: Learner, table: Shared, graph: Graph, work: Workspace, node: Record) -> None:
    """Grow a small node's sub-tree in scratch space, and keep only its votes."""
    twig, root = work.twig, work.twig.extents[0]
    copy(training_rows(graph, node), twig.rows)
    root.key, root.depth, root.start, root.stop = node.key, node.depth, 0, node.n_rows
    grow_from_root(learner, twig, work.search, work.tallies, work.spare)
    evaluated, n_lanes = eval_rows(graph, node), len(learner.classes) - 1
    node.twig_votes = allocate(graph, graph.votes.itemsize, len(evaluated) * n_lanes)
    route(twig.nodes, table.eval_columns.T, evaluated, work.leaves, work.spare)
    for place in range(len(evaluated)):
        vote = twig.votes[work.leaves[place]]
        copy(stretch(vote, 1, n_lanes), stretch(graph.votes, node.twig_votes + place * n_lanes, n_lanes))
