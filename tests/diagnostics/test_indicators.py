import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC

from timberguard.defenses import band_rules
from timberguard.defenses.band_rules import BandRules
from timberguard.diagnostics.indicators import boundary, neighborhood, position
from timberguard.errors import InputError

X, y = make_blobs(120, centers=[[0, 0], [3, 3]], random_state=0)
POINTS = minmax_scale(X)


def test_boundary_is_highest_on_the_svms_boundary():
    values = LinearSVC().fit(POINTS, y).decision_function(POINTS)
    np.testing.assert_allclose(boundary(X, y), 1 - minmax_scale(abs(values)), atol=1e-6)


def test_neighborhood_equals_its_definition():
    ratios = []
    for row, distances in enumerate(cdist(POINTS, POINTS)):
        own, other = np.sort(distances[y == y[row]])[1:4].mean(), np.sort(distances[y != y[row]])[:3].mean()
        ratios.append(own / (own + other))
    np.testing.assert_allclose(neighborhood(X, y, n_neighbors=3), minmax_scale(ratios), atol=1e-9)


@pytest.mark.parametrize("indicator", [neighborhood, position])
def test_a_label_deep_in_another_class_is_the_riskiest(indicator):
    points, labels = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    labels[7] = (labels[7] + 1) % 3
    assert indicator(pd.DataFrame(points).assign(text="a"), labels.astype(str)).argmax() == 7


@pytest.mark.parametrize("indicator", [boundary, neighborhood, position])
@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 2, 3]])
@pytest.mark.parametrize("rows", [np.ones((4, 2)), np.eye(4)])
def test_degenerate_data_stays_in_range(indicator, labels, rows):
    values = indicator(rows, labels)
    assert values.shape == (4,) and ((values >= 0) & (values <= 1)).all()


def test_the_neighborhood_band_equals_a_row_by_row_reading():
    rules, expected = BandRules(X, n_neighbors=8), np.zeros(len(y), dtype=bool)
    for rows, _ in rules.groups:
        distances, labels = cdist(POINTS[rows], POINTS[rows]), y[rows]
        nearest = distances.argsort()[:, 1:8]
        means = []
        for same in (True, False):
            seen = [distances[i, near[(labels[near] == labels[i]) == same]] for i, near in enumerate(nearest)]
            largest = [max([0, *(d for i in np.flatnonzero(labels == c) for d in seen[i])]) for c in (0, 1)]
            means.append(
                [each.mean() if len(each) else largest[c] for each, c in zip(seen, labels, strict=True)]
            )
        u, t = minmax_scale(means, axis=1)
        v = minmax_scale(1 / np.where(t > 0, t, min([1, *t[t > 0]])))
        expected[rows] = (u <= 0.32) & (v <= 0.11) | (u >= 0.047) & (u <= 0.17) & (v <= 0.32)
    assert 0 < expected.sum() < len(y)
    np.testing.assert_array_equal(rules.flags(y)["neighborhood"], expected)


def test_band_rules_refuse_what_they_cannot_do(monkeypatch):
    with pytest.raises(InputError, match="two classes"):
        BandRules(X).flags(np.arange(len(y)) % 3)
    monkeypatch.setattr(band_rules, "MOST_ROWS", 100)
    with pytest.raises(InputError, match="at most 100 rows"):
        BandRules(X)
