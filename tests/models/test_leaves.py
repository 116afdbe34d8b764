import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.models import leaves as module
from timberguard.models.leaves import read_leaves
from timberguard.trees.forest import ForestClassifier

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(240, 3)), columns=["a", "b", "c"])
Y = (X["a"] > 0).to_numpy() + 1 * (X["b"] + RNG.normal(size=240) > 1).to_numpy()
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


def library(name):
    return pytest.importorskip(name)


# Each model, and the number of trees that it holds on three classes.
MODELS = {
    "tree": (lambda: TREE, 1),
    "forest": (lambda: ensemble.RandomForestClassifier(3, max_depth=2), 3),
    "boosting": (lambda: ensemble.GradientBoostingClassifier(n_estimators=2, max_depth=1), 6),
    "histograms": (lambda: ensemble.HistGradientBoostingClassifier(max_iter=2, max_depth=2), 6),
    "ada": (lambda: ensemble.AdaBoostClassifier(n_estimators=3), 3),
    "bagging": (lambda: ensemble.BaggingClassifier(TREE, 3, max_features=2), 3),
    "xgboost": (lambda: library("xgboost").XGBClassifier(n_estimators=2, max_depth=2, n_jobs=1), 6),
    "lightgbm": (lambda: library("lightgbm").LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1), 6),
    "catboost": (
        lambda: library("catboost").CatBoostClassifier(3, depth=2, verbose=0, allow_writing_files=False),
        3,
    ),
    "ours": (lambda: ForestClassifier(3, max_depth=2), 3),
    "pipeline": (lambda: make_pipeline(make_column_transformer(("passthrough", ["b"])), TREE), 1),
    "sampler": (
        lambda: library("imblearn.pipeline").make_pipeline(library("imblearn.over_sampling").SMOTE(), TREE),
        1,
    ),
    "search": (lambda: GridSearchCV(TREE, {"max_depth": [1, 2]}, cv=2), 1),
    "calibrated": (lambda: CalibratedClassifierCV(TREE, cv=2), 2),
    "voting": (lambda: ensemble.VotingClassifier([("x", TREE), ("y", TREE)], voting="soft"), 2),
    "sanitizer": (lambda: KNNSanitizer(TREE), 1),
    "members": (lambda: HashBagging(TREE, 3), 3),
}


@pytest.mark.parametrize("name", MODELS)
def test_rows_in_the_same_leaves_get_the_same_prediction(name):
    make, n_trees = MODELS[name]
    model = make().fit(X, Y)
    leaves = read_leaves(model, X)
    assert leaves.shape == (n_trees, len(X))
    cells = pd.DataFrame(model.predict_proba(X)).groupby(list(leaves))
    assert 1 < cells.ngroups < len(X) / 2
    np.testing.assert_allclose(cells.max(), cells.min(), atol=1e-6)


def test_histogram_trees_are_read_with_categories_and_gaps_and_are_left_unchanged():
    frame = X.assign(a=X["a"].where(X["c"] < 1), c=pd.Categorical(np.where(Y == 1, "u", "v")))
    model = ensemble.HistGradientBoostingClassifier(max_iter=2, max_depth=2).fit(frame, Y)
    before = model.predict_proba(frame)
    cells = pd.DataFrame(before).groupby(list(read_leaves(model, frame)))
    np.testing.assert_allclose(cells.max(), cells.min())
    np.testing.assert_array_equal(model.predict_proba(frame), before)


def test_large_tables_and_many_trees_are_read_in_parts(monkeypatch):
    forest = ensemble.RandomForestClassifier(6, random_state=0).fit(X, Y)
    monkeypatch.setattr(module, "_ROWS_AT_ONCE", 70)
    monkeypatch.setattr(module, "MOST_TREES", 4)
    lines = read_leaves(FrozenEstimator(forest), X).tolist()
    assert len(lines) == 4 and all(line in forest.apply(X).T.tolist() for line in lines)


def test_a_model_without_trees_has_no_leaves():
    assert read_leaves(make_pipeline(LogisticRegression()).fit(X, Y), X) is None
