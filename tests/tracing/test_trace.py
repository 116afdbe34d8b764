import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from timberguard import InputError, trace
from timberguard.tracing.confirmation import _fewest

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((800, 2)), columns=["a", "b"], index=np.arange(800)[::-1] * 3)
CLEAN = np.where(X["a"] > 0.5, "spam", "ham")
FLIPPED = ((X["a"] > 0.8) & (X["b"] > 0.8)).to_numpy()
Y = np.where(FLIPPED, "ham", CLEAN)
WRONG = pd.DataFrame(RNG.uniform(0.85, 0.98, (5, 2)), columns=["a", "b"])
FOREST = RandomForestClassifier(8, min_samples_leaf=2, random_state=0)


def precision(traced):
    return average_precision_score(FLIPPED, traced["blame"])


@pytest.fixture(scope="module")
def traced():
    reporters = np.where(FLIPPED, "mallory", RNG.choice(["ann", "bo", None], len(X)))
    days = np.where(FLIPPED, 99, np.arange(len(X)) % 90)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return trace(FOREST, X, Y, WRONG, "spam", reporters=reporters, times=times)


def test_the_flipped_rows_get_the_blame(traced):
    assert traced.index.equals(X.index) and traced["blame"].sum() == pytest.approx(1)
    assert precision(traced) > 0.95
    assert (traced["blame"][Y == "spam"] == 0).all()
    assert set(traced["likely_label"][FLIPPED]) == {"spam"}
    assert traced.sort_values("rank")["blame"].is_monotonic_decreasing


def test_the_correction_mends_the_examples_and_one_row_fewer_does_not(traced):
    def right_after(count):
        return (
            clone(FOREST).fit(X, np.where(traced["rank"] <= count, "spam", Y)).predict(WRONG) == "spam"
        ).sum()

    count = traced.attrs["confirmation"]["rows"]
    assert traced.attrs["outcome"] == "mended" and traced["corrected"].equals(traced["rank"] <= count)
    assert right_after(count) == 5 > right_after(count - 1)


def test_blame_is_summed_by_reporter_and_period(traced):
    attrs = json.loads(json.dumps(traced.attrs))
    worst, last = attrs["reporters"][0], attrs["periods"][-1]
    assert (worst["reporter"], worst["rows"]) == ("mallory", FLIPPED.sum())
    assert worst["blame"] == pytest.approx(traced["blame"][FLIPPED].sum())
    assert {line["reporter"] for line in attrs["reporters"]} == {"mallory", "ann", "bo", None}
    assert last["end"].startswith("2024-04-09") and last["blame"] > 0.8
    assert sum(line["rows"] for line in attrs["periods"]) == len(X)


def test_side_effects_on_validation_rows_are_those_of_the_two_refits():
    others = pd.DataFrame(np.random.default_rng(1).random((500, 2)), columns=["a", "b"])
    truth = np.where(others["a"] > 0.5, "spam", "ham")
    traced = trace(FOREST, X, Y, WRONG, "spam", validation=(others, truth))
    labels = Y, np.where(traced["corrected"], "spam", Y)
    before, after = (clone(FOREST).fit(X, each).predict(others) == truth for each in labels)
    effect = traced.attrs["confirmation"]["others"]
    assert (effect["mended"], effect["broken"]) == ((after & ~before).sum(), (before & ~after).sum())
    assert effect["mended"] > 5


def test_no_small_set_mends_examples_spread_deep_in_another_class():
    hard = pd.DataFrame({"a": 0.15, "b": np.linspace(0.05, 0.95, 5)})
    traced = trace(RandomForestClassifier(5, min_samples_leaf=60, random_state=0), X, CLEAN, hard, "spam")
    assert traced.attrs["outcome"] in ("not mended", "partly mended")
    assert traced.attrs["summary"].startswith("No small set")


def test_a_fitted_model_is_read_as_it_is_and_stays_unchanged(monkeypatch):
    fitted = clone(FOREST).fit(X, Y)
    before = pickle.dumps(fitted)
    unfitted = trace(FOREST, X, Y, WRONG, "spam", confirm=False)
    assert trace(FrozenEstimator(fitted), X, Y, WRONG, "spam").attrs["outcome"] == "mended"
    assert pickle.dumps(fitted) == before and not hasattr(FOREST, "classes_")
    monkeypatch.setattr(RandomForestClassifier, "fit", None)
    pd.testing.assert_frame_equal(trace(fitted, X, Y, WRONG, "spam", confirm=False), unfitted)


