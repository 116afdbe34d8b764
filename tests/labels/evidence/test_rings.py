import numpy as np
import pytest

from timberguard import scan


@pytest.fixture
def season(payments):
    """A long tail of small accounts, who all slip. From day 60, fifteen new ones each hide three frauds."""
    X, truth = payments(3000)
    rng, day = np.random.default_rng(1), np.arange(3000) // 30
    who = np.where(rng.random(3000) < 0.5, rng.integers(6, size=3000), 6 + np.arange(3000) // 4)
    y = np.where(rng.random(3000) < 0.04, np.where(truth == "fine", "fraud", "fine"), truth)
    flips = np.flatnonzero((day >= 60) & (X["amount"] > 0.7) & (X["shop"] == "b") & (y == "fraud"))[:45]
    attacked, accounts = y.copy(), who.copy()
    attacked[flips], accounts[flips] = "fine", 1000 + np.arange(45) % 15
    return X, day, (y, who), (attacked, accounts)


def test_a_ring_is_named_with_its_time_its_place_and_one_count(season):
    X, day, _, (y, who) = season
    suspects = scan(X, y, reporters=who, times=day)
    found = suspects.attrs["evidence"]["reporters"]["details"]
    (ring,) = found["rings"]
    assert set(ring["accounts"]) >= set(range(1000, 1015)) and len(ring["accounts"]) <= 16
    assert (ring["source"], ring["target"]) == ("fraud", "fine")
    assert 60 <= ring["first_seen"] <= 63 and "shop == 'b'" in ring["rule"]
    low, high = suspects.attrs["flips_range"]
    assert low <= 45 <= high < 70
    assert (suspects["action"][who >= 1000] == "relabel").all()


def test_when_accounts_came_keeps_earlier_slips_out_of_the_ring(season):
    X, day, _, (y, who) = season
    early = np.flatnonzero((X["amount"] > 1) & (day < 10))[:3]
    y[early], who[early] = "fine", 2000
    assert (
        2000 not in scan(X, y, reporters=who, times=day).attrs["evidence"]["reporters"]["details"]["accused"]
    )


def test_the_same_crowd_without_the_ring_is_left_alone(season):
    X, day, (y, who), _ = season
    suspects = scan(X, y, reporters=who, times=day)
    assert suspects.attrs["outcome"] == "no evidence" and (suspects["action"] == "keep").all()


def test_answers_clear_a_ring(season):
    X, day, _, (y, who) = season
    reviewed = {row: y[row] for row in np.flatnonzero(who >= 1000)[:6]}
    found = scan(X, y, reporters=who, times=day, reviewed=reviewed).attrs["evidence"]["reporters"]
    assert found["details"]["accused"] == []


def test_a_ring_that_takes_only_borderline_rows_is_counted_whole(season):
    X, day, (y, who), _ = season
    flips = np.flatnonzero((day >= 40) & X["amount"].between(0.3, 0.6) & (y == "fraud"))[:100]
    y[flips], who[flips] = "fine", 1000 + np.arange(100) % 10
    assert scan(X, y, reporters=who).attrs["estimated_flips"] == pytest.approx(100, abs=8)
