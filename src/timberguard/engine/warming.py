"""Compiling ahead of time, so that worker processes load the engine instead of each compiling it."""

import numpy as np

from timberguard.engine.flips import Evaluated, FlipEngine
from timberguard.engine.growth import find_leaves, grow
from timberguard.engine.learner import Settings, make_learners
from timberguard.engine.stores import Resources


def warm_up(n_classes: int, *, flips: bool) -> None:
    """Compile or load the kernels that fit trees on so many classes, and with `flips` those of Timber too."""
    X, labels = np.eye(2, dtype=np.float32), np.arange(2)
    settings = Settings(
        gini=True, max_depth=1, min_samples_split=2, min_samples_leaf=1, max_features=1, hard_voting=False
    )
    learners = make_learners(X, labels, n_classes, settings, n_trees=1, n_draws=None, seed=0)
    find_leaves(grow(learners[0]).tree(), X)
    if flips:
        is_other = labels[:, None] != np.arange(max(n_classes, 2))
        with FlipEngine(learners, Evaluated(X, is_other), is_other, Resources()):
            pass  # Opening an engine compiles it.
