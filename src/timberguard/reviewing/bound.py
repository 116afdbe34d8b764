"""How many labels may still be wrong, from rows that were drawn at random.

A gambler bets, on each draw, that the repair in force at the time got that row right. If m labels are
still wrong today, then at least so many were wrong at each draw as follows from m and from what has changed
since. The bets are fair or worse at those numbers, so by Ville's inequality the gambler's wealth *ever*
reaches 1 / alpha with a chance of at most alpha. Each m at which it does is ruled out.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from timberguard.labels.answers.coding import CANNOT_TELL, Answers

_STAKES = np.array([1, 0.7, 0.4, 0.15])[:, None]
_PURSES = np.array([0.7, 0.1, 0.1, 0.1])
"""The wealth is split between stakes. The whole stake wins fastest, but is lost at the first error."""


class Draw(NamedTuple):
    row: int
    after: int
    """The number of answers that were known when it was drawn."""


class RandomChecks(NamedTuple):
    """The answered draws, up to the first that is still open."""

    errors: np.ndarray
    """Whether the repair in force was wrong on the row, or the reviewer could not tell."""
    pools: np.ndarray
    """The number of rows from which it was drawn."""
    offsets: np.ndarray
    """At least this many more of them were wrong than are wrong among the unanswered rows today."""
    unanswered: int
    cannot_tell: int
    """Rows on which the reviewer could not tell. They count as wrong."""

    def bound(self, confidence: float) -> int:
        possible = range(self.unanswered + 1)
        first_ruled_out = bisect_left(possible, True, key=lambda wrong: self._rules_out(wrong, confidence))
        return max(first_ruled_out - 1, 0) + self.cannot_tell

    def checks_needed(self, wrong: int, confidence: float) -> int:
        """The further draws, all found right, that bring the bound down to `wrong`."""

        def suffices(count: int) -> bool:
            pools = np.append(self.pools, self.unanswered - np.arange(count))
            later = RandomChecks(
                np.pad(self.errors, (0, count)), pools, np.pad(self.offsets, (0, count)), 0, 0
            )
            most = wrong - self.cannot_tell
            return self.unanswered - count <= most or later._rules_out(most + 1, confidence)

        return bisect_left(range(self.unanswered), True, key=suffices)

    def _rules_out(self, wrong: int, confidence: float) -> bool:
        shares = ((wrong + self.offsets) / self.pools).clip(0, 1 - 1e-12)
        with np.errstate(divide="ignore"):
            growth = np.log1p(-_STAKES * self.errors) - np.log1p(-_STAKES * shares)
        return bool(logsumexp(growth.sum(axis=1), b=_PURSES) >= -np.log1p(-confidence))


def sample_of(
    draws: Sequence[Draw], answers: Answers, labels_after: Callable[[int], np.ndarray], today: np.ndarray
) -> RandomChecks:
    """`labels_after(n)` gives the repaired labels, as they stood after the first n answers."""
    rows, truths = (np.fromiter(part, np.intp, len(answers)) for part in (answers.keys(), answers.values()))
    turns = {row: turn for turn, row in enumerate(answers)}
    unanswered = np.ones(len(today), bool)
    unanswered[rows] = False
    drawn, lines, repairs = np.zeros(len(rows), bool), [], {}
    for row, after in draws:
        if row not in answers:
            break  # Skipping a draw would let the reviewer choose the sample.
        if (count := _rounded_down(after)) not in repairs:
            then = labels_after(count)
            repairs[count] = then[rows] != truths, np.sum(unanswered & (then != today))
        wrong, changed = repairs[count]
        pool = ~drawn & (np.arange(len(rows)) >= after)
        pool_size = len(today) - len(rows) + pool.sum()  # unanswered today, or answered since the draw
        offset = wrong[pool].sum() - changed
        lines.append((wrong[turns[row]], pool_size, offset))
        drawn[turns[row]] = True
    errors, pools, offsets = np.array(lines, np.int64).reshape(-1, 3).T
    return RandomChecks(errors, pools, offsets, len(today) - len(rows), int(np.sum(truths == CANNOT_TELL)))


def _rounded_down(count: int) -> int:
    """To three binary digits, so that a long review needs few of its earlier repairs worked out again."""
    shift = max(count.bit_length() - 3, 0)
    return count >> shift << shift
