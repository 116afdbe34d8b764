import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.fitting import check_model, fit_model
from timberguard.models.forms import forms
from timberguard.models.seeds import resolve_seed
from timberguard.models.stopping import with_evaluation_rows

MODELS = {
    "forest": RandomForestClassifier(5, max_features=None),
    "boosting": GradientBoostingClassifier(n_estimators=5),
    "histogram": HistGradientBoostingClassifier(max_iter=5),
    "lightgbm": LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    "xgboost": XGBClassifier(n_estimators=5, n_jobs=1),
    "xgboost with categories": XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True),
    "pipeline": make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"])),
        XGBClassifier(n_estimators=5, n_jobs=1),
    ),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=150), "colour": rng.choice(["red", "green", "blue"], 150)})
    return X, X["colour"].map({"red": "spam", "green": "ham", "blue": "spam"})


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("awkward", [False, True])
def test_any_model_learns_from_text_and_answers_in_labels(name, awkward, table):
    X, y = table
    if awkward:
        X = X.assign(
            **{"sent [utc]": pd.date_range("2020-01-01", periods=len(X)), "count": pd.array([1, None] * 75)}
        )
    before = X.copy()
    fitted = fit_model(MODELS[name], Dataset.of(X, y, sample_weight=np.ones(len(y))), seed=0)
    assert fitted.predict(X).tolist() == y.tolist()
    assert fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist() == y.tolist()
    assert fitted.predict(X.head(1).assign(size=np.nan, colour="unseen"))[0] in ("ham", "spam")
    pd.testing.assert_frame_equal(X, before)


def test_boosters_get_native_categories(table):
    assert fit_model(MODELS["histogram"], Dataset.of(*table)).estimator.is_categorical_.tolist() == [
        False,
        True,
    ]
    assert fit_model(MODELS["lightgbm"], Dataset.of(*table)).estimator.booster_.pandas_categorical == [
        ["blue", "green", "red"]
    ]
    assert (
        fit_model(MODELS["xgboost with categories"], Dataset.of(*table))
        .estimator.get_booster()
        .feature_types[1]
        == "c"
    )


def test_equals_the_users_own_fit_with_nested_seed_and_weights():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(80, 4)), rng.choice(["a", "b"], 80), rng.random(80)
    model = make_pipeline(StandardScaler(), RandomForestClassifier(3, class_weight={"a": 5, "b": 1}))
    ours = fit_model(model, Dataset.of(X, y, sample_weight=weights), seed=7)
    assert not hasattr(model[-1], "classes_") and model[-1].random_state is None
    model[-1].set_params(random_state=7)
    model.fit(X, y, randomforestclassifier__sample_weight=weights)
    np.testing.assert_array_equal(ours.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("classes", [[0.5, 1.5], [-1, 7], [False, True]])
@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm"])
def test_any_labels(name, classes):
    X, y = np.repeat([[0.0], [1.0]], 40, axis=0), np.repeat(classes, 40)
    np.testing.assert_array_equal(
        fit_model(MODELS[name], Dataset.of(X, y), seed=0).predict(X), y, strict=True
    )


def test_class_weights_may_name_a_class_that_the_rows_lack(table):
    model = LGBMClassifier(n_estimators=5, verbose=-1, class_weight={"ham": 2, "spam": 1, "absent": 9})
    assert fit_model(model, Dataset.of(*table)).estimator.class_weight == {"ham": 2, "spam": 1}


def test_one_class():
    fitted = fit_model(LogisticRegression(), Dataset.of([[0.0], [1.0]], ["a", "a"]))
    assert fitted.predict([[5.0]]).tolist() == ["a"]
    assert fitted.predict_proba([[5.0]]).tolist() == [[1.0]]


def test_a_model_without_probabilities_is_certain():
    X = [[-1.0], [1.0]]
    assert fit_model(LinearSVC(), Dataset.of(X, [0, 1])).predict_proba(X).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (DecisionTreeClassifier, "Pass an instance"),
        ("forest", "not a classifier"),
        (LinearRegression(), "regressor"),
        (DecisionTreeClassifier(max_depth=-1), "max_depth"),
        (XGBClassifier(max_depth=-1), "max_depth"),
        (make_pipeline(make_column_transformer((StandardScaler(), ["absent"])), LinearSVC()), "column"),
        (KNeighborsClassifier(1000), "cannot predict"),
    ],
)
def test_check_model_names_the_cause(model, cause, table):
    with pytest.raises(InputError, match=cause):
        check_model(model, Dataset.of(*table))


def test_check_model_accepts_a_model_that_needs_many_rows():
    X, y = np.arange(400.0)[:, None], np.arange(400) % 2
    assert check_model(KNeighborsClassifier(300), Dataset.of(X, y)) is None


def test_weights_are_never_dropped_silently(table):
    with pytest.raises(InputError, match="does not take sample weights"):
        fit_model(KNeighborsClassifier(), Dataset.of(*table, sample_weight=np.ones(150)))


def test_resolve_seed():
    assert resolve_seed(np.int64(3)) == 3
    assert len({resolve_seed(None) for _ in range(3)}) > 1
    assert resolve_seed(np.random.RandomState(0)) == resolve_seed(np.random.RandomState(0))
    with pytest.raises(InputError, match="seed"):
        resolve_seed(-1)


def test_lightgbm_heeds_the_thread_limit_unless_told_otherwise(table):
    fits = [
        fit_model(make_pipeline(LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=n)), Dataset.of(*table))
        for n in (None, 1)
    ]
    assert [fit.estimator[-1].n_jobs for fit in fits] == [0, 1]


