import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.fitting import check_model, fit_model, resolve_seed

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
