"""Flip rules: a node's new best split for all of its rows at once. This is the Timber paper's G*
(Section III-D), put in order.

A rule is a split and one of its sides. Once a row is flipped, the node's best split is that of the first rule
on whose side the row lies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import Flip, flip_reach, split_cost, weight_of
from timberguard.engine.histogram import by_class
from timberguard.engine.jit import helper, inline
from timberguard.engine.learner import Learner, Rows, Tallies
from timberguard.engine.search import Contenders, Search
from timberguard.engine.sorting import sort_by
from timberguard.engine.splits import LEFT, RIGHT, are_parallel


class RuleList(NamedTuple):
    """Working space. A rule's number is 2 * its contender + its side, so numbers are in tie order."""

    numbers: Rows
    costs: NDArray[np.float64]  # [number]


def make_rule_list(search: Search) -> RuleList:
    most_rules = 2 * len(search.found.splits)
    return RuleList(np.empty(most_rules, np.uint32), np.empty(most_rules))


@helper
def list_rules(
    learner: Learner, contenders: Contenders, best: int, node: Tallies, flip: Flip, rules: RuleList
) -> int:
    """Write the rules in order, and count them. The contenders must cover twice the flip's reach."""
    splits = contenders.splits
    if len(splits) == 0:
        return 0

    # Every row lies on one side of the current split, so no rule that follows both of those can be first.
    bound = -np.inf
    for side in range(2):
        cost = _cost_after(learner, by_class(learner, contenders.lefts, best), node, flip, side)
        bound = max(bound, cost) if cost < np.inf else bound

    n_rules, reach = 0, flip_reach(learner, node, flip.weight)
    for side in range(2):
        # Among parallel splits, start from the widest side. A narrower one matters only if it comes first.
        lowest, previous = bound, 0
        for step in range(len(splits)):
            place = step if side == RIGHT else len(splits) - 1 - step
            if splits[place].cost - reach > bound:
                continue
            if not are_parallel(splits[place].split, splits[previous].split):
                lowest = bound
            previous = place
            cost = _cost_after(learner, by_class(learner, contenders.lefts, place), node, flip, side)
            # A tie goes to the lower threshold, which on the left is the narrower side. A rule that only
            # ties the bound may still precede the current split, which the trimming below decides.
            if cost < lowest or (cost == lowest and (side == LEFT or cost == bound)):
                lowest = cost
                rules.numbers[n_rules] = 2 * place + side
                rules.costs[2 * place + side] = cost
                n_rules += 1
    sort_by(rules.numbers[:n_rules], rules.costs)
    while n_rules > 0:
        last = rules.numbers[n_rules - 1]
        if rules.costs[last] < bound or last // 2 <= best:
            break
        n_rules -= 1
    return n_rules


@inline
def _cost_after(learner: Learner, left: Tallies, node: Tallies, flip: Flip, side: int) -> float:
    """The split's cost after a flip on this side; infinite if no row there could be flipped so."""
    on_side = left[flip.source] if side == LEFT else node[flip.source] - left[flip.source]
    if weight_of(on_side) < flip.weight:
        return np.inf
    return split_cost(learner, left, node, flip, side == LEFT)