class Pretrained(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.where(X["size"] > 0, "spam", "ham")


def test_a_model_that_no_label_can_change_is_refused(table):
    X, y = table[0][["size"]], table[1]
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, y))
    for model in (
        frozen,
        Pretrained(),
        CalibratedClassifierCV(frozen),
        GridSearchCV(make_pipeline(LinearSVC()), {"linearsvc": [frozen]}),
    ):
        with pytest.raises(InputError, match="frozen"):
            check_model(model, Dataset.of(X, y))
    check_model(make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LinearSVC()), Dataset.of(X, y))


@pytest.mark.parametrize("model", [LinearSVC(), LogisticRegression(), XGBClassifier(n_estimators=3)])
def test_answers_are_laid_out_over_all_classes(model):
    X, y = np.repeat([[0.0], [5.0], [9.0]], 20, axis=0), np.repeat(["a", "b", "c"], 20)
    fitted = fit_model(model, Dataset.of(X, y).take(y != "b"))
    assert fitted.predict_codes([[0.0], [9.0]]).tolist() == [0, 2]
    assert fitted.scores([[0.0], [9.0]]).argsort().tolist() == [[1, 2, 0], [1, 0, 2]]
    assert not fitted.probabilities(X)[:, 1].any()


@pytest.mark.parametrize("name", ["xgboost with categories", "lightgbm", "histogram"])
@pytest.mark.parametrize("new", ["grey", "yellow"])
def test_a_new_category_counts_as_missing(name, new, table):
    X, y = table[0].astype({"colour": "category"}), table[1]
    fitted = fit_model(MODELS[name], Dataset.of(X, y))
    unseen, missing = (X.head(2).assign(colour=pd.Categorical([value, "red"])) for value in (new, None))
    np.testing.assert_array_equal(fitted.probabilities(unseen), fitted.probabilities(missing))


def test_catboost_takes_gaps_in_text_and_leaves_no_trace(table, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X, y = table[0].replace("green", None), table[1] == "spam"
    assert fit_model(CatBoostClassifier(iterations=10), Dataset.of(X, y)).predict(X).tolist() == y.tolist()
    assert not list(tmp_path.iterdir()) and capfd.readouterr().out == ""


def test_gaps_that_the_training_rows_lacked_are_filled_with_their_median():
    hours = pd.DataFrame({"hour": pd.Categorical([1, 2, 20, 21, 22])})
    fitted = fit_model(MODELS["boosting"], Dataset.of(hours, [0, 0, 1, 1, 1]))
    assert fitted.predict(pd.DataFrame({"hour": pd.Categorical([None, 3, 19])})).tolist() == [1, 0, 1]


STOPPING = XGBClassifier(n_estimators=30, early_stopping_rounds=2, learning_rate=1)


def test_the_evaluation_set_is_cut_by_group_and_leaves_every_class_to_train_on():
    groups, y = np.arange(200) // 4, np.r_[2, np.arange(199) % 2]
    for seed in range(10):
        kept, held = with_evaluation_rows(Dataset.of(np.eye(200), y, groups=groups), None, seed)
        assert kept.counts.all() and len(kept) + len(held) == 200 and 39 <= len(held) <= 40
        assert set(kept.groups) & set(held.groups) <= {0}


@pytest.mark.parametrize(
    "model",
    [
        STOPPING,
        CalibratedClassifierCV(STOPPING, cv=2),
        BaggingClassifier(STOPPING, 2),
        VotingClassifier([("a", STOPPING), ("b", make_pipeline(StandardScaler(), STOPPING))]),
        GridSearchCV(make_pipeline(StandardScaler(), STOPPING), {"xgbclassifier__max_depth": [1, 2]}, cv=2),
        TunedThresholdClassifierCV(STOPPING, cv=2, thresholds=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_stopping_and_weights_work_inside_any_wrapper(model):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    X[:, 0] += 6 * y
    fitted = fit_model(model, Dataset.of(X, y, sample_weight=1.0 + y), seed=0)
    assert (fitted.predict(X) == y).mean() > 0.95


def test_the_users_own_evaluation_set_is_encoded_like_the_training_rows(table):
    X, y = table
    arguments = {"eval_set": [(X[:30], y[:30])], "verbose": False}
    fitted = fit_model(STOPPING, Dataset.of(X, y, fit_params=arguments))
    best = fitted.estimator.evals_result()["validation_0"]["logloss"][fitted.estimator.best_iteration]
    assert best == pytest.approx(log_loss(y[:30], fitted.predict_proba(X[:30])), rel=1e-3)


def test_a_sparse_matrix_is_never_made_dense_for_a_model_that_takes_it():
    X = sparse.eye_array(40, 300_000_000, format="csr")
    assert next(forms(DecisionTreeClassifier(), X)).fit_transform(X) is X
    with pytest.raises(InputError, match="would need 96"):
        fit_model(HistGradientBoostingClassifier(), Dataset.of(X, np.arange(40) % 2))


def test_catboost_works_inside_a_wrapper_and_on_a_sparse_array(table):
    X, y = table
    voting = VotingClassifier(
        [("only", CatBoostClassifier(iterations=5, cat_features=["colour"]))], voting="soft"
    )
    assert fit_model(voting, Dataset.of(X, y)).predict(X).tolist() == y.tolist()
    X = sparse.csr_array(pd.get_dummies(X["colour"], dtype=float))
    assert fit_model(CatBoostClassifier(iterations=5), Dataset.of(X, y)).predict(X).tolist() == y.tolist()
    X = table[0].to_numpy()
    assert fit_model(CatBoostClassifier(iterations=5, cat_features=[1]), Dataset.of(X, y)).prepare(X) is X
