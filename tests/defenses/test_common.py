"""What every defense must do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from timberguard.data import Dataset
from timberguard.defenses import CertifiedForest, HashBagging, KNNSanitizer, LabelRepair, RiskEnsemble
from timberguard.encoding import memory
from timberguard.errors import InputError
from timberguard.models.fitting import fit_model
from timberguard.models.parts import final_step

TREE = DecisionTreeClassifier(random_state=0)
WRAPPERS = [
    KNNSanitizer(TREE),
    HashBagging(TREE, n_estimators=3),
    RiskEnsemble(TREE, n_estimators=3, random_state=0),
    LabelRepair(TREE, random_state=0),
]
DEFENSES = [*WRAPPERS, CertifiedForest(random_state=0)]


def each_of(defenses):
    return pytest.mark.parametrize("template", defenses, ids=lambda defense: type(defense).__name__)


@pytest.fixture
def frame():
    points, blob = make_blobs(180, centers=[[0, 0], [6, 6]], random_state=0)
    X = pd.DataFrame(points, columns=["a", "b"], index=[f"id{row}" for row in range(180)])
    X["kind"] = np.where(blob, "offer", "note")
    X["size"] = pd.Categorical(np.where(blob, "large", "small"))
    X.iloc[::9, 0] = X.iloc[::11, 2] = np.nan
    return X, pd.Series(np.where(blob, "spam", "ham"), index=X.index)


def weights_are_not_copies(defense):
    reason = "Round-robin deals the copies of a row to different members, and a weighted row to one."
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if isinstance(defense, RiskEnsemble) else {}


@parametrize_with_checks(DEFENSES, expected_failed_checks=weights_are_not_copies)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_of(DEFENSES)
def test_frames_with_text_and_gaps_are_learned_and_left_unchanged(template, frame):
    X, y = frame
    before, random_state = (X.copy(), y.copy()), np.random.get_state()[1].copy()  # noqa: NPY002
    defense = pickle.loads(pickle.dumps(clone(template).fit(X, y)))
    assert defense.score(X, y) > 0.95
    assert defense.predict(X.head(1).assign(kind="unseen", b=np.nan))[0] in ("ham", "spam")
    assert X.equals(before[0]) and y.equals(before[1])
    np.testing.assert_array_equal(np.random.get_state()[1], random_state)  # noqa: NPY002


@each_of(WRAPPERS)
def test_wraps_a_pipeline_that_needs_the_raw_frame(template, frame):
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["size"]))
    model = make_pipeline(columns, XGBClassifier(n_estimators=3, n_jobs=1))
    assert clone(template).set_params(estimator=model).fit(*frame).score(*frame) == 1


@each_of(DEFENSES)
def test_in_a_pipeline_in_a_grid_search(template):
    X, y = make_blobs(120, centers=[[0, 0], [6, 6]], random_state=0)
    pipeline = make_pipeline(StandardScaler(), clone(template))
    tuned = "estimator__max_depth" if hasattr(template, "estimator") else "random_state"
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__{tuned}": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.9


@each_of(DEFENSES)
@pytest.mark.parametrize("favoured", [0, 1])
def test_weights_decide_where_the_features_cannot(template, favoured):
    X, y = np.random.default_rng(0).normal(size=(400, 1)), np.arange(400) % 2
    defense = clone(template)
    if hasattr(defense, "estimator"):
        defense.set_params(estimator=LogisticRegression())
    defense.fit(X, y, sample_weight=np.where(y == favoured, 1000, 1))
    assert (defense.predict(X) == favoured).mean() > 0.95


@each_of(DEFENSES)
@pytest.mark.parametrize("classes", [[-1, 5], [False, True], [0.5, 1.5]])
def test_any_labels(template, classes):
    X, blob = make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)
    y = np.array(classes)[blob]
    np.testing.assert_array_equal(clone(template).fit(X, y).predict(X), y, strict=True)


@each_of(DEFENSES)
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(80.0)[:, None], ["a"] * 40 + ["rare"] + ["b"] * 39),
        (np.ones((30, 2)), ["a"] * 28 + ["b"] * 2),
        (np.eye(2), ["a", "b"]),
        (np.eye(4), ["a"] * 4),
    ],
    ids=["a class of one row", "all duplicates", "two rows", "one class"],
)
def test_degenerate_data_keeps_every_class(template, X, y):
    defense = clone(template).fit(X, y)
    assert defense.classes_.tolist() == sorted(set(y))
    assert defense.predict_proba(X).shape == (len(y), len(set(y)))
    np.testing.assert_allclose(defense.predict_proba(X).sum(axis=1), 1)


@each_of([KNNSanitizer(TREE), RiskEnsemble(TREE, random_state=0), LabelRepair(TREE, random_state=0)])
def test_a_rare_class_is_still_predicted(template):
    X, y = make_blobs([150, 150, 3], centers=[[0, 0], [6, 0], [20, 20]], random_state=0)
    assert clone(template).fit(X, y).predict([[20, 20]]).tolist() == [2]


@each_of(DEFENSES)
@pytest.mark.parametrize(
    ("y", "weights", "cause"),
    [([0, 1], None, "2 labels"), ([0, None, 1], None, "row 1"), ([0, 1, 1], [1, -1, 1], "none negative")],
)
def test_bad_input(template, y, weights, cause):
    with pytest.raises(InputError, match=cause):
        clone(template).fit(np.eye(3), y, sample_weight=weights)


@each_of(WRAPPERS)
def test_a_model_without_a_seed_gets_the_defenses(template):
    X, y = make_blobs(120, 6, centers=2, cluster_std=8, random_state=0)
    defense = clone(template).set_params(estimator=ExtraTreeClassifier())
    first, second = (clone(defense).fit(X, y).predict_proba(-X) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("dtype", ["str", "category", object])
@pytest.mark.parametrize("usual", [None, "12"], ids=["gaps", "digits"])
@pytest.mark.parametrize(
    "model",
    [
        TREE,
        HistGradientBoostingClassifier(max_iter=2),
        LGBMClassifier(n_estimators=2, verbose=-1),
        XGBClassifier(n_estimators=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_members_read_text_that_their_own_part_lacked(model, usual, dtype):
    X = pd.DataFrame({"size": np.arange(200.0), "note": pd.Series([usual] * 199 + ["urgent"], dtype=dtype)})
    y = X["size"] >= 100
    assert HashBagging(model, n_estimators=2).fit(X, y).score(X, y) > 0.9


@each_of([KNNSanitizer(TREE), RiskEnsemble(TREE, n_estimators=3, random_state=0)])
def test_wide_sparse_rows_are_never_made_dense(template, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 0)
    y = np.arange(300) % 2
    words = np.random.default_rng(0).integers(30, size=(300, 8)) + 30_000 * y[:, None]
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(301) * 8), shape=(300, 40_000))
    assert clone(template).fit(X, y).score(X, y) > 0.95


class Recorder(DecisionTreeClassifier):
    def fit(self, X, y, per_row=None, note=None):
        self.given_ = X[:, 0], per_row, note
        return super().fit(X, y)


@each_of(WRAPPERS)
def test_fit_arguments_reach_the_users_own_estimator_and_follow_the_rows(template):
    X, y = make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)
    defense = clone(template).set_params(estimator=Recorder()).fit(X, y, per_row=X[:, 0], note="kept")
    for fitted in defense.estimators_ if hasattr(defense, "estimators_") else [defense.estimator_]:
        rows, per_row, note = fitted.given_
        assert np.array_equal(rows, per_row) and note == "kept"


def test_roles_reach_a_defense_at_the_end_of_a_pipeline():
    class Watcher(KNNSanitizer):
        def _fit(self, data, *, extra=None):
            self.seen_ = data.reporters.tolist(), data.times.tolist(), extra, dict(data.fit_params)
            super()._fit(data)

    data = Dataset.of(np.eye(3), [0, 1, 1], reporters=list("abc"), times=[3, 2, 1], fit_params={"extra": 7})
    for model in (Watcher(), make_pipeline(StandardScaler(), Watcher())):
        assert final_step(fit_model(model, data).estimator).seen_ == (["a", "b", "c"], [3, 2, 1], 7, {})