def test_mistakes_that_these_labels_do_not_cause_are_not_put_down_to_a_correction():
    traced = trace(clone(FOREST).fit(X, Y), X, CLEAN, WRONG, "spam")
    assert traced.attrs["outcome"] == "mended by a refit" and not traced["corrected"].any()
    assert trace(FOREST, X, CLEAN, WRONG, "spam").attrs["outcome"] == "already right"


def test_a_model_fitted_on_codes_is_matched_to_the_labels():
    assert precision(trace(clone(FOREST).fit(X, (Y == "spam") * 1), X, Y, WRONG, "spam")) > 0.95


def test_a_model_without_trees_gets_a_stand_in():
    traced = trace(KNeighborsClassifier(), X, Y, WRONG, "spam")
    assert precision(traced) > 0.9 and traced.attrs["stand_in"] and traced.attrs["outcome"] == "mended"


def test_trees_behind_a_wrapper_that_changes_the_columns_get_a_stand_in():
    model = RFE(FOREST, n_features_to_select=2)
    traced = trace(model, X.assign(c=0), Y, WRONG.assign(c=0), "spam", confirm=False)
    assert precision(traced) > 0.9 and traced.attrs["stand_in"]


def test_each_kind_of_mistake_blames_its_own_rows():
    other = ((X["a"] < 0.2) & (X["b"] < 0.2)).to_numpy()
    examples = pd.concat([WRONG, 1 - WRONG])
    traced = trace(FOREST, X, np.where(other, "odd", Y), examples, ["spam"] * 5 + ["ham"] * 5, confirm=False)
    assert average_precision_score(FLIPPED | other, traced["blame"]) > 0.95
    assert set(traced["likely_label"][other]) == {"ham"}


def test_rows_without_weight_get_no_blame():
    weights = np.arange(len(X)) % 3 * 1.0
    traced = trace(FOREST, X, Y, WRONG.iloc[0], "spam", sample_weight=weights, confirm=False)
    assert (traced["blame"][weights == 0] == 0).all() and FLIPPED[traced["blame"].argmax()]


def test_sparse_rows_and_text():
    cells = (X * 5).astype(int)
    texts = ("aa" + cells["a"].astype(str) + " bb" + cells["b"].astype(str)).tolist()
    model = make_pipeline(TfidfVectorizer(), FOREST)
    assert precision(trace(model, texts, Y, ["aa4 bb4"], "spam", confirm=False)) > 0.95
    rows, examples = (sparse.csr_array(each.to_numpy()) for each in (X, WRONG))
    assert precision(trace(FOREST, rows, Y, examples, "spam", confirm=False)) > 0.95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_right": "eggs"}, "eggs"),
        ({"y_right": ["spam"]}, "5 rows"),
        ({"X_wrong": WRONG[["a"]]}, "lacks the column 'b'"),
        ({"model": LinearRegression()}, "regressor"),
        ({"model": clone(FOREST).fit(X, np.char.upper(Y))}, "fitted on the classes"),
        ({"model": clone(FOREST).fit(X[["a"]], Y)}, "cannot read X"),
        ({"max_rows": -1}, "number of rows"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        trace(**{"model": FOREST, "X": X, "y": Y, "X_wrong": WRONG, "y_right": "spam"} | change)


@pytest.mark.parametrize("needed", [1, 2, 17, 39, 700, 5000])
def test_the_search_comes_within_a_twentieth_of_the_fewest_rows(needed):
    found = _fewest(lambda count: 3 * (count >= needed), 5000, 3)
    assert needed <= found <= (needed if needed < 40 else needed / 0.95)


def test_a_column_of_reporters_is_guessed_unless_it_is_kept():
    who = pd.Categorical(np.where(FLIPPED, "mallory", np.resize(["ann", "bo", "cy"], len(X))))
    arguments = FOREST, X.assign(annotator=who), Y, WRONG.assign(annotator="ann"), "spam"
    assert trace(*arguments, confirm=False).attrs["reporters"][0]["reporter"] == "mallory"
    assert trace(*arguments, confirm=False, keep=["annotator"]).attrs["reporters"] is None
