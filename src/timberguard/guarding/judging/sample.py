"""The rows by which a batch is judged: all that are on probation, and enough of the past."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data.hashing import salted
from timberguard.guarding.state.ledger import Ledger, Positions
from timberguard.guarding.state.records import NO_ANSWER, Step
from timberguard.guarding.state.store import State
from timberguard.labels.model.given import GivenLabels

PROBATION = 3
"""A row is judged afresh with so many batches, and only then vouches for others."""
_SETTLED = (30_000, 200_000)
_OF_A_CLASS = 200
"""The sample of the past grows, between those two sizes, until it holds so many rows of each class."""
_MOST_HELD, _MOST_ANSWERED = 5_000, 500
_KERNEL_CELLS = 10_000_000
"""A fifth of a scan's, since the user's own model is asked too."""


class Sample:
    """Arrays have an entry per row of the sample.

    Attributes
    ----------
    data : the rows as the user's model takes them, with their labels as they were given
    guard_codes : for each of the sample's classes, its place among the guard's
    """

    def __init__(
        self, ledger: Ledger, positions: Positions, state: State, fit_params: dict[str, Any]
    ) -> None:
        self.positions, self.seed = positions, state.seed
        self.data = replace(ledger.read(positions), fit_params=fit_params)
        self.batch, self.reporter = ledger.batch[positions], ledger.reporter[positions]
        self.guard_codes = state.codes_of(self.data.classes)
        self._ledger = ledger

    @cached_property
    def labels(self) -> GivenLabels:
        # The batch serves as the time, since an attacker cannot forge the order of arrival.
        data = replace(self.data.without_role_columns(), times=self.batch.astype(float))
        return GivenLabels(data, None, None, None, self.seed, kernel_cells=_KERNEL_CELLS)

    def first_batches(self) -> NDArray[np.intp]:
        """For each reporter of `labels`, the batch in which they came."""
        hashes = pd.Index(pd.Series(self.reporter).groupby(self.labels.who).first())
        who = hashes.unique().get_indexer(pd.Index(self._ledger.reporter))
        first = np.full(len(hashes), self.batch.max())
        np.minimum.at(first, who[who >= 0], self._ledger.batch[who >= 0])
        return first[hashes.unique().get_indexer(hashes)]

    def local(self, guard_codes: np.ndarray) -> NDArray[np.intp]:
        """The guard's codes as the sample's, or -1."""
        return pd.Index(self.guard_codes).get_indexer(pd.Index(guard_codes))


def last_settled(step: Step) -> int:
    """The last batch whose rows are no longer on probation."""
    return max(step.anchor, step.batch - PROBATION)


def choose_sample(ledger: Ledger, step: Step, seed: int) -> Positions:
    """Of a long past, half of the sample is from the anchor and half from the latest settled batches."""
    counts = np.bincount(ledger.code)
    rarest = counts[counts >= _OF_A_CLASS / 10].min(initial=len(ledger))
    size = int(np.clip(_OF_A_CLASS * len(ledger) / rarest, *_SETTLED))
    anchor = np.flatnonzero(ledger.batch <= step.anchor)
    later = np.flatnonzero((ledger.batch > step.anchor) & (ledger.batch <= last_settled(step)))
    if len(later) > size:  # The latest batches are taken whole.
        later = later[ledger.batch[later] >= ledger.batch[later[-size]]]
    later = _some(later, max(size // 2, size - len(anchor)), seed)
    verdicts = step.verdicts
    parts = (
        np.flatnonzero(ledger.batch > last_settled(step)),
        later,
        _some(anchor, size - len(later), seed),
        step.held[-_MOST_HELD:],
        verdicts.index[verdicts["answer"] != NO_ANSWER][-_MOST_ANSWERED:],
        ledger.first_of_each_class(),
    )
    return np.unique(np.concatenate(parts))


def _some(rows: Positions, count: int, seed: int) -> Positions:
    """The same rows from batch to batch, as far as they are still among these."""
    if len(rows) <= count:
        return rows
    return rows[np.argpartition(salted(rows.astype(np.uint64), seed), count)[:count]]
