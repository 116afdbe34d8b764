"""Scorers against the same scorer on the fitted model itself."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.fitting import fit_model
from timberguard.scoring.metrics import metric_named
from timberguard.scoring.refit import predictions_of

X, Y = make_classification(200, 5, weights=[0.75], flip_y=0.2, random_state=0)
WORDS = np.array(["ok", "fraud"])[Y]
THREE = np.array(["a", "b", "c"])[Y + (X[:, 0] > 0)]
FOREST = RandomForestClassifier(5, max_depth=2, random_state=0)


def ours(scorer, model, y, X=X, rows=slice(None)):
    data, metric = Dataset.of(X, y), metric_named(scorer)
    return metric.score(predictions_of(fit_model(model, data), data, [metric]).among(rows))


@pytest.mark.parametrize(
    "scorer",
    [
        "average_precision",
        "jaccard",
        "f1_macro",
        "neg_brier_score",
        "neg_log_loss",
        metrics.make_scorer(metrics.fbeta_score, beta=2),
        metrics.make_scorer(metrics.recall_score, average="macro"),
    ],
    ids=str,
)
@pytest.mark.parametrize("model", [LogisticRegression(), FOREST], ids=["linear", "forest"])
def test_among_text_labels_the_rare_class_is_the_positive_one(scorer, model):
    assert ours(scorer, model, WORDS) == pytest.approx(metrics.get_scorer(scorer)(model.fit(X, Y), X, Y))


def mean_response(y, response, pos_label=1):
    return np.mean(response**3)


@pytest.mark.parametrize(
    "method",
    ["predict_proba", "predict_log_proba", "decision_function", ("decision_function", "predict_proba")],
)
@pytest.mark.parametrize(("y", "label"), [(WORDS, "ok"), (WORDS, "fraud"), (THREE, None)])
def test_a_scorer_gets_the_response_that_it_asks_for(method, y, label):
    scorer, model = metrics.make_scorer(mean_response, pos_label=label), LogisticRegression().fit(X, y)
    scorer._response_method = method  # make_scorer does not list predict_log_proba
    assert ours(scorer, model, y) == pytest.approx(scorer(model, X, y))


def test_a_model_without_decision_values_gives_log_odds_and_none_are_taken_for_probabilities():
    scorer = metrics.make_scorer(metrics.roc_auc_score, response_method="decision_function")
    expected = metrics.roc_auc_score(Y, FOREST.fit(X, Y).predict_proba(X)[:, 1])
    assert ours(scorer, FOREST, Y) == pytest.approx(expected)
    with pytest.raises(InputError, match="no predict_proba"):
        ours("neg_brier_score", LinearSVC(), Y)


def test_the_rows_that_count_may_lack_a_class():
    rows, model = np.flatnonzero(THREE != "b"), LogisticRegression().fit(X, THREE)
    expected = metrics.log_loss(THREE[rows], model.predict_proba(X[rows]), labels=model.classes_)
    assert ours("neg_log_loss", model, THREE, rows=rows) == pytest.approx(-expected)


def test_a_plain_function_may_ask_about_some_of_the_rows():
    def among_the_large(model, X, y):
        is_large = X["column_0"] > 0
        return np.mean(model.predict(X.filter(is_large)) == y[is_large.to_numpy()])

    frame = pl.DataFrame(X)
    expected = among_the_large(FOREST.fit(frame, WORDS), frame, WORDS)
    assert ours(among_the_large, FOREST, WORDS, frame) == expected
