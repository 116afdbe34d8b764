"""The exact worst case for one tree: a multiple-choice knapsack over which class wins each leaf.

Choose a winner w[l] for each leaf l, to minimise sum_l earned[l, w[l]], the weight of the test rows that are
right, subject to sum_l price[l, w[l]] <= budget. A price is the fewest flips that make that class win.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from timberguard.defenses.certificates.leaves import LeafProver, count_labels
from timberguard.defenses.certificates.margins import Floor


class OneTreeProver(LeafProver):
    """A flip touches one leaf, so the leaves compete only for the budget."""

    def floors(
        self, truth: np.ndarray, class_weights: np.ndarray, budgets: list[int], seconds: float
    ) -> list[Floor]:
        known = truth >= 0
        earned = count_labels(self.test_leaves[known], truth[known], self.counts.shape)[0] * class_weights
        leaves = np.arange(len(earned))
        return [
            Floor(earned[leaves, winners].sum(), "exact", self._flips(winners))
            for winners in cheapest_outcomes(self._prices, earned, budgets)
        ]

    @cached_property
    def _prices(self) -> np.ndarray:
        """Leaves by classes: the fewest flips that make the class win the leaf; infinite if none do."""
        prices = np.empty(self.counts.shape[1:])
        for winner in range(self.counts.shape[2]):
            taken, works = self._flips_to_win(winner)
            prices[:, winner] = np.where(works, taken.sum(axis=1), np.inf)
        return prices

    def _flips_to_win(self, winner: int) -> tuple[np.ndarray, np.ndarray]:
        if self.target is None or self.target == winner:
            return feed(self.counts[0], self.movable[0], winner)
        return drain(self.counts[0], self.movable[0], winner, self.target)

    def _flips(self, winners: np.ndarray) -> dict[int, int]:
        """The first flippable rows of each leaf and class, as many as the new winner needs."""
        taken = np.zeros(self.counts.shape[1:])
        for winner in np.unique(winners[winners != self.counts[0].argmax(axis=1)]):
            taken[winners == winner] = self._flips_to_win(winner)[0][winners == winner]
        rows, leaves, codes, turn = self._queue
        chosen = turn < taken[leaves, codes]
        targets = winners[leaves[chosen]] if self.target is None else np.full(chosen.sum(), self.target)
        return dict(zip(rows[chosen].tolist(), targets.tolist(), strict=True))

    @cached_property
    def _queue(self) -> tuple[np.ndarray, ...]:
        """The flippable rows, their leaves and classes, and how many like them come before."""
        rows = np.flatnonzero(self.flippable)
        leaves, codes = self.train_leaves[rows, 0], self.train_codes[rows]
        return rows, leaves, codes, pd.Series(rows).groupby([leaves, codes]).cumcount().to_numpy()


def feed(counts: np.ndarray, movable: np.ndarray, winner: int) -> tuple[np.ndarray, np.ndarray]:
    """The fewest labels to take from each class and give to `winner`; per leaf, whether that works."""
    movable = movable * (np.arange(counts.shape[1]) != winner)

    def suffices(flips: np.ndarray) -> np.ndarray:
        excess = _excess(counts, winner, flips)
        return (excess <= movable).all(axis=1) & (excess.sum(axis=1) <= flips)

    low, high = np.zeros(len(counts)), movable.sum(axis=1)
    while (low < high).any():
        middle = (low + high) // 2
        enough = suffices(middle)
        low, high = np.where(enough, low, np.minimum(middle + 1, high)), np.where(enough, middle, high)

    # Each class gives up its excess, and the rest comes from whichever classes have labels to spare.
    excess = _excess(counts, winner, high)
    spare = np.maximum(movable - excess, 0)
    owed = (high - excess.sum(axis=1))[:, None] - (spare.cumsum(axis=1) - spare)
    return excess + np.clip(owed, 0, spare), suffices(high)


def drain(counts: np.ndarray, movable: np.ndarray, winner: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `feed`, where flips can only go to a third class, which must not win in its turn."""
    excess = _excess(counts, winner, np.zeros(len(counts)))
    target_stays_behind = counts[:, target] + excess.sum(axis=1) + (target < winner) <= counts[:, winner]
    return excess, (excess <= movable).all(axis=1) & target_stays_behind


def _excess(counts: np.ndarray, winner: int, gained: np.ndarray) -> np.ndarray:
    """How many labels each class must lose to fall behind `winner`, once that has gained some."""
    wins_ties = np.arange(counts.shape[1]) < winner
    return np.maximum(counts + wins_ties - (counts[:, winner] + gained)[:, None], 0)


def cheapest_outcomes(prices: np.ndarray, earned: np.ndarray, budgets: list[int]) -> np.ndarray:
    """Budgets by leaves: the winners that earn least, at a total price within the budget."""
    present = prices.argmin(axis=1)
    harm = earned[np.arange(len(prices)), present][:, None] - earned
    useful = (harm > 0) & (prices <= max(budgets))
    capacity = int(min(max(budgets), np.where(useful, prices, 0).max(axis=1).sum()))

    most_harm = np.zeros(capacity + 1)  # with the leaves so far, at each budget
    choices = {}
    for leaf in np.flatnonzero(useful.any(axis=1)):
        before = most_harm.copy()
        choices[leaf] = np.full(capacity + 1, present[leaf], dtype=np.min_scalar_type(prices.shape[1]))
        for winner in np.flatnonzero(useful[leaf]):
            price = int(prices[leaf, winner])
            with_it = before[: capacity + 1 - price] + harm[leaf, winner]
            better = with_it > most_harm[price:]
            most_harm[price:][better], choices[leaf][price:][better] = with_it[better], winner

    winners = np.tile(present, (len(budgets), 1))
    left = np.minimum(budgets, capacity)
    for leaf in reversed(choices):
        winners[:, leaf] = choices[leaf][left]
        left = left - prices[leaf, winners[:, leaf]].astype(np.intp)
    return winners
