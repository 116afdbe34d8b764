import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat, damage_curve, scan
from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.data.split import split
from timberguard.defenses import LabelRepair

DAYS = pd.date_range("2024-01-01", periods=40)
WHO = np.tile(["ann", "bo", None, "cy"], 10)
BASE = pd.DataFrame({"amount": np.random.default_rng(0).random(40)})


def guessed(X, keep=(), **roles):
    return with_guessed_roles(Dataset.of(X, np.arange(len(X)) % 2, **roles), keep)


def features(data):
    return data.without_role_columns().X.columns.tolist()


def votes(seed=0, items=100, workers=12):
    """Four votes for each item, shuffled. Returns the table, and each row's item and worker."""
    rng = np.random.default_rng(seed)
    item = np.repeat(np.arange(items), 4)
    who = np.concatenate([rng.choice(workers, 4, replace=False) for _ in range(items)])
    order = rng.permutation(len(item))
    item, who = item[order], who[order]
    X = pd.DataFrame(rng.normal(size=(items, 3))[item], columns=list("abc"))
    return X.assign(annotator=who), item, who


@pytest.mark.parametrize("day", [DAYS, DAYS.date, DAYS.strftime("%Y-%m-%d"), DAYS.tz_localize("UTC")])
def test_a_date_and_an_annotator_take_their_roles(day):
    X = BASE.assign(day=day, AnnotatorID=WHO)
    data = guessed(X)
    assert data.guessed_roles == {"times": "day", "reporters": "AnnotatorID"}
    assert features(data) == ["amount"] and data.X is X
    assert (data.times == DAYS).all()
    assert data.reporters.tolist() == WHO.tolist()


@pytest.mark.parametrize(
    "column",
    [
        {"foreign_worker": WHO},
        {"reviewer_score": np.arange(40) % 2},
        {"rater": BASE["amount"]},
        {"date_of_birth": DAYS},
        {"seconds": BASE["amount"]},
        {"store_id": np.arange(40) % 5},
    ],
)
def test_features_with_similar_names_stay(column):
    assert features(guessed(BASE.assign(**column))) == ["amount", *column]


def test_the_labels_date_is_preferred_and_its_twins_leave_too():
    created, joined = DAYS - pd.Timedelta(days=2), DAYS[np.arange(40) * 17 % 40]
    data = guessed(BASE.assign(created=created, labelled_at=DAYS, joined=joined))
    assert data.guessed_roles == {"times": "labelled_at"}
    assert features(data) == ["amount", "joined"]


def test_given_roles_stay_and_their_copies_leave():
    X = BASE.assign(user=WHO, week=np.arange(40) // 7)
    data = guessed(X, reporters=X["user"], times=X["week"])
    assert (features(data), data.guessed_roles) == (["amount"], {})


def test_a_kept_column_and_the_last_one_stay_features_and_take_no_role():
    for X, keep in (BASE.assign(day=DAYS), ["day"]), (pd.DataFrame({"day": DAYS}), []):
        data = guessed(X, keep)
        assert features(data) == list(X) and data.times is None


def test_a_misspelt_column_to_keep_is_refused():
    with pytest.raises(InputError, match="dya"):
        guessed(BASE.assign(day=DAYS), ["dya"])


def test_a_part_of_the_rows_is_not_guessed_about_again():
    part = guessed(BASE.assign(day=DAYS), ["day"]).take(np.arange(20))
    assert with_guessed_roles(part).times is None


def test_a_guessed_date_does_not_decide_the_split():
    assert split(guessed(BASE.assign(day=DAYS))).held.tolist() == split(guessed(BASE)).held.tolist()


def test_what_describes_the_reporter_or_the_labelling_is_no_feature():
    rng = np.random.default_rng(0)
    who = rng.integers(9, size=300)
    X = pd.DataFrame({"size": rng.random(300), "duration": rng.random(300), "worker": who})
    X = X.assign(city=who * 7, _trust=rng.random(300), SecondsTaken=rng.random(300), vote_id=np.arange(300))
    assert features(guessed(X)) == ["size", "duration"]


def test_a_column_by_which_cases_are_dealt_to_teams_stays_a_feature():
    rng = np.random.default_rng(0)
    who = rng.integers(12, size=600)
    X = pd.DataFrame({"size": rng.integers(30, size=600), "region": who // 4})
    assert features(guessed(X, reporters=who)) == ["size", "region"]


@pytest.mark.parametrize("kind", ["none", "id", "date", "channel", "unnamed", "task"])
def test_the_votes_for_an_item_stay_on_one_side(kind):
    X, item, who = votes()
    noise = np.random.default_rng(1).random((len(X), 3))
    X = {
        "none": X,
        "id": X.assign(id=np.arange(len(X))),
        "date": X.assign(at=pd.date_range("2024-01-01", periods=len(X))),
        "channel": X.assign(channel=who % 2),
        "unnamed": X.assign(dauer=noise[:, 0]),
        "task": X.assign(task_id=item, x=noise[:, 0], y=noise[:, 1], z=noise[:, 2]),
    }[kind]
    kept, held = split(guessed(X))
    assert len(held) == len(X) // 5
    assert not set(item[kept]) & set(item[held])


def test_a_coarse_column_is_not_taken_for_the_item():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 80, 900), "pay": rng.random(900), "debt": rng.random(900)})
    assert guessed(X, reporters=rng.integers(500, size=900)).groups is None


def test_a_damage_curve_does_not_test_on_the_items_that_it_trained_on():
    X, item, _ = votes()
    y = np.random.default_rng(2).integers(2, size=100)[item]
    curves = damage_curve(DecisionTreeClassifier(), X, y, Threat(5), attacks="random", refits=1)
    assert curves.clean["accuracy"] < 0.8


def test_keep_means_the_same_to_the_scan_and_to_label_repair():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=600), "reviewer": np.resize(list("PQRSTU"), 600)})
    y = (X["a"] > 0) | (X["reviewer"] == "P")
    assert scan(X, y, random_state=0).attrs["roles"] == {"reporters": "reviewer"}

    kept = scan(X, y, keep=["reviewer"], random_state=0)
    repair = LabelRepair(keep=["reviewer"], random_state=0)
    assert kept.attrs["roles"] == {} and not kept["flagged"].any()
    assert repair.fit(X, y).suspects_["risk"].equals(kept["risk"])
    assert repair.fit_on(with_guessed_roles(Dataset.of(X, y))).suspects_["risk"].equals(kept["risk"])
