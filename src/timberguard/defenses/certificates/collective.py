"""The collective certificate of a vote (Chen et al., 2022), as an integer program.

With 0/1 variables x (a member is corrupted) and z (a margin is closed), maximise the weight of the rows lost,
sum_m weight[row of m] z[m], subject to closes @ x >= margin * z, at most one z per row, and at most `budget`
members of each hash function.
"""

from dataclasses import dataclass
from itertools import chain, combinations, islice, product
from math import comb, prod

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from timberguard.defenses.certificates.margins import round_loss_down

_MOST_CHOICES = 50_000
_MOST_CHOICES_TIMES_MARGINS = 50_000_000
_CHOICES_PER_BATCH = 256


@dataclass(frozen=True)
class CollectiveProgram:
    """Each margin is that of one test row over one rival class."""

    membership: np.ndarray
    """Members by hash functions. The attacker takes up to `budget` members of each function."""
    budget: int
    closes: np.ndarray
    """Margins by members: by how much corrupting the member closes the margin."""
    margin: np.ndarray
    of_row: np.ndarray
    """Each margin's row, in rising order."""
    weights: np.ndarray

    def most_lost(self, seconds: float) -> tuple[float, str]:
        """An upper bound on the weight lost, and how it was found."""
        pools = [np.flatnonzero(members) for members in self.membership.T]
        n_choices = prod(comb(len(pool), min(self.budget, len(pool))) for pool in pools)
        # The program's relaxation is weak, so trying a few thousand choices is far quicker.
        if n_choices <= min(_MOST_CHOICES, _MOST_CHOICES_TIMES_MARGINS / len(self.margin)):
            return self._try_all(pools), "enumeration"
        return self._solve(seconds) if seconds > 0 else (self.weights.sum(), "row by row")

    def _try_all(self, pools: list[np.ndarray]) -> float:
        choices = product(*(combinations(pool, min(self.budget, len(pool))) for pool in pools))
        first_margins = np.searchsorted(self.of_row, np.arange(len(self.weights)))
        most = 0.0
        while batch := [list(chain(*choice)) for choice in islice(choices, _CHOICES_PER_BATCH)]:
            corrupted = np.zeros((len(batch), len(self.membership)))
            np.put_along_axis(corrupted, np.array(batch), 1, axis=1)
            lost = np.logical_or.reduceat(self.closes @ corrupted.T >= self.margin[:, None], first_margins)
            most = max(most, (self.weights @ lost).max())
        return most

    def _solve(self, seconds: float) -> tuple[float, str]:
        gains = np.append(np.zeros(len(self.membership)), self.weights[self.of_row])
        result = milp(
            -gains,
            constraints=self._constraints(),
            integrality=np.ones(len(gains)),
            bounds=Bounds(0, 1),
            options={"time_limit": seconds},
        )
        # The best attack found so far proves nothing. Only the dual bound holds for every attack.
        bound = result.get("mip_dual_bound")
        if result.status not in (0, 1) or bound is None or not np.isfinite(bound):
            return self.weights.sum(), "row by row"
        loss = min(round_loss_down(-bound, self.weights), self.weights.sum())
        return loss, "integer program" if result.status == 0 else "integer program, timed out"

    def _constraints(self) -> LinearConstraint:
        """Over a 0/1 variable per member (corrupted), then one per margin (closed)."""
        n_margins = len(self.margin)
        within_budget = [sparse.coo_array(self.membership.T), None]
        row_lost_once = [None, sparse.coo_array((np.ones(n_margins), (self.of_row, np.arange(n_margins))))]
        margin_closed = [sparse.coo_array(-self.closes), sparse.diags_array(self.margin, dtype=float)]
        limits = np.repeat([self.budget, 1, 0], [self.membership.shape[1], len(self.weights), n_margins])
        return LinearConstraint(
            sparse.block_array([within_budget, row_lost_once, margin_closed]).tocsc(), ub=limits
        )
