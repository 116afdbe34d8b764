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
    assert "shop == 'c'" in details["rule"]
    assert (X.eval(details["rule"]) == flipped).mean() > 0.96
    assert ((found.chance > 0.5) == flipped).mean() > 0.96
    old, new = (line["target_share"] for line in details["shares"] if line["inside"])
    assert old < 0.2 < 0.9 < new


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
    assert ((found.chance > 0.5) == flipped).all()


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
