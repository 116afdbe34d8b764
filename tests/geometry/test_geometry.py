import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from timberguard.geometry import neighbours as geometry
from timberguard.geometry.neighbours import class_centres, nearest_neighbours, svm_scores


def distances_to_others(points):
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return distances


@pytest.mark.parametrize(("rows", "columns", "k"), [(60, 2, 3), (60, 20, 7), (4, 2, 9), (1, 2, 3)])
def test_neighbours_equal_brute_force_despite_duplicates(rows, columns, k):
    points = np.random.default_rng(0).integers(2, size=(rows, columns)).astype(float)
    found, distances = nearest_neighbours(points, k), distances_to_others(points)
    expected = np.sort(distances)[:, : min(k, rows - 1)]
    np.testing.assert_allclose(found.distances, expected, atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(distances, found.rows, axis=1), expected, atol=1e-6)


@pytest.mark.parametrize("k", [5, 900])
def test_the_search_by_cells_finds_nearly_all_neighbours(monkeypatch, k):
    monkeypatch.setattr(geometry, "EXACT_ROWS", 100)
    monkeypatch.setattr(geometry, "_ROWS_PER_CELL", 50)
    points = make_blobs(1000, 6, centers=5, random_state=0)[0]
    found, distances = nearest_neighbours(points, k), distances_to_others(points)
    np.testing.assert_allclose(np.take_along_axis(distances, found.rows, axis=1), found.distances, atol=1e-6)
    assert np.isclose(found.distances, np.sort(distances)[:, :k]).mean() > 0.97


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scores_and_centres_follow_the_classes(n_classes):
    truth = 10 * np.eye(4)[:n_classes]
    points, codes = make_blobs(200, centers=truth, random_state=0)
    np.testing.assert_array_equal(svm_scores(points, codes).argmax(axis=1), codes)
    np.testing.assert_allclose(class_centres(points, codes, seed=0), truth, atol=0.6)
