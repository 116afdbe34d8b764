"""Random flips: the yardstick for every other attack."""

from typing import Any

import numpy as np

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem


class Random(RankingAttack):
    """Flip eligible rows drawn uniformly, each to a class drawn uniformly from those allowed."""

    def __init__(self, random_state: Any = None) -> None:
        super().__init__(random_state)

    def _rate(self, problem: Problem) -> np.ndarray:
        return np.random.default_rng(problem.seed).random((len(problem.eligible), len(problem.targets)))
