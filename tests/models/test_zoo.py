"""Our refit against the fit that the model's owner would write."""

import warnings
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from scipy import sparse
from sklearn import config_context, ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from timberguard.data import Dataset
from timberguard.defenses import KNNSanitizer
from timberguard.encoding import take_rows
from timberguard.models.fitting import check_model, fit_model

RNG = np.random.default_rng(0)
X, Y = make_classification(400, 6, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)
WORDS = np.array(["ham", "spam"])[Y]
FRAME = pd.DataFrame(X).add_prefix("f")
CITY = np.where(RNG.random(400) < 0.3 + 0.4 * Y, "Lima", RNG.choice(["Oslo", "Rome"], 400))
MIXED = FRAME.assign(city=CITY)
TEXTS = [f"{city} level{row[0]:.0f}" for city, row in zip(CITY, X, strict=True)]
TRAIN, STOP, TEST = np.arange(240), np.arange(240, 320), np.arange(320, 400)
WEIGHTS, GROUPS = RNG.integers(1, 5, 240).astype(float), RNG.integers(0, 12, 240)
LGBM = {"n_estimators": 40, "learning_rate": 0.5, "verbose": -1, "n_jobs": 1}
XGB = {"n_estimators": 40, "learning_rate": 0.8, "n_jobs": 1}
CAT = {"iterations": 15, "depth": 3, "learning_rate": 1, "thread_count": 1, "silent": True}
DEPTHS = {"max_depth": [1, 2, 4]}


def tree(**settings):
    return DecisionTreeClassifier(**{"max_depth": 4, "max_features": 2, "random_state": 0} | settings)


def cat(**settings):
    return CatBoostClassifier(**CAT, allow_writing_files=False, **settings)


@dataclass
class SetUp:
    model: Any
    X: Any = field(default_factory=lambda: X)
    y: Any = field(default_factory=lambda: Y)
    ours: dict = field(default_factory=dict)
    """What we are told, for `Dataset.of`."""
    theirs: Any = None
    """The owner's fit arguments, or a function that does the whole fit."""
    routes: bool = False


def stopping(model, X, y, X_stop, y_stop):
    model.fit(X, y, eval_set=[(X_stop, y_stop)])


def stopping_by_callback(model, X, y, X_stop, y_stop):
    model.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[lightgbm.early_stopping(3)], eval_metric="auc")


def stopping_behind_steps(model, X, y, X_stop, y_stop):
    X = model[0].fit_transform(X)
    if len(model) == 3:
        X, y = model[1].fit_resample(X, y)
    stopping(model[-1], X, y, model[0].transform(X_stop), y_stop)


def routed(build):
    with config_context(enable_metadata_routing=True):
        return build()


