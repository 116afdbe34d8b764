from collections import Counter

import numpy as np
import pandas as pd
import pytest

from timberguard.defenses import KNNSanitizer
from timberguard.errors import InputError


def sanitize_slowly(X, y, n_neighbors, threshold, n_rounds):
    points = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    for _ in range(n_rounds):
        before, y = y, y.copy()
        for row, point in enumerate(points):
            nearest = np.linalg.norm(points - point, axis=1).argsort()[1 : n_neighbors + 1]
            label, count = Counter(before[nearest]).most_common(1)[0]
            if count / n_neighbors >= threshold:
                y[row] = label
    return y


@pytest.mark.parametrize("setting", [(4, 0.75, 1), (8, 0.6, 3), (12, 0.9, 5), (15, 0.6, 2)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_equals_the_definition(setting, n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.random((150, 2)) * [1, 100]
    y = np.where(rng.random(150) < 0.15, rng.integers(n_classes, size=150), (X[:, 0] * n_classes).astype(int))
    expected = sanitize_slowly(X, y, *setting)
    assert (expected != y).any()
    np.testing.assert_array_equal(KNNSanitizer(None, *setting).fit(X, y).labels_, expected)


def test_shows_its_changes_under_the_users_index():
    X = pd.DataFrame({"x": [*range(10), *range(100, 110)]}, index=range(500, 520))
    y = pd.Series(["ham"] * 10 + ["spam"] * 4 + ["ham"] + ["spam"] * 5, index=X.index)
    defense = KNNSanitizer().fit(X, y)
    assert defense.changes_.to_dict("index") == {514: {"row": 14, "label": "ham", "new_label": "spam"}}
    assert defense.predict(X.loc[[514]]).tolist() == ["spam"]


def test_rows_without_weight_have_no_say():
    X, y = np.array([0, 1, 2, 3, 50, 51, 52, 50.1, 50.2])[:, None], [0, 0, 0, 0, 1, 1, 1, 0, 0]
    assert KNNSanitizer(n_neighbors=2).fit(X, y).caught_[4]
    assert not KNNSanitizer(n_neighbors=2).fit(X, y, sample_weight=[1] * 7 + [0, 0]).caught_.any()


@pytest.mark.parametrize("setting", [{"n_neighbors": 0}, {"threshold": 75}, {"n_rounds": 1.5}])
def test_bad_settings(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        KNNSanitizer(**setting).fit(np.eye(2), [0, 1])
