"""The Boundary attack of Bena et al. (2025)."""

import numpy as np

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem
from timberguard.geometry.neighbours import svm_scores


class Boundary(RankingAttack):
    """Flip the rows whose own class a linear SVM favours least: those it gets wrong, then the nearest."""

    def _rate(self, problem: Problem) -> np.ndarray:
        scores = svm_scores(problem.scaled, problem.codes)[problem.eligible]
        own = np.take_along_axis(scores, problem.codes[problem.eligible, None], axis=1)
        return own - scores[:, problem.targets]
