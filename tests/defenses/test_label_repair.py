import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError
from timberguard.defenses import LabelRepair

TREE = DecisionTreeClassifier(random_state=0)
X, Y = load_breast_cancer(return_X_y=True)
POISONED = np.where(np.arange(len(Y)) % 6 == 0, 0, Y)


@pytest.mark.parametrize("source", [1, None])
def test_undoes_most_of_the_damage(source):
    train, test = np.split(np.random.default_rng(0).permutation(len(Y)), [400])
    repair = LabelRepair(TREE, source=source, random_state=0).fit(X[train], POISONED[train])
    plain = DecisionTreeClassifier(random_state=0).fit(X[train], POISONED[train])
    assert repair.score(X[test], Y[test]) > max(0.9, plain.score(X[test], Y[test]) + 0.04)


def test_clean_labels_give_the_plain_model():
    repair = LabelRepair(TREE, random_state=0).fit(X, Y)
    plain = DecisionTreeClassifier(random_state=0).fit(X, Y)
    assert len(repair.relabelled_) == len(repair.dropped_) == 0
    assert np.array_equal(repair.estimator_.tree_.threshold, plain.tree_.threshold)


@pytest.mark.parametrize(
    ("action", "relabels", "drops"), [("auto", True, True), ("relabel", True, False), ("drop", False, True)]
)
def test_fits_exactly_what_it_reports(action, relabels, drops):
    weights = np.linspace(1, 2, len(Y))
    repair = LabelRepair(TREE, action=action, random_state=0).fit(X, POISONED, weights)
    assert (len(repair.relabelled_) > 0, len(repair.dropped_) > 0) == (relabels, drops)
    labels, kept = POISONED.copy(), np.delete(np.arange(len(Y)), repair.dropped_)
    labels[repair.relabelled_] = 1
    by_hand = DecisionTreeClassifier(random_state=0).fit(X[kept], labels[kept], weights[kept])
    assert np.array_equal(repair.estimator_.tree_.value, by_hand.tree_.value)
    assert np.array_equal(np.flatnonzero(repair.suspects_["action"] != "drop"), kept)


def test_answers_are_final_for_their_rows():
    reviewed = {0: 1 - Y[0], 1: Y[1], 2: None}
    repair = LabelRepair(TREE, random_state=0).fit(X, Y, reviewed=reviewed)
    assert repair.suspects_["likely_label"][:2].tolist() == [1 - Y[0], Y[1]]
    assert repair.predict(X[:1]) == 1 - Y[0]


def test_refuses_an_unknown_action():
    with pytest.raises(InputError, match="auto, relabel, drop"):
        LabelRepair(action="burn").fit(X, Y)
