"""Which members of a vote to corrupt, so that the most test rows are lost together."""

from dataclasses import dataclass
from itertools import chain, combinations, islice, product
from math import comb, prod

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from timberguard.defenses.certificates.race import round_loss_down

_MOST_CHOICES = 50_000
_MOST_CHOICES_TIMES_RACES = 50_000_000
_CHOICES_PER_BATCH = 256


@dataclass(frozen=True)
class Takeover:
    """A race is one test row against one rival class. It is lost once its lead is closed."""

    membership: np.ndarray
    """Members by hash functions. The attacker takes up to `budget` members of each function."""
    budget: int
    closes: np.ndarray
    """Races by members: by how much corrupting the member closes the lead."""
    lead: np.ndarray
    of_row: np.ndarray
    """Each race's row, in rising order."""
    weights: np.ndarray

    def most_lost(self, seconds: float) -> tuple[float, str]:
        """An upper bound on the weight lost, and how it was found."""
        pools = [np.flatnonzero(members) for members in self.membership.T]
        n_choices = prod(comb(len(pool), min(self.budget, len(pool))) for pool in pools)
        # The program's relaxation is weak, so trying a few thousand choices is far quicker.
        if n_choices <= min(_MOST_CHOICES, _MOST_CHOICES_TIMES_RACES / len(self.lead)):
            return self._try_all(pools), "enumeration"
        return self._solve(seconds) if seconds > 0 else (self.weights.sum(), "row by row")

    def _try_all(self, pools: list[np.ndarray]) -> float:
        choices = product(*(combinations(pool, min(self.budget, len(pool))) for pool in pools))
        first_races = np.searchsorted(self.of_row, np.arange(len(self.weights)))
        most = 0.0
        while batch := [list(chain(*choice)) for choice in islice(choices, _CHOICES_PER_BATCH)]:
            corrupted = np.zeros((len(batch), len(self.membership)))
            np.put_along_axis(corrupted, np.array(batch), 1, axis=1)
            lost = np.logical_or.reduceat(self.closes @ corrupted.T >= self.lead[:, None], first_races)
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
        """Over a 0/1 variable per member (corrupted), then one per race (lost)."""
        n_races = len(self.lead)
        within_budget = [sparse.coo_array(self.membership.T), None]
        row_lost_once = [None, sparse.coo_array((np.ones(n_races), (self.of_row, np.arange(n_races))))]
        lead_closed = [sparse.coo_array(-self.closes), sparse.diags_array(self.lead, dtype=float)]
        limits = np.repeat([self.budget, 1, 0], [self.membership.shape[1], len(self.weights), n_races])
        return LinearConstraint(
            sparse.block_array([within_budget, row_lost_once, lead_closed]).tocsc(), ub=limits
        )
