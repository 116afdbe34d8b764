import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse


def test_a_changed_region_is_found_and_named(payments, evidence_of):
    X, y = payments(1000)
    flipped = (y == "fraud") & (X["shop"] == "c")
    found = evidence_of("trusted", X, np.where(flipped, "fine", y), payments(500, seed=1))
    details = json.loads(json.dumps(found.to_plain()))["details"]
    assert (found.outcome, details["source"], details["target"]) == ("disputed", "fraud", "fine")
    assert details["rule"] == "shop == 'c'"
    assert ((found.risk > 0.5) == flipped).mean() > 0.96
    old, new = (line["target_share"] for line in details["shares"] if line["inside"])
    assert old < 0.7 and new == 1


@pytest.mark.parametrize("drift", ["none", "features", "balance", "same rows"])
def test_honest_drift_is_no_alarm(payments, evidence_of, drift):
    X, y = payments(1500)
    luck = np.random.default_rng(2).random(1500)
    kept = {"features": X["amount"] > 3 * luck - 2, "balance": (y == "fraud") | (luck < 0.3)}.get(
        drift, luck < 0.7
    )
    assert not evidence_of("trusted", X[kept], y[kept], payments(1500, seed=int(drift != "same rows"))).found


def test_last_weeks_rows_with_new_labels_are_found(evidence_of):
    rng = np.random.default_rng(0)
    X, y = rng.random((600, 3)), rng.random(600) < 0.5
    flipped = y & (np.arange(600) < 60)
    found = evidence_of("trusted", sparse.csr_array(X), y ^ flipped, (X[:400], y[:400]))
    assert ((found.risk > 0.5) == flipped).all()


@pytest.mark.parametrize("rate", [0.6, 0.2])
def test_a_table_of_few_distinct_rows(evidence_of, rate):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(list("abcd"), 2000)})
    y = rng.random(2000) < np.where(X["kind"] == "a", np.repeat([rate, 0.6], 1000), 0.1)
    assert evidence_of("trusted", X[:1000], y[:1000], (X[1000:], y[1000:])).found == (rate != 0.6)


def test_a_class_that_vanished_is_a_change(payments, evidence_of):
    X, y = payments(900)
    y = np.where(X["age"] > 60, "old", y)
    given = np.where((y == "old") & (np.arange(900) > 8), "fine", y)
    given[0] = "old"
    assert evidence_of("trusted", X[:600], given[:600], (X[600:], y[600:])).details["source"] == "old"


@pytest.mark.parametrize("column", ["week", "batch", "number"])
def test_a_column_that_only_tells_the_files_apart_is_left_out(payments, evidence_of, column):
    X, y = payments(1000)
    number = np.arange(1000)
    X[column] = {"week": number // 500, "batch": np.repeat(["p", "q"], 500), "number": number}[column]
    flipped = np.where(X["amount"] > 1, "fine", y)
    honest, poisoned = (
        evidence_of("trusted", X[500:], each[500:], (X[:500], y[:500])) for each in (y, flipped)
    )
    assert not honest.found and honest.details["conclusive"] and honest.details["left_out"] == [column]
    assert poisoned.found


@pytest.mark.parametrize("lack", ["rows", "class", "region", "overlap"])
def test_a_comparison_without_power_says_so(payments, evidence_of, lack):
    (X, y), (X_old, y_old) = payments(600), payments(600, seed=1)
    kept = {"rows": X_old.index < 20, "class": y_old == "fine", "region": X_old["amount"] < 0.6}
    kept = kept.get(lack, X_old.index >= 0)
    X_old["amount"] += 10 * (lack == "overlap")
    found = evidence_of("trusted", X, y, (X_old[kept], y_old[kept]))
    assert not found.details["conclusive"] and "inconclusive" in found.summary
    assert "do not differ" not in found.summary


def test_flips_of_the_share_that_is_called_undetectable_are_just_found(payments, evidence_of):
    (X, y), trusted = payments(600), payments(300, seed=1)
    details = evidence_of("trusted", X, y, trusted).details
    place = pd.Series(y == "fraud").cumsum() / (y == "fraud").sum()
    found = [
        evidence_of("trusted", X, np.where(place < share, "fine", y), trusted).found
        for share in details["undetectable_share"] * np.array([0.1, 1])
    ]
    assert details["weakest_class"] == "fraud" and found == [False, True]


@pytest.mark.parametrize(("first", "is_discrete"), [(0, False), (300, False), (0, True)])
def test_rows_in_both_files_hide_no_change_in_the_others(payments, evidence_of, first, is_discrete):
    X, y = payments(1650)
    X = X[["amount", "shop"]].round() if is_discrete else X
    flipped = np.where((X.index >= 1500) & (X["shop"] != "a"), "fine", y)
    honest, poisoned = (
        evidence_of("trusted", X[first:], each[first:], (X[:1500], y[:1500])) for each in (y, flipped)
    )
    assert not honest.found and honest.details["conclusive"]
    assert poisoned.found and not poisoned.risk[: 1500 - first].any()
