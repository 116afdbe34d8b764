"""Predictions and radii from leaf counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from timberguard.defenses.certificates.race import Race, largest_safe_budget, slack_against

_LEAF_TOTAL = 2.0**36


def count_labels(
    leaves: np.ndarray, codes: np.ndarray, shape: tuple[int, ...], weights: np.ndarray | None = None
) -> np.ndarray:
    """Trees by leaves by classes, from each row's leaf in each tree."""
    counts = np.zeros(shape)
    np.add.at(
        counts, (np.arange(shape[0]), leaves, codes[:, None]), 1 if weights is None else weights[:, None]
    )
    return counts


def label_worth(counts: np.ndarray) -> np.ndarray:
    """Trees by leaves: what one label adds to its class's score. Flips leave this as it is.

    It is one over the leaf's size, scaled to a whole number, so that scores and their ties are exact.
    """
    sizes = counts.sum(axis=2)
    return np.ceil(np.divide(_LEAF_TOTAL, sizes, out=np.zeros_like(sizes), where=sizes > 0))


def leaf_scores(counts: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Rows by classes, for rows that fall in these leaves."""
    scores = counts * label_worth(counts)[:, :, None]
    return reduce(np.add, (scores[tree, leaves[:, tree]] for tree in range(len(scores))))


@dataclass(frozen=True)
class LeafProver:
    """A forest's counts, with what the attacker can do to them. Subclasses add the collective bound."""

    counts: np.ndarray
    train_leaves: np.ndarray
    train_codes: np.ndarray
    flippable: np.ndarray
    target: int | None
    test_leaves: np.ndarray

    @cached_property
    def scores(self) -> np.ndarray:
        return leaf_scores(self.counts, self.test_leaves)

    @cached_property
    def movable(self) -> np.ndarray:
        """Like `counts`, for the labels that can be flipped."""
        rows = self.flippable
        return count_labels(self.train_leaves[rows], self.train_codes[rows], self.counts.shape)

    @cached_property
    def radii(self) -> np.ndarray:
        """Exact for one tree. For more, it grants that the same flips hit hardest in every tree."""
        return largest_safe_budget(self._races(), len(self.test_leaves), len(self.train_codes))

    def _races(self) -> Iterator[Race]:
        at = (np.arange(len(self.counts)), self.test_leaves)
        winner = self.scores.argmax(axis=1)[:, None]
        everyone, of_winner = self.movable.sum(axis=2)[at], self.movable[(*at, winner)]
        worth = label_worth(self.counts)[at]
        for rival in range(self.counts.shape[2]):
            slack = slack_against(self.scores, rival)
            if self.target in (None, rival):
                yield Race(slack, of_winner, everyone - of_winner - self.movable[(*at, rival)], worth)
            else:  # The rival gains nothing, but the winner can still be drained.
                yield Race(slack, np.zeros_like(of_winner), of_winner, worth)
