import json

import numpy as np
import pandas as pd
import pytest

DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1500) // 15, unit="D")


@pytest.mark.parametrize(("first", "last"), [(80, 99), (40, 59), (0, 14)])
def test_a_burst_is_dated_and_placed(payments, evidence_of, first, last):
    X, y = payments(1500)
    day = np.arange(1500) // 15
    flipped = (first <= day) & (day <= last) & (y == "fraud") & (X["age"] > 40)
    found = evidence_of("time", X, np.where(flipped, "fine", y), times=DAYS.where(np.arange(1500) % 50 != 7))
    details = json.loads(json.dumps(found.to_plain()))["details"]
    assert (found.outcome, details["source"]) == ("disputed", "fraud")
    assert abs((pd.Timestamp(details["onset"]) - DAYS[0]).days - first) <= 3
    assert (
        details["end"] is None
        if last == 99
        else abs((pd.Timestamp(details["end"]) - DAYS[0]).days - last) <= 3
    )
    assert X.eval(details["rule"])[flipped].mean() > 0.7
    assert flipped[found.risk > 0.5].mean() > 0.7
    assert sum(period["rows"] for period in details["periods"]) == 1470


def test_a_change_stays_disputed_whatever_source_is_named(payments, evidence_of):
    X, y = payments(800)
    y[600:] = "fine"
    assert evidence_of("time", X, y, times=np.arange(800), source="fraud").outcome == "disputed"


@pytest.mark.parametrize("drift", ["none", "features", "balance", "one moment"])
def test_honest_drift_is_no_alarm(payments, evidence_of, drift):
    X, y = payments(1500)
    noise = np.random.default_rng(1).random(1500)
    times = {"none": noise, "features": X["amount"] + noise, "balance": noise ** np.where(y == "fine", 3, 1)}
    found = evidence_of("time", X, y, times=times.get(drift, np.zeros(1500)))
    assert not found.found
    assert not found.risk.any()


def test_the_search_for_the_oddest_period_is_allowed_for(payments, evidence_of):
    tables = (payments(300, seed) for seed in range(12))
    p_values = [evidence_of("time", X, y, times=np.arange(300)).details["p_value"] for X, y in tables]
    assert np.median(p_values) > 0.5
