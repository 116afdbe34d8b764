"""Adding each candidate's effects over the trees, and pricing the predictions that change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import WHOLE_VOTE
from timberguard.engine.jit import inline, kernel
from timberguard.engine.learner import Record
from timberguard.engine.splits import NONE


class Ballot(NamedTuple):
    """The forest's votes, and what its predictions cost."""

    classes: tuple[int, int] | NDArray[np.int64]
    totals: NDArray[np.int64]  # [cell]
    prices: NDArray[np.int64]  # [evaluation row, predicted class]
    cancelled: NDArray[np.bool_]  # one flag, which another thread may set


class Ledgers(NamedTuple):
    changes: NDArray[Record]  # [tree, change]
    effects: NDArray[Record]  # [tree, effect]


@inline
def _winner(ballot: Ballot, n_trees: int, totals: NDArray[np.int64], row: np.uint64) -> np.uint64:
    """The class with the most votes; in a tie, the first."""
    n_lanes = np.uint64(len(ballot.classes) - 1)
    winner, most, rest = np.uint64(0), -1, n_trees * WHOLE_VOTE
    for lane in range(n_lanes):
        votes = totals[row * n_lanes + lane]
        rest -= votes
        if votes > most:
            winner, most = lane + np.uint64(1), votes
    return winner if most > rest else np.uint64(0)


@kernel
def count_losses(
    ballot: Ballot,
    ledgers: Ledgers,
    effects: NDArray[np.int32],
    order: NDArray[np.int64],
    losses: NDArray[np.int64],
) -> int:
    """Write the loss of each candidate in `order`, from `effects[tree, candidate]`. Return the current loss.

    The votes move from one candidate straight to the next, so the effects that both share cost nothing.
    """
    totals, prices, n_trees = ballot.totals.copy(), ballot.prices, len(effects)
    n_lanes = np.uint64(len(ballot.classes) - 1)
    winners = np.empty(len(prices), np.uint32)
    loss = 0
    for row in range(len(prices)):
        winners[row] = _winner(ballot, n_trees, totals, np.uint64(row))
        loss += prices[row, winners[row]]
    clean_loss = loss

    applied = np.full(n_trees, NONE, np.int32)
    for candidate in order:
        if ballot.cancelled[0]:
            break
        for tree in range(n_trees):
            old, new = applied[tree], effects[tree, candidate]
            applied[tree] = new
            while old != new:
                # The later of the two cannot be part of the other.
                effect = ledgers.effects[tree, max(old, new)]
                sign = 1 if new > old else -1
                old, new = (old, effect.earlier) if new > old else (effect.earlier, new)
                for place in range(np.uint64(effect.start), np.uint64(effect.stop)):
                    change = ledgers.changes[tree, place]
                    totals[change.cell] += sign * change.amount
                    changed = change.cell // n_lanes
                    winner = _winner(ballot, n_trees, totals, changed)
                    if winner != winners[changed]:
                        loss += prices[changed, winner] - prices[changed, winners[changed]]
                        winners[changed] = winner
        losses[candidate] = loss
    return clean_loss
