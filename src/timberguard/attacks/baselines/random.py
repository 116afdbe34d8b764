"""Random flips: the yardstick for every other attack."""

from dataclasses import replace

import numpy as np

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem
from timberguard.threat import Flips


class Random(RankingAttack):
    """Flip eligible rows drawn uniformly, each to a class drawn uniformly from those allowed.

    Added rows are copies of such rows. Each is copied once before any is copied twice.
    """

    can_add = True

    def _choose(self, problem: Problem) -> Flips:
        flips = super()._choose(problem)
        return replace(flips.take(np.arange(problem.budget) % len(flips)), added=problem.threat.adds)

    def _rate(self, problem: Problem) -> np.ndarray:
        return np.random.default_rng(problem.seed).random((len(problem.eligible), len(problem.targets)))
