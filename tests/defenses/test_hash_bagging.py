import numpy as np
import pytest
from sklearn.datasets import make_classification

from timberguard import InputError
from timberguard.defenses import HashBagging

X, y = make_classification(400, 6, random_state=0)


@pytest.mark.parametrize(
    ("members", "share", "per_function"), [(7, None, [7]), (12, 0.2, [5, 5, 2]), (5, 0.025, [5])]
)
def test_each_function_gives_disjoint_parts(members, share, per_function):
    model = HashBagging(None, members, share).fit(X, y)
    assert np.bincount(model.hash_functions_).tolist() == per_function
    for function, size in enumerate(per_function):
        rows = np.concatenate(
            [model.parts_[each] for each in np.flatnonzero(model.hash_functions_ == function)]
        )
        assert len(rows) == len(set(rows))
        assert len(rows) == pytest.approx(len(y) * size * (share or 1 / members), abs=25)


def test_parts_ignore_labels_seed_and_row_order():
    order = np.random.default_rng(0).permutation(len(y))
    first, second = HashBagging().fit(X, y), HashBagging(random_state=5).fit(X[order], y)
    assert [set(rows) for rows in first.parts_] == [set(order[rows]) for rows in second.parts_]


def test_a_tiny_table_still_has_voters():
    model = HashBagging(None, 2, 0.001).fit(X[:2], ["a", "b"])
    assert model.predict_proba(X[:1]).tolist() == [[0.5, 0.5]]
    assert model.predict(X[:1]).tolist() == ["a"]


@pytest.mark.parametrize("setting", [{"n_estimators": 0}, {"max_samples": 0}, {"max_samples": 20}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        HashBagging(**setting).fit(X, y)
