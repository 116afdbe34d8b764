import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests import naive
from tests.problems import random_problem
from timberguard import ForestClassifier, InputError, TreeClassifier


@parametrize_with_checks([TreeClassifier(), ForestClassifier(5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(150))
def test_fit_agrees_with_a_plain_python_learner(seed):
    model, X, y, X_val, _ = random_problem(seed)
    expected = naive.predict_proba(model.get_params(), X, y, X_val)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X_val), expected, atol=1e-8)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_tree_without_ties_is_scikit_learns(criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    y = (X[:, 0] + X[:, 1] ** 2 + random.normal(size=6000)).round().clip(0, 2)
    X[random.random(X.shape) < 0.1] = np.nan
    options = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 0.02}
    ours, theirs = (
        kind(**options).fit(X[:5000], y[:5000]) for kind in (TreeClassifier, DecisionTreeClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X[:5000]), theirs.predict_proba(X[:5000]), atol=1e-8)


def test_threads_pickling_and_a_recorded_seed_repeat_the_fit():
    X, y = load_breast_cancer(return_X_y=True)
    first = ForestClassifier(8).fit(X, y)
    again = pickle.loads(pickle.dumps(ForestClassifier(8, random_state=first.seed_, n_jobs=2).fit(X, y)))
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))


def test_frames_with_text_are_matched_by_column_name():
    X = pd.DataFrame({"colour": ["red", "blue", None, "red"] * 5, "size": [1.0, 2.0, 3.0, np.nan] * 5})
    y = ["spam", "ham", "eggs", "ham"] * 5
    assert TreeClassifier().fit(X, y).predict(X[["size", "colour"]]).tolist() == y


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "mse"},
        {"n_estimators": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.5},
        {"max_features": "all"},
        {"max_samples": 0.5, "bootstrap": False},
        {"voting": "loud"},
    ],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ForestClassifier(**options).fit([[0], [1]], [0, 1])