WEIGHED = {"sample_weight": WEIGHTS}
COLUMNS = make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler())
ZOO = {
    "forest with weights": SetUp(
        ensemble.RandomForestClassifier(5, class_weight={"spam": 3}, random_state=0),
        FRAME,
        WORDS,
        WEIGHED,
        WEIGHED,
    ),
    "whole numbers as categories": SetUp(
        ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0),
        pd.DataFrame({"hour": pd.Categorical((X[:, 0] * 4 + 12).astype(int))}),
    ),
    "histograms that stop themselves": SetUp(
        ensemble.HistGradientBoostingClassifier(max_iter=8, early_stopping=True, random_state=0),
        MIXED.astype({"city": "category"}),
    ),
    "xgboost stopping": SetUp(xgboost.XGBClassifier(**XGB, early_stopping_rounds=3), theirs=stopping),
    "xgboost stopping by callback": SetUp(
        xgboost.XGBClassifier(**XGB, callbacks=[xgboost.callback.EarlyStopping(rounds=3)]), theirs=stopping
    ),
    "xgboost on a sparse matrix": SetUp(xgboost.XGBClassifier(**XGB), sparse.csr_matrix(X * (X > 0))),
    "lightgbm stopping": SetUp(
        lightgbm.LGBMClassifier(**LGBM, early_stopping_round=3), y=WORDS, theirs=stopping
    ),
    "lightgbm stopping by callback": SetUp(
        lightgbm.LGBMClassifier(**LGBM),
        ours={"fit_params": {"callbacks": [lightgbm.early_stopping(3)], "eval_metric": "auc"}},
        theirs=stopping_by_callback,
    ),
    "lightgbm with a start per row": SetUp(
        lightgbm.LGBMClassifier(**LGBM),
        ours={"fit_params": {"init_score": WEIGHTS - 2}},
        theirs={"init_score": WEIGHTS - 2},
    ),
    "stopping in a pipeline": SetUp(
        make_pipeline(
            COLUMNS, lightgbm.LGBMClassifier(**LGBM, early_stopping_round=3, class_weight="balanced")
        ),
        MIXED,
        theirs=stopping_behind_steps,
    ),
    "stopping after a sampler": SetUp(
        sampling_pipeline(
            StandardScaler(), SMOTE(random_state=0), xgboost.XGBClassifier(**XGB, early_stopping_rounds=3)
        ),
        theirs=stopping_behind_steps,
    ),
    "stopping in a search": SetUp(
        model_selection.GridSearchCV(xgboost.XGBClassifier(**XGB, early_stopping_rounds=3), DEPTHS, cv=2),
        theirs=stopping,
    ),
    "catboost finding its categories": SetUp(cat(), MIXED, WORDS, theirs={"cat_features": ["city"]}),
    "catboost stopping": SetUp(
        cat(cat_features=["city"], class_weights={"ham": 1, "spam": 2}, early_stopping_rounds=2),
        MIXED,
        WORDS,
        theirs=stopping,
    ),
    "catboost in a pipeline": SetUp(make_pipeline(COLUMNS, cat(class_weights=[1, 3])), MIXED),
    "sampler": SetUp(sampling_pipeline(SMOTE(random_state=0), tree()), y=WORDS),
    "balanced forest": SetUp(BalancedRandomForestClassifier(5, random_state=0)),
    "fixed threshold": SetUp(model_selection.FixedThresholdClassifier(tree(), threshold=0.2), y=WORDS),
    "threshold tuner with routed weights": SetUp(
        routed(
            lambda: model_selection.TunedThresholdClassifierCV(
                tree().set_fit_request(sample_weight=True),
                scoring=make_scorer(f1_score).set_score_request(sample_weight=False),
                cv=2,
                thresholds=10,
            )
        ),
        ours=WEIGHED,
        theirs=WEIGHED,
        routes=True,
    ),
    "weights routed to the scaler alone": SetUp(
        routed(
            lambda: make_pipeline(
                StandardScaler().set_fit_request(sample_weight=True),
                LogisticRegression(C=0.01).set_fit_request(sample_weight=False),
            )
        ),
        ours=WEIGHED,
        theirs=WEIGHED,
        routes=True,
    ),
    "calibrator": SetUp(CalibratedClassifierCV(tree(), cv=2), y=WORDS, ours=WEIGHED, theirs=WEIGHED),
    "calibrator by group": SetUp(
        CalibratedClassifierCV(tree(), cv=model_selection.GroupKFold(2)),
        ours={"groups": GROUPS},
        theirs={"groups": GROUPS},
        routes=True,
    ),
    "search by group": SetUp(
        model_selection.GridSearchCV(
            make_pipeline(StandardScaler(), tree()),
            {"decisiontreeclassifier__max_depth": [1, 2, 4]},
            cv=model_selection.GroupKFold(3),
        ),
        ours={"groups": GROUPS, **WEIGHED},
        theirs={"groups": GROUPS, "decisiontreeclassifier__sample_weight": WEIGHTS},
    ),
    "random search": SetUp(
        model_selection.RandomizedSearchCV(tree(), DEPTHS, n_iter=2, cv=2, random_state=0)
    ),
    "voting": SetUp(
        ensemble.VotingClassifier(
            [("tree", tree(class_weight={0: 1, 1: 4})), ("boosted", xgboost.XGBClassifier(**XGB))],
            voting="soft",
        ),
        y=Y + 1,
    ),
    "bagging": SetUp(ensemble.BaggingClassifier(tree(class_weight={0: 1, 1: 3}), 5, random_state=0), y=Y + 1),
    "stacking": SetUp(ensemble.StackingClassifier([("a", tree()), ("b", tree(max_depth=2))], cv=2), y=WORDS),
    "texts in a series": SetUp(make_pipeline(TfidfVectorizer(), tree(max_features=None)), pd.Series(TEXTS)),
    "texts in a list": SetUp(make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)), TEXTS, WORDS),
    "polars expressions": SetUp(
        make_pipeline(
            FunctionTransformer(lambda rows: rows.select(pl.col("f0", "f1") * pl.col("f2"))), tree()
        ),
        pl.from_pandas(MIXED),
    ),
}


def the_owners_fit(set_up):
    model = deepcopy(set_up.model)
    rows = take_rows(set_up.X, TRAIN), set_up.y[TRAIN]
    with config_context(enable_metadata_routing=set_up.routes), warnings.catch_warnings(action="ignore"):
        if callable(set_up.theirs):
            set_up.theirs(model, *rows, take_rows(set_up.X, STOP), set_up.y[STOP])
        else:
            model.fit(*rows, **set_up.theirs or {})
    return model


def data_of(set_up):
    data = Dataset.of(take_rows(set_up.X, TRAIN), set_up.y[TRAIN], **set_up.ours)
    return data, data.alike("validation", (take_rows(set_up.X, STOP), set_up.y[STOP]))


@pytest.mark.parametrize("name", ZOO)
def test_our_refit_equals_the_owners(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_up = ZOO[name]
    (data, validation), rows = data_of(set_up), take_rows(set_up.X, TEST)
    before = repr(set_up.model)
    check_model(set_up.model, data)
    ours, theirs = fit_model(set_up.model, data, validation=validation), the_owners_fit(set_up)

    np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows))
    if hasattr(theirs, "predict_proba"):
        np.testing.assert_array_equal(ours.scores(rows), theirs.predict_proba(rows))
    else:
        np.testing.assert_array_equal(ours.scores(rows)[:, 1], theirs.decision_function(rows))
    assert type(ours.estimator) is type(theirs)
    assert repr(set_up.model) == before and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ZOO)
def test_a_defense_that_changes_nothing_equals_the_plain_refit(name):
    set_up = ZOO[name]
    (data, validation), rows = data_of(set_up), take_rows(set_up.X, TEST)
    idle = KNNSanitizer(set_up.model, n_neighbors=len(data), threshold=1.0)
    plain, defended = (
        fit_model(each, replace(data), seed=3, validation=validation) for each in (set_up.model, idle)
    )
    np.testing.assert_array_equal(defended.probabilities(rows), plain.probabilities(rows))
    assert type(defended.estimator.estimator_) is type(set_up.model)
