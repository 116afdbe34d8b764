"""Every set of up to three flips, tried on small random problems, against the bounds."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from timberguard import certify
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.defenses.certificates import collective, radii

BUDGETS = [0, 1, 2, 3]


def random_problem(seed, n_rows):
    """Few distinct values, so that duplicates, ties and classes of one row are common."""
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 5)
    X = rng.integers(0, 4, (n_rows + 25, 2)).astype(float)
    y = np.where(
        rng.random(len(X)) < rng.choice([0.5, 0.9]), X[:, 0] // 2, rng.integers(0, n_classes, len(X))
    )
    y[:2] = 0, 1
    y = y.astype(int)
    ends = rng.permutation(np.unique(y[:n_rows]))[:2].tolist()
    threat = {
        "source": ends[0] if rng.random() < 0.3 else None,
        "target": ends[1] if rng.random() < 0.3 else None,
        "reachable": rng.random(n_rows) < rng.choice([0.6, 1, 1]),
        "labels": rng.choice(["given", "clean"]).item(),
    }
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], threat


def allowed_flips(y, source, target, reachable, labels):
    """Row -> the labels that it may get."""

    def is_allowed(old, new):
        true, false = (old, new) if labels == "given" else (new, old)
        return old != new and source in (None, true) and target in (None, false)

    return {
        row: [new for new in np.unique(y) if is_allowed(y[row], new)] for row in np.flatnonzero(reachable)
    }


def all_labellings(y, threat):
    allowed = allowed_flips(y, **threat)
    for size in BUDGETS:
        for rows in combinations(allowed, size):
            for new in product(*(allowed[row] for row in rows)):
                labels = y.copy()
                labels[list(rows)] = new
                yield size, labels


def scores(predictions, y):
    """Metric -> its value for each row of predictions."""
    right = np.atleast_2d(predictions) == y
    recalls = {f"recall_{label}": right[:, y == label].mean(axis=1) for label in np.unique(y)}
    return {
        "accuracy": right.mean(axis=1),
        "balanced_accuracy": np.mean(list(recalls.values()), axis=0),
        **recalls,
    }


def brute_force(predict, y, y_test, threat):
    """The worst score at each budget, and the fewest flips that change each prediction (4: more than 3)."""
    sizes, predictions = map(
        np.array, zip(*((size, predict(new)) for size, new in all_labellings(y, threat)), strict=True)
    )
    worst = {
        name: np.array([each[sizes <= k].min() for k in BUDGETS])
        for name, each in scores(predictions, y_test).items()
    }
    return worst, np.where(predictions != predictions[0], sizes[:, None], 4).min(axis=0)


def forest_predictor(model, X_test):
    """Recounts the leaves; `test_labels_do_not_shape_the_structure` shows that a refit does no more."""
    shared = model.apply(X_test)[:, None, :] == model.leaves_
    weights = (shared * np.ceil(2.0**36 / shared.sum(axis=1, keepdims=True))).sum(axis=2)
    return lambda labels: (weights @ (labels[:, None] == np.arange(4))).argmax(axis=1)


def ensemble_predictor(model, X, X_test):
    """Refits each member whose labels are new."""
    seeds = np.random.default_rng(model.seed_).integers(2**31 - 1, size=len(model.parts_))

    @cache
    def votes(member, labels):
        tree = DecisionTreeClassifier(random_state=seeds[member]).fit(X[model.parts_[member]], labels)
        return tree.predict(X_test)[:, None] == np.arange(4)

    members = [(member, rows) for member, rows in enumerate(model.parts_) if len(rows)]
    return lambda labels: sum(votes(member, tuple(labels[rows])) for member, rows in members).argmax(axis=1)


def assert_sound(model, predict, y, X_test, y_test, threat, **options):
    np.testing.assert_array_equal(predict(y), model.predict(X_test))
    worst, fewest = brute_force(predict, y, y_test, threat)
    proof = certify(model, X_test, y_test, BUDGETS, **threat, **options)
    radius = radii(model, X_test, **threat)["radius"].to_numpy()
    assert (np.minimum(radius, 3) < fewest).all()
    for name, values in worst.items():
        assert (proof[name] <= values + 1e-12).all(), name
        assert proof[name][0] == pytest.approx(values[0])
    return proof, worst, radius, fewest


@pytest.mark.parametrize("seed", range(60))
def test_one_tree_is_exact(seed):
    X, y, X_test, y_test, threat = random_problem(seed, 12)
    model = CertifiedForest(n_leaves=1 + seed % 5, random_state=seed).fit(X, y)
    proof, worst, radius, fewest = assert_sound(
        model, forest_predictor(model, X_test), y, X_test, y_test, threat
    )
    assert proof["exact"].all()
    np.testing.assert_array_equal(np.minimum(radius + 1, 4), fewest)
    for name, values in worst.items():
        np.testing.assert_allclose(proof[name], values)


@pytest.mark.parametrize("seed", range(30))
def test_the_returned_flips_reach_the_floor_on_a_refit(seed):
    X, y, X_test, y_test, threat = random_problem(seed, 40)
    model = CertifiedForest(n_leaves=2 + seed % 4, random_state=seed).fit(X, y)
    metric = ["accuracy", "balanced_accuracy", f"recall_{y_test[0]}"][seed % 3]
    proof = certify(model, X_test, y_test, [3, 11, 1000], flips_for=metric, **threat)
    allowed = allowed_flips(y, **threat)
    for budget, floor, flips in zip(proof["budget"], proof[metric], proof["flips"], strict=True):
        assert len(flips) <= budget
        assert all(label in allowed[row] for row, label in flips.items())
        labels = y.copy()
        labels[list(flips)] = list(flips.values())
        assert scores(clone(model).fit(X, labels).predict(X_test), y_test)[metric] == pytest.approx(floor)


@pytest.mark.parametrize("seed", range(40))
def test_several_trees_are_sound(seed):
    X, y, X_test, y_test, threat = random_problem(seed, 13)
    model = CertifiedForest(2 + seed % 3, n_leaves=2 + seed % 4, random_state=seed).fit(X, y)
    proof, *_ = assert_sound(model, forest_predictor(model, X_test), y, X_test, y_test, threat)
    assert not proof["exact"].any()


@pytest.mark.parametrize("seed", range(30))
def test_hash_bagging_is_sound(monkeypatch, seed):
    if seed % 3:
        monkeypatch.setattr(collective, "_MOST_CHOICES", 0)
    X, y, X_test, y_test, threat = random_problem(seed, 11)
    n_estimators, max_samples = [(7, None), (20, None), (9, 0.2), (4, 0.1), (8, 0.25)][seed % 5]
    model = HashBagging(None, n_estimators, max_samples, random_state=seed).fit(X, y)
    time_limit = [10, 10, 0.002][seed % 3]
    assert_sound(
        model, ensemble_predictor(model, X, X_test), y, X_test, y_test, threat, time_limit=time_limit
    )
