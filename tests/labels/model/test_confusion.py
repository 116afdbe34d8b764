import numpy as np
import pytest

from timberguard.labels.model.confusion import Confusions


def slow_likelihoods(codes, who, truth, crowd):
    """The equation of docs/label-model.md, with a full matrix for each reporter."""
    lines = np.empty_like(truth)
    for reporter in np.unique(who):
        own = who == reporter
        counts = truth[own].T @ np.eye(len(crowd))[codes[own]]
        usual = counts.sum(axis=1) @ crowd.diagonal() / own.sum()
        rate = (counts.trace() + 5 * usual) / (own.sum() + 5)
        prior = crowd * np.where(np.eye(len(crowd)), rate / (1 - rate) / (usual / (1 - usual)), 1)
        matrix = counts + 5 * prior / prior.sum(axis=1, keepdims=True)
        lines[own] = (matrix / matrix.sum(axis=1, keepdims=True))[:, codes[own]].T
    return lines


@pytest.mark.parametrize("seed", range(5))
def test_likelihoods_match_full_matrices(seed):
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 6)
    codes, who = rng.integers(n_classes, size=80), np.arange(80) % rng.integers(1, 30)
    truth, crowd = rng.dirichlet(np.ones(n_classes), 80), rng.dirichlet(np.ones(n_classes), n_classes)
    found = Confusions(codes, who, np.ones(80)).likelihoods(truth, crowd)
    assert found == pytest.approx(slow_likelihoods(codes, who, truth, crowd))
