"""Models that were trained before, evaluation sets and Polars frames, against the owner's fit."""

import datetime
import pickle
from decimal import Decimal
from inspect import signature

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import xgboost
from catboost import CatBoostClassifier
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping, TrainingCheckPoint

from timberguard import Threat, trace
from timberguard.attacks import Random
from timberguard.data import Dataset
from timberguard.defenses.own_types import OwnTypes
from timberguard.encoding import as_rows
from timberguard.encoding.containers import in_library
from timberguard.models.fitting import fit_model
from timberguard.threat.edits import copies, stacked

X, Y = make_classification(300, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
TRAIN, STOP = slice(200), slice(200, None)
XGB = {"n_estimators": 20, "max_depth": 2, "learning_rate": 0.8, "n_jobs": 1}
LGBM = {"n_estimators": 30, "learning_rate": 0.6, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 8, "depth": 2, "thread_count": 1, "silent": True, "allow_writing_files": False}
STOPS = {"eval_set": [(X[STOP], Y[STOP])], "verbose": False}


def refit(model, y=Y, X=X):
    data = Dataset.of(X[TRAIN], y[TRAIN])
    return fit_model(model, data, validation=data.alike("validation", (X[STOP], y[STOP])))


@pytest.mark.parametrize(
    ("build", "arguments"),
    [
        (lambda: XGBClassifier(**XGB, callbacks=[EarlyStopping(rounds=2)]), STOPS),
        (lambda: XGBClassifier(**XGB, callbacks=[EarlyStopping(rounds=2, save_best=True)]), STOPS),
        (lambda: make_pipeline(StandardScaler(), XGBClassifier(**XGB)), {}),
        (lambda: lightgbm.LGBMClassifier(**LGBM, class_weight={0: 3, 1: 1}), {}),
        (lambda: CatBoostClassifier(**CAT), {}),
        (lambda: RandomForestClassifier(3, warm_start=True, random_state=0), {}),
        (lambda: HistGradientBoostingClassifier(max_iter=3, warm_start=True), {}),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_trained_model_is_refitted_like_a_new_one(build, arguments, n_classes):
    trained, y = build().fit(X, Y, **arguments), Y % n_classes
    before, arguments = trained.predict_proba(X), arguments and STOPS | {"eval_set": [(X[STOP], y[STOP])]}
    expected = build().fit(X[TRAIN], y[TRAIN], **arguments).predict_proba(X)
    for model in (trained, pickle.loads(pickle.dumps(trained))):
        assert_array_equal(refit(model, y).probabilities(X), expected)
    assert_array_equal(trained.predict_proba(X), before)


def test_a_refit_leaves_the_users_checkpoints_alone(tmp_path):
    refit(XGBClassifier(**XGB, callbacks=[TrainingCheckPoint(tmp_path, interval=1)]))
    assert not list(tmp_path.iterdir())


def test_a_grid_may_set_the_early_stopping():
    used = EarlyStopping(rounds=2)
    XGBClassifier(**XGB, callbacks=[used]).fit(X, Y, **STOPS)
    expected = XGBClassifier(**XGB, early_stopping_rounds=2).fit(X[TRAIN], Y[TRAIN], **STOPS)
    for grid in ({"early_stopping_rounds": [2]}, [{"callbacks": [[used]]}]):
        search = GridSearchCV(XGBClassifier(**XGB), grid, cv=2)
        assert_array_equal(refit(search).probabilities(X), expected.predict_proba(X))
    assert used.stopping_history
    steps = make_pipeline(StandardScaler(), lightgbm.LGBMClassifier(**LGBM))
    search = GridSearchCV(steps, {"lgbmclassifier__early_stopping_round": [2]}, cv=2)
    assert 0 < refit(search).estimator.best_estimator_[-1].model_.estimator.best_iteration_ < 30


@pytest.mark.filterwarnings("error:.*eval_set")
@pytest.mark.parametrize("classes", [["a", "b", "c"], [1, 2, 3]])
def test_lightgbms_evaluation_set_may_be_given_in_any_of_its_ways(classes):
    y, frame = (
        np.array(classes)[Y],
        pd.DataFrame(X).add_prefix("f").assign(side=np.where(X[:, 0] > 0, "l", "r")),
    )
    rows, model = frame.astype({"side": "category"}), lightgbm.LGBMClassifier(**LGBM, early_stopping_round=2)
    is_new = "eval_X" in signature(model.fit).parameters
    theirs = {"eval_X": rows[STOP], "eval_y": Y[STOP]} if is_new else {"eval_set": (rows[STOP], Y[STOP])}
    expected = model.fit(rows[TRAIN], Y[TRAIN], **theirs).predict_proba(rows)
    assert_array_equal(refit(model, y, frame).probabilities(frame), expected)
    for arguments in (
        {"eval_set": (frame[STOP], y[STOP])},
        {"eval_set": [(frame[STOP], y[STOP])]},
        {"eval_X": frame[STOP], "eval_y": y[STOP]},
        {"eval_X": (frame[STOP],), "eval_y": ((Y if is_new else y)[STOP],)},
    ):
        data = Dataset.of(frame[TRAIN], y[TRAIN], fit_params=arguments)
        for each in (model, make_pipeline(model), GridSearchCV(model, {"max_depth": [-1]}, cv=2)):
            assert_array_equal(fit_model(each, data).probabilities(frame), expected)


def test_evaluation_rows_of_a_class_that_the_training_rows_lack_are_left_out():
    model, rows = XGBClassifier(**XGB, early_stopping_rounds=2), Y != 1
    ours = fit_model(model, Dataset.of(X, Y, fit_params=STOPS).take(rows))
    held = X[STOP][rows[STOP]], Y[STOP][rows[STOP]] // 2
    model.fit(X[rows], Y[rows] // 2, eval_set=[held], verbose=False)
    assert ours.estimator.evals_result() == model.evals_result()


@pytest.mark.parametrize(
    "wrap",
    [
        OneVsRestClassifier,
        OneVsOneClassifier,
        lambda tree: OutputCodeClassifier(tree, random_state=0),
        lambda tree: CalibratedClassifierCV(OneVsRestClassifier(tree), cv=2),
    ],
)
def test_weights_reach_the_members_of_a_multiclass_wrapper(wrap):
    weights, tree = 1.0 + 9 * (Y == 1), DecisionTreeClassifier(max_depth=2, random_state=0)
    ours = fit_model(wrap(tree), Dataset.of(X, Y, sample_weight=weights))
    with config_context(enable_metadata_routing=True):
        theirs = wrap(tree.set_fit_request(sample_weight=True)).fit(X, Y, sample_weight=weights)
    assert_array_equal(ours.predict(X), theirs.predict(X))


TYPED = pl.DataFrame(
    {
        "number": [1.5, None, np.nan, 4.0],
        "single": pl.Series([np.nan, 2, None, 1], dtype=pl.Float32),
        "count": pl.Series([None, 1, 2, 3], dtype=pl.UInt8),
        "huge": [2**60 + 1, None, 5, 6],
        "flag": [True, None, False, True],
        "day": [datetime.date(2024, 1, 1), None, datetime.date(1, 1, 1), datetime.date(2024, 3, 1)],
        "moment": pl.Series([1, 2, None, 4]).cast(pl.Datetime("ns", "Europe/Oslo")),
        "hour": [datetime.time(9), None, datetime.time(10), datetime.time(11)],
        "wait": pl.Series([1, None, 3, 4]).cast(pl.Duration("ms")),
        "size": pl.Series(["small", None, "large", "small"], dtype=pl.Enum(["small", "medium", "large"])),
        "city": pl.Series(["Oslo", None, "Lima", "Oslo"], dtype=pl.Categorical),
        "note": ["a", None, "", "b"],
        "price": pl.Series([Decimal("1.10"), None, Decimal(2), Decimal(3)], dtype=pl.Decimal(8, 2)),
        "tags": [[1], None, [], [2, None]],
        "nothing": [None] * 4,
    }
)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2, 2, 0], [1]])
def test_a_polars_frame_keeps_its_types_and_its_nan_through_any_choice_of_rows_and_columns(rows):
    data = pickle.loads(pickle.dumps(Dataset.of(TYPED, [0, 1, 0, 1]).take(rows)))
    assert_frame_equal(in_library(data.X, "polars"), TYPED[rows])
    assert_frame_equal(
        in_library(data.X.drop(columns="count").iloc[:, 1:], "polars"), TYPED[rows].drop("count")[:, 1:]
    )
    table = TYPED.drop("city", "size").to_arrow()
    assert in_library(as_rows(table), "pyarrow").schema == table.schema
    assert in_library(as_rows(pa.table({"a": [np.nan, None]})), "pyarrow")["a"].null_count == 1


def test_an_enum_that_was_narrowed_to_some_rows_says_nothing_of_the_others():
    rows = as_rows(TYPED.select("size", "flag", "city")).iloc[:2]
    assert in_library(OwnTypes(rows).transform(rows), "polars").schema["size"] == pl.Enum(["small"])


def test_added_rows_keep_them_too():
    rows = as_rows(TYPED)
    longer = stacked(rows, copies(rows, np.array([0, 1]), {0: np.array([2, 1])}))
    expected = pl.concat([TYPED, TYPED[:2].with_columns(number=pl.Series([np.nan, None]))])
    assert_frame_equal(in_library(longer, "polars"), expected)
    frame, y = TYPED.drop("tags"), [0, 1, 0, 1]
    poisoning = Random().run(DecisionTreeClassifier(), frame, y, Threat(2, action="add"))
    assert_frame_equal(poisoning.apply(frame, y)[0][:4], frame)


def numbers(frame):
    return frame.select(pl.col("a").fill_nan(-5).fill_null(5), pl.col("size").to_physical()).to_numpy()


GAPS = pl.DataFrame(
    {
        "a": [[np.nan, None, value][label] for value, label in zip(X[:, 0], Y, strict=True)],
        "size": pl.Series(np.array(["small", "medium", "large"])[Y * (X[:, 1] > -1)]).cast(
            pl.Enum(["small", "medium", "large"])
        ),
    }
)


def test_a_polars_pipeline_tells_nan_from_null_in_refits_and_in_a_trace():
    model = make_pipeline(FunctionTransformer(numbers), DecisionTreeClassifier(random_state=0))
    assert_array_equal(refit(model, X=GAPS).predict(GAPS), Y)
    assert not trace(model.fit(GAPS, Y), GAPS, Y, GAPS[:2], (Y[:2] + 1) % 3).attrs["stand_in"]


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(
            XGBClassifier(**XGB, enable_categorical=True),
            marks=pytest.mark.skipif(
                xgboost.__version__.startswith("3.0."), reason="It cannot read an Enum."
            ),
        ),
        pytest.param(
            HistGradientBoostingClassifier(max_iter=3),
            marks=pytest.mark.skipif(
                sklearn.__version__[:4] in ("1.6.", "1.7."), reason="It cannot read an Enum."
            ),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_booster_learns_from_a_polars_frame_what_it_would_have(model):
    frame = GAPS.with_columns(a=X[:, 0])
    assert_allclose(
        refit(model, X=frame).probabilities(frame), model.fit(frame[TRAIN], Y[TRAIN]).predict_proba(frame)
    )
