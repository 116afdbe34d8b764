"""The Clustering attack of Bena et al. (2025)."""

import numpy as np
from scipy.spatial.distance import cdist

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem
from timberguard.geometry.neighbours import class_centres


class Clustering(RankingAttack):
    """Flip the rows that lie farthest, by Chebyshev distance, from the target class's k-means centre."""

    def _rate(self, problem: Problem) -> np.ndarray:
        centres = class_centres(problem.scaled, problem.codes, problem.seed)
        return -cdist(problem.scaled[problem.eligible], centres[problem.targets], "chebyshev")
