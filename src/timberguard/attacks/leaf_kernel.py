"""LeafKernel: aim at unseen rows through the leaves that they share with training rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from timberguard.attacks.base import Attack, lowest_rated
from timberguard.attacks.problem import Flips, Problem


class LeafKernel(Attack):
    """Flip the rows that most raise a smooth count of out-of-bag errors."""

    nested = False

    def __init__(self, random_state: Any = None, *, n_steps: int = 30) -> None:
        self.n_steps = n_steps
        self.random_state = random_state

    def _choose(self, problem: Problem) -> Flips:
        rng = np.random.default_rng(problem.seed)
        X, n = problem.features.astype(np.float32), len(problem.codes)
        cost = (
            problem.evaluation_on(X, problem.codes).cost
            * np.where(np.isin(problem.codes, problem.codes[problem.eligible]), 1, 0.3)[:, None]
        )
        codes, pull = problem.codes, 0.0
        for step in range(self.n_steps):
            leaves, inside, offset = [], [], 0
            for _ in range(24):
                inside.append(rng.random(n) < 0.7)
                tree = DecisionTreeClassifier(max_features="sqrt", random_state=int(rng.integers(2**31)))
                leaves.append(tree.fit(X[inside[-1]], codes[inside[-1]]).apply(X) + offset)
                offset += tree.tree_.node_count
            leaf, bag, row = np.concatenate(leaves), np.concatenate(inside), np.tile(np.arange(n), 24)
            mates = sparse.csr_array(
                (1 / np.bincount(leaf[bag])[leaf[bag]], (leaf[bag], row[bag])), (offset, n)
            )
            reads = sparse.csr_array(
                (1 / np.bincount(row[~bag])[row[~bag]], (row[~bag], leaf[~bag])), (n, offset)
            )
            soft = softmax(reads @ (mates @ np.eye(problem.n_classes)[codes]) / 0.25, axis=1)
            slope = soft * (cost - (soft * cost).sum(axis=1, keepdims=True))
            pull = 0.7 * pull + (mates.T @ (reads.T @ slope))[problem.eligible]
            own = np.take_along_axis(pull, problem.codes[problem.eligible, None], axis=1)
            count = int(np.ceil(problem.budget * min(1, (step + 1) / (0.6 * self.n_steps))))
            flips = lowest_rated(problem, own - pull[:, problem.targets], count)
            codes = problem.flipped(flips.rows, flips.targets)
            problem.progress(step + 1, self.n_steps)
        return flips
