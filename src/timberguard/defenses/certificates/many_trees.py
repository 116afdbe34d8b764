"""A collective bound for several trees, by Lagrangian relaxation.

A test row j is lost only if the flips x push it by its whole margin: sum_i push[j, i] x[i] >= 1. So for any
multipliers m in [0, 1], the weight lost is at most sum_j w[j] (1 - m[j]) plus the sum of the k largest
entries of (w m) @ push. Every choice of m gives a sound bound. Subgradient steps look for a low one.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from timberguard.defenses.certificates.leaves import LeafProver, label_worth
from timberguard.defenses.certificates.margins import round_loss_down, slack_against

_STEPS = 40


class ManyTreesProver(LeafProver):
    def _most_lost(
        self, rows: np.ndarray, weights: np.ndarray, budget: int, seconds: float
    ) -> tuple[float, str]:
        if not len(rows):
            return 0, "relaxation"
        test, train = self._test_side[rows], self._train_side
        test_by_column, train_by_column = test.T, train.T
        n_classes = self.counts.shape[2]
        spared = max(0, train.shape[0] - budget)
        multipliers, least = np.ones(len(rows)), np.inf
        for step in range(_STEPS):
            by_leaf = (test_by_column @ (weights * multipliers)).reshape(-1, n_classes) @ self._harm
            appeal = train @ by_leaf.ravel()
            flipped = np.zeros(len(appeal))
            flipped[np.argpartition(appeal, spared)[spared:]] = 1
            least = min(least, weights @ (1 - multipliers) + appeal @ flipped)
            moved = (train_by_column @ flipped).reshape(-1, n_classes) @ self._harm.T
            overshoot = np.clip(test @ moved.ravel() - 1, -1, 1)
            multipliers = np.clip(multipliers - overshoot / (2 + step / 2), 0, 1)
        return min(round_loss_down(least, weights), weights.sum()), "relaxation"

    @cached_property
    def _harm(self) -> np.ndarray:
        """Winners by flipped classes: the most units by which one flip closes a gap."""
        classes = np.arange(self.counts.shape[2])
        drains_winner = classes[:, None] == classes
        if self.target is None:
            feeds_rival = drains_winner | (len(classes) > 2)
        else:
            feeds_rival = np.broadcast_to(classes[:, None] != self.target, drains_winner.shape)
        return drains_winner.astype(float) + feeds_rival

    @cached_property
    def _test_side(self) -> sparse.csr_array:
        """Test rows by (tree, leaf, winner): a label's worth there, over the row's smallest margin."""
        rivals = range(self.counts.shape[2])
        margin = np.min([slack_against(self.scores, rival) for rival in rivals], axis=0) + 1
        worth = label_worth(self.counts)[np.arange(len(self.counts)), self.test_leaves]
        return self._by_cell(self.test_leaves, self.predicted, worth / margin[:, None])

    @cached_property
    def _train_side(self) -> sparse.csr_array:
        """Flippable rows by (tree, leaf, class): 1 where the row is counted."""
        leaves = self.train_leaves[self.flippable]
        return self._by_cell(leaves, self.train_codes[self.flippable], np.ones(leaves.shape))

    def _by_cell(self, leaves: np.ndarray, codes: np.ndarray, values: np.ndarray) -> sparse.csr_array:
        n_rows, n_trees = leaves.shape
        cells = np.ravel_multi_index((np.arange(n_trees), leaves, codes[:, None]), self.counts.shape)
        starts = np.arange(n_rows + 1) * n_trees
        return sparse.csr_array((values.ravel(), cells.ravel(), starts), shape=(n_rows, self.counts.size))
