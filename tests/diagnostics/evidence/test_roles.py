import numpy as np
import pandas as pd
import pytest

from timberguard.data import Dataset
from timberguard.diagnostics.evidence import with_default_roles

DAYS = pd.date_range("2024-01-01", periods=40)
WHO = np.tile(["ann", "bo", None, "cy"], 10)
BASE = pd.DataFrame({"amount": np.random.default_rng(0).random(40)})
Y = np.arange(40) % 2


@pytest.mark.parametrize("day", [DAYS, DAYS.date, DAYS.strftime("%Y-%m-%d"), DAYS.tz_localize("UTC")])
def test_a_date_and_an_annotator_take_their_roles(day):
    data, roles = with_default_roles(Dataset.of(BASE.assign(day=day, AnnotatorID=WHO), Y))
    assert roles == {"times": "day", "reporters": "AnnotatorID"}
    assert data.X.columns.tolist() == ["amount"]
    assert (data.times == DAYS).all()
    assert data.reporters.tolist() == WHO.tolist()


@pytest.mark.parametrize(
    "column",
    [{"foreign_worker": WHO}, {"reviewer_score": Y}, {"rater": BASE["amount"]}, {"date_of_birth": DAYS}],
)
def test_features_with_similar_names_stay(column):
    given = Dataset.of(BASE.assign(**column), Y)
    assert with_default_roles(given) == (given, {})


def test_the_labels_date_is_preferred_and_its_twins_leave_too():
    X = BASE.assign(
        created=DAYS - pd.Timedelta(days=2), labelled_at=DAYS, joined=DAYS[np.arange(40) * 17 % 40]
    )
    data, roles = with_default_roles(Dataset.of(X, Y))
    assert roles == {"times": "labelled_at"}
    assert data.X.columns.tolist() == ["amount", "joined"]


def test_given_roles_stay_and_their_copies_leave():
    X = BASE.assign(user=WHO, week=np.arange(40) // 7)
    data, roles = with_default_roles(Dataset.of(X, Y, reporters=X["user"], times=X["week"]))
    assert (data.X.columns.tolist(), roles) == (["amount"], {})


def test_a_kept_column_and_the_last_one_stay_features():
    for X, keep in (BASE.assign(day=DAYS), ["day"]), (pd.DataFrame({"day": DAYS}), []):
        assert with_default_roles(Dataset.of(X, Y), keep)[0].X is X
