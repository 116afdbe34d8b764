"""What class counts mean: a split's cost and a leaf's vote. Every path through the engine asks here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.jit import inline
from timberguard.engine.learner import ONE_ROW, ROW_SHIFT, Learner, Rows, Tallies

# One tree's whole vote. Every number up to 16 divides 720720, so a small leaf's shares are exact.
# The other factor makes the rest as fine as 32 bits allow.
WHOLE_VOTE = 720720 * 1024

_ROUNDING_MARGIN = 1.001


class Flip(NamedTuple):
    """A kind of flip. Besides the row's side, nothing else about it bears on a split's cost."""

    source: int
    target: int
    weight: int


NO_FLIP = Flip(0, 0, 0)


@inline
def weight_of(tally: int) -> int:
    return tally & (ONE_ROW - 1)


@inline
def rows_of(tally: int) -> int:
    return tally >> ROW_SHIFT


@inline
def total_of(learner: Learner, tallies: Tallies) -> int:
    total = 0
    for label in range(len(learner.classes)):
        total += tallies[label]
    return total


@inline
def count_classes(learner: Learner, rows: Rows, tallies: Tallies) -> None:
    for label in range(len(learner.classes)):
        tallies[label] = 0
    for place in range(len(rows)):
        tallies[learner.labels[rows[place]]] += learner.tallies[rows[place]]


@inline
def _moved(flip: Flip, label: int) -> int:
    return flip.weight * ((label == flip.target) - (label == flip.source))


@inline
def is_pure(learner: Learner, tallies: Tallies, flip: Flip) -> bool:
    n_present = 0
    for label in range(len(learner.classes)):
        n_present += weight_of(tallies[label]) + _moved(flip, label) > 0
    return n_present <= 1


@inline
def may_split(learner: Learner, depth: int, n_rows: int) -> bool:
    return depth < learner.settings.max_depth and n_rows >= learner.settings.min_samples_split


@inline
def split_cost(learner: Learner, left: Tallies, node: Tallies, flip: Flip, flip_is_left: bool) -> float:
    """The impurity of both sides, weighted by their size, after the flip. Lower is better."""
    return cost_by(learner.settings.gini, learner, left, node, flip, flip_is_left)


@inline
def cost_by(
    gini: bool, learner: Learner, left: Tallies, node: Tallies, flip: Flip, flip_is_left: bool
) -> float:
    """`split_cost`, for a caller that settles the criterion outside its loop."""
    xlogx = learner.xlogx
    n_left = n_right = left_squares = right_squares = 0
    order = 0.0
    for label in range(len(learner.classes)):
        on_left = weight_of(left[label]) + flip_is_left * _moved(flip, label)
        on_right = weight_of(node[label]) + _moved(flip, label) - on_left
        n_left += on_left
        n_right += on_right
        if gini:
            left_squares += on_left * on_left
            right_squares += on_right * on_right
        else:
            order += xlogx[np.uint64(on_left)] + xlogx[np.uint64(on_right)]
    if gini:
        # A single division, so that equal fractions round alike.
        mixed = (
            float(n_left * n_left - left_squares) * n_right
            + float(n_right * n_right - right_squares) * n_left
        )
        return mixed / (n_left * n_right)
    return xlogx[np.uint64(n_left)] + xlogx[np.uint64(n_right)] - order


@inline
def flip_reach(learner: Learner, node: Tallies, weight: int) -> float:
    """No flip of this weight moves the cost of any of the node's splits by as much as this."""
    if learner.settings.gini:  # A side costs n - sum(c * c) / n, and neither changed c exceeds n.
        return _ROUNDING_MARGIN * 2 * weight
    total = weight_of(total_of(learner, node))
    # c log c is steepest at the largest count.
    return _ROUNDING_MARGIN * (learner.xlogx[total] - learner.xlogx[total - weight])


@inline
def leaf_vote(learner: Learner, tallies: Tallies, flip: Flip, vote: NDArray[np.int32]) -> None:
    """Write each class's share of the leaf's vote, after the flip. The shares add up to WHOLE_VOTE."""
    total = weight_of(total_of(learner, tallies))
    winner, most = 0, weight_of(tallies[0]) + _moved(flip, 0)
    vote[0] = WHOLE_VOTE
    for label in range(1, len(learner.classes)):
        count = weight_of(tallies[label]) + _moved(flip, label)
        if count > most:
            winner, most = label, count
        vote[label] = count * WHOLE_VOTE // total if count else 0
        vote[0] -= vote[label]
    if learner.settings.hard_voting:
        for label in range(len(learner.classes)):
            vote[label] = WHOLE_VOTE * (label == winner)
