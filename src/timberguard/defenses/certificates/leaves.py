"""Predictions and radii from leaf counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from timberguard.defenses.certificates.margins import Margin, Prover, slack_against

_LEAF_TOTAL = 2.0**36


def count_labels(
    leaves: np.ndarray, codes: np.ndarray, shape: tuple[int, ...], weights: np.ndarray | None = None
) -> np.ndarray:
    """Trees by leaves by classes, from each row's leaf in each tree."""
    counts = np.zeros(shape)
    cells = np.arange(shape[0]), leaves, codes[:, None]
    np.add.at(counts, cells, 1 if weights is None else weights[:, None])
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


@dataclass
class LeafProver(Prover):
    """A forest's counts, with what the attacker can do to them. Subclasses add the collective bound.

    The radii are exact for one tree. For more, they grant that the same flips hit hardest in every tree.
    """

    counts: np.ndarray
    train_leaves: np.ndarray
    train_codes: np.ndarray
    flippable: np.ndarray
    target: int | None
    test_leaves: np.ndarray

    def __post_init__(self) -> None:
        self.scores = leaf_scores(self.counts, self.test_leaves)
        self.predicted = self.scores.argmax(axis=1)
        self.signatures = self.test_leaves
        self.most = len(self.train_codes)
        rows = self.flippable  # `movable` is like `counts`, for the labels that can be flipped.
        self.movable = count_labels(self.train_leaves[rows], self.train_codes[rows], self.counts.shape)

    def _margins(self) -> Iterator[Margin]:
        at = (np.arange(len(self.counts)), self.test_leaves)
        everyone = self.movable.sum(axis=2)[at]
        of_winner = self.movable[(*at, self.predicted[:, None])]
        worth = label_worth(self.counts)[at]
        for rival in range(self.counts.shape[2]):
            slack = slack_against(self.scores, rival)
            if self.target in (None, rival):
                yield Margin(slack, of_winner, everyone - of_winner - self.movable[(*at, rival)], worth)
            else:  # The rival gains nothing, but the winner can still be drained.
                yield Margin(slack, np.zeros_like(of_winner), of_winner, worth)
