import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat
from timberguard.attacks import Random
from timberguard.data import Dataset
from timberguard.threat import Flips, budget_in_rows


@pytest.mark.parametrize(
    ("budget", "n_rows", "rows"),
    [
        (7, 100, 7),
        (np.int64(1), 50, 1),
        (1.0, 50, 50),
        (0.1, 3689, 368),
        (0.29, 100, 29),
        (1 / 3, 9, 3),
        (0, 5, 0),
    ],
)
def test_a_budget_is_a_count_or_a_share_rounded_down(budget, n_rows, rows):
    assert budget_in_rows(budget, n_rows) == rows


@pytest.mark.parametrize("budget", [-1, -0.1, 1.5, 10.0, float("nan"), True, "10%", None])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(InputError, match="A budget is"):
        Threat(budget)


def test_a_flip_must_change_the_label():
    with pytest.raises(InputError, match="both 'spam'"):
        Threat(1, source="spam", target="spam")


@pytest.mark.parametrize("reachable", [[True, False], [0, 2, 1], [True, None, False]])
def test_reachable_must_be_a_full_mask(reachable):
    with pytest.raises(InputError, match="each of the 3 training rows"):
        Threat(1, reachable=reachable).reach(3)


def test_a_poisoning_gives_the_labels_at_any_smaller_budget():
    X, y = np.arange(20.0)[:, None], np.arange(20) % 2
    poisoning = pickle.loads(pickle.dumps(Random(0).run(DecisionTreeClassifier(), X, y, Threat(6, source=1))))
    for budget, count in [(0, 0), (2, 2), (0.25, 5), (6, 6)]:
        assert set(np.flatnonzero(poisoning.labels_at(budget) != y)) == set(poisoning.rows[:count])
    assert poisoning.to_frame()["row"].tolist() == poisoning.rows.tolist()
    with pytest.raises(InputError, match="budget of 6"):
        poisoning.labels_at(7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compromised": 1}, "together"),
        ({"budget": 1, "reporters": [1, 2]}, "together"),
        ({"reporters": [1, 2], "compromised": 0.5}, "whole number"),
        ({"budget": 1, "action": "delete"}, "Unknown action 'delete'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Threat(**settings)


def test_a_threat_follows_a_part_of_the_rows():
    who = pd.Series(["a", "b", "b", None], index=[3, 2, 1, 0])
    threat = Threat(reachable=[True, True, False, True], reporters=who, compromised=1).on_rows([3, 2, 1])
    assert threat.reach(3).tolist() == [True, False, True]
    assert threat.owners(3)[1] == [None, "b"]


@pytest.mark.parametrize(
    ("flips", "message"),
    [
        (Flips(np.array([1]), np.array([0])), "flip labels"),
        (Flips(np.array([1, 1, 1]), np.zeros(3), added=True), "above the budget of 2"),
        (Flips(np.array([0]), np.array([1]), added=True), "of another class"),
        (Flips(np.array([1]), np.array([0]), added=True, edits={1: np.array([0])}), "not editable"),
        (Flips(np.array([1, 3]), np.zeros(2), added=True), "more than 1 reporters"),
    ],
)
def test_a_threat_checks_changes(flips, message):
    data = Dataset.of(np.eye(4), [0, 1, 0, 1])
    threat = Threat(2, source=1, action="add", editable=[0], reporters=list("aabb"), compromised=1)
    threat.check(Flips(np.array([1, 1]), np.zeros(2), added=True, edits={0: np.array([0, 2])}), data)
    with pytest.raises(InputError, match=message):
        threat.check(flips, data)


def test_an_added_row_has_the_roles_of_the_row_that_it_copies():
    values = [10, 11, 12]
    roles = dict.fromkeys(["sample_weight", "groups", "times", "reporters"], values)
    data = Dataset.of([[0, 1], [2, 3], [4, 5]], list("aba"), fit_params={"margin": values}, **roles)
    after = Flips(np.array([1]), np.array([0]), added=True, edits={1: np.array([2])}).applied_to(data)
    assert after.X[3].tolist() == [2, 5] and after.y == list("abaa")
    for known in after.weights, after.groups, after.times, after.reporters, after.fit_params["margin"]:
        assert list(known) == [10, 11, 12, 11]


def test_added_rows_come_back_in_the_user_s_library():
    polars = pytest.importorskip("polars")
    X, y = polars.DataFrame({"x": [1, 2, 3, 4]}), polars.Series("y", ["a", "b", "a", "b"])
    X_after, y_after = Random(0).run(DecisionTreeClassifier(), X, y, Threat(2, "b", action="add")).apply(X, y)
    assert X_after["x"].sort().to_list() == [1, 2, 2, 3, 4, 4] and y_after.to_list() == list("ababaa")
