import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat
from timberguard.attacks import Random
from timberguard.threat import budget_in_rows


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
