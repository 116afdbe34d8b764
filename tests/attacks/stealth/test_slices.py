import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat, weak_slices
from timberguard.attacks.stealth.slices import find_slices
from timberguard.data import Dataset

MODEL = HistGradientBoostingClassifier(max_iter=15, learning_rate=0.4, random_state=0)
TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


def payments(seed, n_rows=1200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "risk score": rng.normal(size=n_rows),
            "amount": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(3, 1, n_rows)),
            "shop": pd.Categorical(rng.choice(list("abcdefgh"), n_rows)),
        }
    )
    return X.set_axis(X.index[::-1]), np.where(X["risk score"] > 0.2, "fraud", "fine")


(X, y), (X_test, y_test) = payments(0), payments(1)


def test_the_figures_are_those_of_a_plain_refit():
    table = weak_slices(MODEL, X, y, Threat(30, source="fraud"), (X_test, y_test), n_slices=3, random_state=0)
    before = clone(MODEL).fit(X, y).predict(X_test)
    assert len(table) == 3
    for line in table.itertuples():
        assert set(line.rows) == set(np.flatnonzero(X.eval(line.rule) & (y == "fraud"))) and line.flips <= 30
        labels = np.where(np.isin(np.arange(len(y)), line.rows), "fine", y)
        after = clone(MODEL).fit(X, labels).predict(X_test)
        inside = X_test.eval(line.rule).to_numpy() & (y_test == "fraud")
        assert line.test_rows == inside.sum()
        assert line.recall_before == (before[inside] == "fraud").mean()
        assert line.recall_after == (after[inside] == "fraud").mean()
        assert line.score_after == pytest.approx(f1_score(y_test, after, average="macro"))
    assert table["recall_before"][0] - table["recall_after"][0] > 0.8
    assert len(np.unique(np.concatenate(table["rows"]))) >= 0.8 * table["flips"].sum()


def test_the_test_rows_have_no_say_in_the_rules():
    tables = (weak_slices(TREE, X, y, Threat(30), payments(seed), random_state=0) for seed in (1, 2))
    assert len({frozenset(table["rule"]) for table in tables}) == 1


@pytest.mark.parametrize(
    "threat",
    [
        Threat(0.03, source="fraud"),
        Threat(36, reachable=X["shop"].isin(["a", "b"])),
        Threat(36, source="fraud", action="add"),
        Threat(source="fraud", reporters=X["shop"], compromised=1),
    ],
)
def test_without_test_rows_the_flips_are_of_the_whole_table_and_keep_to_the_threat(threat):
    table = weak_slices(TREE, X, y, threat, n_slices=2, random_state=0)
    worst = table.iloc[0]
    threat.check(worst["poisoning"], Dataset.of(X, y))
    assert X.eval(worst["rule"]).iloc[worst["rows"]].all()
    inside = X_test.eval(worst["rule"]).to_numpy() & (y_test == worst["source"])
    X_after, y_after = worst["poisoning"].apply(X, y)
    assert (clone(MODEL).fit(X_after, y_after).predict(X_test[inside]) == worst["source"]).mean() < 0.3
    assert table["rule"].equals(weak_slices(TREE, X, y, threat, n_slices=2, random_state=0)["rule"])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rules_go_as_deep_as_yes_or_no_columns_need(container):
    bits = np.random.default_rng(0).integers(2, size=(2400, 10))
    table = weak_slices(TREE, container(bits), bits[:, 0], Threat(60, source=1), n_slices=1, random_state=0)
    assert table["rule"][0].count("and") >= 3
    assert pd.DataFrame(bits).eval(table["rule"][0])[table["rows"][0]].all()


def test_a_slice_is_json_data():
    train = Dataset.of(X, y)
    (found,) = find_slices(TREE, train, train.alike("test", (X_test, y_test)), Threat(9), seed=0, n_slices=1)
    assert json.loads(json.dumps(found.to_plain()))["rule"] == found.rule


def test_a_table_with_no_rule_gives_no_slice():
    assert weak_slices(TREE, np.ones((9, 1)), [0, 1, 1] * 3, Threat(1), ([[1]], [0])).empty


def test_a_budget_of_no_row_is_refused():
    with pytest.raises(InputError, match="allows no change"):
        weak_slices(TREE, X, y, Threat(0.0001))


def test_test_size_sets_the_rows_held_out():
    few, many = (
        weak_slices(TREE, X, y, Threat(60), test_size=size, reporters=X["shop"]) for size in (0.1, 0.5)
    )
    assert many["test_rows"].sum() > 2 * few["test_rows"].sum()
