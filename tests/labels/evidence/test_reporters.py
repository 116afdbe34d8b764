import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from timberguard import rate_reporters, scan
from timberguard.errors import InputError


def crowd(rows, size, seed=1):
    return np.char.add("r", np.random.default_rng(seed).integers(size, size=rows).astype(str)).astype(object)


def accused(*arguments, **settings):
    ratings = rate_reporters(*arguments, random_state=0, **settings)
    return set(ratings.index[ratings["accused"]])


def test_colluders_are_accused_and_their_flips_found(payments, evidence_of):
    X, y = payments(1200)
    who = crowd(1200, 12)
    flipped = np.isin(who, ["r1", "r2", "r3"]) & (y == "fraud") & (X["age"] > 35)
    who[::10] = None
    found = evidence_of("reporters", X, np.where(flipped, "fine", y), reporters=who)
    assert (found.outcome, set(found.details["accused"])) == ("poisoned", {"r1", "r2", "r3"})
    assert (found.risk[flipped & pd.notna(who)] > 0.5).mean() > 0.8
    assert (found.risk[~np.isin(who, ["r1", "r2", "r3"])] < 1 / 3).all()
    worst = json.loads(json.dumps(found.to_plain()))["details"]["reporters"][0]
    assert (worst["source"], worst["target"]) == ("fraud", "fine")
    assert worst["estimated_wrong"] == pytest.approx(flipped[who == worst["reporter"]].sum(), rel=0.3)


def test_specialists_are_not_accused(payments):
    X, y = payments(1200)
    who = crowd(1200, 12)
    who[(y == "fraud") & (np.arange(1200) % 3 == 0)] = "reports only fraud"
    who[(X["amount"] - 0.3).abs() < 0.15] = "takes the hard cases"
    odd = (X["age"] < 30) & (X["amount"] < -0.5)
    who[odd], y[odd] = "knows an odd corner", "fraud"
    assert accused(X, y, who) == set()


def test_one_liar_stands_out_among_many_small_reporters(payments):
    X, y = payments(1500)
    who = crowd(1500, 700)
    flipped = np.flatnonzero(X["amount"] > 1.2)[:10]
    who[flipped], y[flipped] = "liar", "fine"
    assert accused(X, y, who) == {"liar"}


def test_votes_on_an_item_count_where_features_say_nothing():
    rng = np.random.default_rng(0)
    item, who = np.divmod(np.arange(600), 6)
    y = np.where(who == 4, rng.integers(3, size=600), rng.integers(3, size=100)[item])
    assert accused(rng.random((100, 2))[item], y, who) == {4}
    assert accused(None, y, who, groups=item) == {4}


def test_a_slip_that_is_repeated_is_one_slip(payments):
    X, y = payments(500)
    slip = X["amount"].argmax()
    y[slip] = "fine"
    rows = np.append(np.arange(500), [slip] * 40)
    assert accused(X.iloc[rows], y[rows], crowd(500, 8)[rows]) == set()


def test_of_two_reporters_neither_is_accused(payments):
    X, y = payments(400)
    who = np.arange(400) % 2
    assert accused(X, (y == "fraud") ^ who.astype(bool), who) == set()


def test_the_order_of_rows_does_not_matter(payments):
    (X, y), who = payments(300), crowd(300, 7)
    forwards = rate_reporters(X, y, who, random_state=0)
    pd.testing.assert_frame_equal(forwards, rate_reporters(X[::-1], y[::-1], who[::-1], random_state=0))


@pytest.mark.parametrize("who", [None, [None] * 50, ["a"] * 49, "annotator"])
def test_bad_reporters_are_refused(payments, who):
    with pytest.raises(InputError, match="reporters"):
        rate_reporters(*payments(50), who)


@pytest.mark.parametrize(("everyone_changes", "outcome"), [(True, "disputed"), (False, "poisoned")])
def test_newcomers_after_an_honest_change_keep_their_labels(payments, evidence_of, everyone_changes, outcome):
    X, y = payments(1500)
    who, times = crowd(1500, 12), np.arange(1500)
    is_new = (times >= 1150) & (times % 2 == 0)
    who[is_new] = "newcomer"
    y[(times >= 1150) & (is_new | everyone_changes) & (X["age"] > 35)] = "fine"
    found = evidence_of("reporters", X, y, reporters=who, times=times)
    assert (found.details["disputed" if everyone_changes else "accused"], found.outcome) == (
        ["newcomer"],
        outcome,
    )


def test_a_busy_reporter_who_slips_more_than_the_others_is_not_accused(payments):
    X, y = payments(8000)
    who = np.arange(8000) % 4
    slipped = np.random.default_rng(1).random(8000) < np.where(who == 0, 0.09, 0.01)
    assert accused(X, (y == "fraud") ^ slipped, who) == set()


def test_a_busy_reporter_whose_cases_lean_to_one_class_is_only_disputed(evidence_of):
    rng = np.random.default_rng(0)
    X, who = rng.normal(size=(12_000, 2)), np.arange(12_000) % 6
    y = 4 * X[:, 0] + 3 * (who == 0) + rng.logistic(size=12_000) > 0
    found = evidence_of("reporters", X, y, reporters=who)
    assert (found.details["accused"], found.details["disputed"]) == ([], [0])


def test_a_reporter_who_was_only_guessed_changes_no_label(payments):
    X, y = payments(900)
    who = crowd(900, 8)
    suspects = scan(X.assign(annotator=who), np.where(who == "r1", "fine", y))
    assert suspects.attrs["evidence"]["reporters"]["details"]["accused"] == ["r1"]
    assert (suspects["action"][who == "r1"] == "keep").all()


def test_an_account_that_was_taken_over_keeps_its_earlier_labels(payments):
    X, y = payments(3000)
    who, times = crowd(3000, 6), np.arange(3000)
    y = np.where((who == "r1") & (times >= 2000), "fine", y)
    suspects = scan(X, y, reporters=who, times=times)
    earlier = suspects[(who == "r1") & (times < 1900)]
    assert suspects["flagged"].sum() > 40 and earlier["risk"].sum() < 4


def test_a_guessed_reporter_stops_no_repair_that_the_labels_alone_would_get():
    X, y = make_classification(
        900, 8, n_informative=5, n_clusters_per_class=1, class_sep=2, flip_y=0, random_state=1
    )
    who = crowd(900, 3)
    flipped = (who == "r1") & (np.arange(900) % 5 < 2)
    suspects = scan(pd.DataFrame(X).assign(annotator=who), y ^ flipped)
    assert (suspects["action"][flipped] != "keep").mean() > 0.8
