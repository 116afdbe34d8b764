"""The Timber paper's validation rows: a stratified fifth."""

import numpy as np


def holdout(y: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the rows to keep and of those to hold out, each in rising order."""
    rng, is_held = np.random.default_rng(seed), np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        members = rng.permutation(np.flatnonzero(y == label))
        # The first row is never offered, so that the class survives.
        is_held[members[1 : 1 + max(1, round(0.2 * len(members)))]] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
