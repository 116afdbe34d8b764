"""The K-Medoids attack of Zhang et al. (2021)."""

import numpy as np
from scipy.spatial.distance import cdist

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem

_DISTANCES_PER_ROUND = 2**20
_FINALISTS = 32


class KMedoids(RankingAttack):
    """Flip the rows that lie nearest to the target class's medoid."""

    def _rate(self, problem: Problem) -> np.ndarray:
        rng = np.random.default_rng(problem.seed)
        medoids = [medoid(problem.scaled[problem.codes == target], rng) for target in problem.targets]
        return cdist(problem.scaled[problem.eligible], medoids)


def medoid(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The point with the least total distance to the others.

    Up to 1,024 points, all distances are summed. Among more, candidates are compared on a shared sample
    and the worse half is dropped, again and again (Baharav and Tse, 2019), in about linear time.
    """
    candidates = points
    while len(candidates) > _FINALISTS and len(candidates) * len(points) > _DISTANCES_PER_ROUND:
        sample = rng.choice(points, max(_FINALISTS, _DISTANCES_PER_ROUND // len(candidates)), replace=False)
        order = np.argsort(cdist(candidates, sample).sum(axis=1), kind="stable")
        candidates = candidates[np.sort(order[: len(order) // 2])]
    return candidates[cdist(candidates, points).sum(axis=1).argmin()]
