from itertools import combinations

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import Threat
from timberguard.attacks import ChosenRows, Random

TREE = DecisionTreeClassifier(min_samples_leaf=25, random_state=0)


def reports(seed, n_rows=1500):
    """Twelve reporters share most rows at random. Two more are each alone in a corner."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 2))
    who = rng.choice(list("abcdefghijkl"), n_rows)
    who[(X[:, 0] > 0.8) & (X[:, 1] > 0.75)] = "n"
    who[(X[:, 0] > 0.8) & (X[:, 1] < 0.25)] = "s"
    return X, (X[:, 0] > 0.2) * 1, who


(X, y, who), (X_test, y_test, _) = reports(0), reports(1)


def accuracy(labels):
    return TREE.fit(X, labels).score(X_test, y_test)


def test_the_reporters_found_are_as_bad_as_any_pair():
    poisoning = Random(0).run(TREE, X, y, Threat(source=1, reporters=who, compromised=2))
    pairs = combinations(np.unique(who), 2)
    assert accuracy(poisoning.labels) <= min(accuracy(y * ~np.isin(who, pair)) for pair in pairs) + 0.01
    assert set(poisoning.rows) == set(np.flatnonzero(np.isin(who, poisoning.reporters) & (y == 1)))


@pytest.mark.parametrize(("height", "reporter"), [(0.9, "n"), (0.1, "s")])
def test_chosen_rows_take_the_reporter_who_covers_them(height, reporter):
    threat = Threat(source=1, reporters=who, compromised=1)
    poisoning = Random(0).run(TREE, X, y, threat, goal=ChosenRows([[0.9, height]]))
    assert poisoning.success and poisoning.reporters == (reporter,)


def test_no_reporter_means_no_flip():
    assert len(Random(0).run(TREE, X, y, Threat(reporters=who, compromised=0)).rows) == 0
