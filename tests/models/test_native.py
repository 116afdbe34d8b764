"""Native boosters against the same call of `train`."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.base import clone

from timberguard import Threat, damage_curve, trace
from timberguard.attacks import Random, Timber
from timberguard.cli.models import load_model
from timberguard.cli.options import ModelOptions
from timberguard.data import Dataset
from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.errors import InputError
from timberguard.models.fitting import fit_model
from timberguard.models.native import TrainedBooster

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "net size": RNG.normal(size=400),
        "age": RNG.normal(size=400),
        "city": pd.Categorical(RNG.choice(["Lima", "Oslo", "Rome"], 400)),
        "shop": RNG.integers(4, size=400),
    }
)
SCORE = X["net size"] + (X["city"] == "Oslo") + X["shop"] % 2 + RNG.normal(0, 0.3, 400)
LABELS = {2: np.digitize(SCORE, [1]), 3: np.digitize(SCORE, [0.3, 1.3])}
LIGHTGBM, XGBOOST = {"objective": "binary"}, {"objective": "binary:logistic"}
SET_UPS = [
    LIGHTGBM,
    LIGHTGBM | {"eta": 0.123456789, "sub_row": 0.6, "bagging_freq": 1, "l2_regularization": 3, "min_data": 5},
    LIGHTGBM | {"boosting": "dart", "seed": 4, "is_unbalance": True, "monotone_constraints": [1, -1, 0, 0]},
    {"application": "xentropy", "max_bin": 7, "feature_fraction": 0.5},
    {"objective": "softmax", "num_classes": 3},
    {"objective": "multiclassova", "num_class": 3},
    {"objective": "multiclass", "num_class": 2},
    XGBOOST,
    XGBOOST | {"eta": 0.123456789, "subsample": 0.6, "seed": 4, "lambda": 3, "scale_pos_weight": 2},
    XGBOOST | {"base_score": 0.2, "monotone_constraints": "(1,-1,0,0)", "max_bin": 7},
    XGBOOST
    | {"interaction_constraints": "[[0, 1], [2, 3]]", "tree_method": "approx", "num_parallel_tree": 2},
    XGBOOST | {"booster": "dart", "rate_drop": 0.3},
    {"objective": "multi:softprob", "num_class": 3, "max_depth": 2},
    {"objective": "multi:softmax", "num_class": 3, "base_score": 0.4},
    {"objective": "multi:softprob", "num_class": 2},
]
both = pytest.mark.parametrize("parameters", [LIGHTGBM, XGBOOST], ids=["lightgbm", "xgboost"])


def train(parameters, y=LABELS[2], X=X, **options):
    if ":" in str(parameters.get("objective")):
        rows = xgboost.DMatrix(X, y, enable_categorical=True)
        return xgboost.train(parameters | {"nthread": 1}, rows, 7, **options)
    rows = lightgbm.Dataset(X, y, categorical_feature=[2, 3])
    return lightgbm.train(parameters | {"verbose": -1, "num_threads": 1}, rows, 7, **options)


def chances(booster, X=X):
    return TrainedBooster(booster).predict_proba(X)


@pytest.mark.parametrize("parameters", SET_UPS, ids=str)
def test_a_refit_equals_training_again_on_the_new_labels(parameters):
    y = LABELS[3 if 3 in (parameters.get("num_class"), parameters.get("num_classes")) else 2]
    flipped = np.where(X["age"] > 0.5, 0, y)
    words = np.array(["a", "b", "c"])[flipped]
    fitted = fit_model(pickle.loads(pickle.dumps(train(parameters, y))), Dataset.of(X, words))
    expected = chances(train(parameters, flipped))
    assert_allclose(fitted.probabilities(X), expected, atol=1e-6)
    assert fitted.predict_codes(X).tolist() == expected.argmax(axis=1).tolist()


def test_a_trained_booster_answers_as_its_own_predict():
    assert_allclose(chances(train(LIGHTGBM))[:, 1], train(LIGHTGBM).predict(X))
    assert_allclose(chances(train(XGBOOST))[:, 1], train(XGBOOST).inplace_predict(X))


def test_a_booster_that_stopped_early_keeps_its_rounds():
    held = lightgbm.Dataset(X, 1 - LABELS[2], categorical_feature=[2, 3])
    booster = train(LIGHTGBM | {"early_stopping_rounds": 2}, valid_sets=[held], keep_training_booster=True)
    assert booster.best_iteration < booster.current_iteration()
    assert_allclose(fit_model(booster, Dataset.of(X, LABELS[2])).probabilities(X), chances(booster))


@both
def test_the_boosters_columns_are_found_by_name_or_else_by_position(parameters):
    booster, other = train(parameters), X.iloc[:, ::-1].assign(leak=LABELS[2]).astype({"city": str})
    fitted = fit_model(booster, Dataset.of(other, LABELS[2]))
    assert_allclose(fitted.probabilities(other), chances(booster))
    with pytest.raises(InputError, match="trained with the column 'age'"):
        fit_model(booster, Dataset.of(X.drop(columns="age"), LABELS[2]))
    numbers = X.assign(city=X["city"].cat.codes).to_numpy()
    booster = train(parameters, X=numbers)
    fitted = fit_model(booster, Dataset.of(numbers, LABELS[2]))
    assert_allclose(fitted.probabilities(numbers), chances(booster, numbers))
    with pytest.raises(InputError, match="trained on 4 columns"):
        fit_model(booster, Dataset.of(numbers[:, :3], LABELS[2]))


@pytest.mark.parametrize("objective", ["multiclass", "multi:softprob"])
def test_a_booster_for_three_classes_fits_rows_of_two(objective):
    booster = train({"objective": objective, "num_class": 3}, LABELS[3])
    data = Dataset.of(X, LABELS[3]).take(LABELS[3] != 1)
    assert (fit_model(booster, data).predict_codes(data.X) == data.codes).mean() > 0.9


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "regression"},
        {"objective": "reg:squarederror"},
        {"objective": lambda scores, rows: (scores - rows.get_label(), np.ones(len(scores)))},
    ],
)
def test_what_is_no_classifier_is_refused(parameters):
    with pytest.raises(InputError, match="A classifier is needed"):
        fit_model(train(parameters), Dataset.of(X, LABELS[2]))


@both
def test_a_booster_goes_wherever_a_model_does(parameters):
    booster, y = train(parameters), LABELS[2]
    assert damage_curve(booster, X, y, Threat(5), attacks="random", refits=1).clean["accuracy"] > 0.75
    for attack in (Random(), Timber()):
        assert len(attack.run(booster, X, y, Threat(1))) == 1
    idle = clone(KNNSanitizer(booster, n_neighbors=len(X), threshold=1.0)).fit(X, y)
    assert_allclose(idle.predict_proba(X), chances(booster))


@both
def test_hash_bagging_takes_a_booster(parameters):
    booster, y = train(parameters), LABELS[2]
    assert HashBagging(booster, n_estimators=3, random_state=0).fit(X, y).score(X, y) > 0.6


@both
def test_trace_reads_the_boosters_own_trees(parameters):
    is_flipped = (X["age"] > 1) & (LABELS[2] == 1)
    y = np.where(is_flipped, 0, LABELS[2])
    traced = trace(train(parameters, y), X, np.array(["no", "yes"])[y], X[is_flipped][:8], "yes")
    assert is_flipped[traced["rank"] <= 10].mean() > 0.7 and not traced.attrs["stand_in"]


def test_saved_models_are_refitted_with_the_parameters_that_they_hold(tmp_path):
    def refitted(name, *settings):
        model = load_model(ModelOptions(str(tmp_path / name), list(settings)), 0)
        return fit_model(model, Dataset.of(X, LABELS[2])).probabilities(X)

    booster = train(LIGHTGBM | {"eta": 0.4, "bagging_fraction": 0.5, "bagging_freq": 1})
    booster.save_model(tmp_path / "model.txt")
    assert_allclose(refitted("model.txt"), chances(booster))

    booster = train(XGBOOST | {"max_depth": 2})
    booster.save_model(tmp_path / "model.json")
    with pytest.raises(InputError, match="no training parameters"):
        refitted("model.json")
    assert_allclose(refitted("model.json", "max_depth=2"), chances(booster))
    loaded = xgboost.Booster(model_file=tmp_path / "model.json")
    assert not trace(loaded, X, LABELS[2], X[:3], 1, confirm=False).attrs["stand_in"]
