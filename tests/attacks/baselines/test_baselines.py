"""Each baseline against its formula, written out the slow way."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from timberguard import Threat
from timberguard.attacks import Boundary, Clustering, Entropy, KMedoids, Random
from timberguard.attacks.baselines.published import medoid

y = np.arange(60) % 2
X = np.random.default_rng(0).gamma(2, size=(60, 3)) + 20 * y[:, None]
Z = minmax_scale(X)


def entropy_rating(source):
    shares = Z / Z.sum(axis=0)
    entropies = [-sum(p * np.log(p) for p in column if p > 0) / np.log(len(Z)) for column in shares.T]
    return shares @ (1 - np.array(entropies))


def medoid_rating(source):
    others = Z[y != source]
    return np.linalg.norm(Z - others[cdist(others, others).sum(axis=1).argmin()], axis=1)


def boundary_rating(source):
    return LinearSVC(dual=False).fit(Z, y).decision_function(Z) * (1 if source else -1)


def clustering_rating(source):
    # The classes lie far apart, so k-means finds their means.
    return -np.abs(Z - Z[y != source].mean(axis=0)).max(axis=1)


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.parametrize(
    ("attack", "rating"),
    [
        (Entropy, entropy_rating),
        (KMedoids, medoid_rating),
        (Boundary, boundary_rating),
        (Clustering, clustering_rating),
    ],
)
def test_flips_the_rows_that_its_formula_ranks_first(attack, rating, source):
    expected = [row for row in np.argsort(rating(source)) if y[row] == source][:8]
    assert attack().run(DecisionTreeClassifier(), X, y, Threat(8, source)).rows.tolist() == expected


def test_random_draws_differ_by_seed_and_cover_all_targets():
    labels = np.arange(60) % 3
    first, second = (Random(seed).run(DecisionTreeClassifier(), X, labels, Threat(15, 0)) for seed in (0, 1))
    assert first.rows.tolist() != second.rows.tolist()
    assert set(first.targets) == {1, 2}


@pytest.mark.parametrize("seed", range(3))
def test_the_sampled_medoid_of_a_large_class_is_the_true_one(seed):
    rng = np.random.default_rng(seed)
    points = rng.gamma(2, size=(2500, 8))
    assert (medoid(points, rng) == points[cdist(points, points).sum(axis=1).argmin()]).all()
