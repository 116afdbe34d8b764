"""Over random tables, a gate never passes a class that is badly flipped. Plain honest tables do pass."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import audit
from timberguard.data import Dataset
from timberguard.labels.evidence.trusted import trusted_evidence

TREE = DecisionTreeClassifier(min_samples_leaf=3)
QUICK = {"budgets": [2], "time_limit": 0.01, "defenses": []}
ODD_COLUMNS = {
    "constant": lambda rng, is_new: np.ones(len(is_new)),
    "week": lambda rng, is_new: 31 + is_new,
    "batch": lambda rng, is_new: np.where(is_new, "new", "old"),
    "day": lambda rng, is_new: pd.date_range("2025-01-01", periods=len(is_new), freq="h"),
    "number": lambda rng, is_new: np.arange(len(is_new)),
    "key": lambda rng, is_new: [f"k{row}" for row in rng.permutation(len(is_new))],
    "shop": lambda rng, is_new: rng.choice(list("pqrs"), len(is_new)),
    "gaps": lambda rng, is_new: np.where(rng.random(len(is_new)) < 0.4, np.nan, rng.random(len(is_new))),
    "added": lambda rng, is_new: np.where(is_new, rng.random(len(is_new)), np.nan),
}


def draw(rng, old_rows, new_rows, shares, apart):
    """The trusted rows and then the table's, with their true classes."""
    truth = rng.choice(len(shares), old_rows + new_rows, p=shares)
    X = pd.DataFrame(rng.normal(size=(len(truth), 4)) + apart * np.eye(4)[truth]).add_prefix("f")
    return X, truth, np.arange(len(truth)) >= old_rows


def poisoned(rng):
    """Odd rows, of which the new ones have lost 60 to 90% of class 0."""
    shares = [[0.5, 0.5], [0.12, 0.88], [0.8, 0.2], [0.2, 0.4, 0.4]][rng.integers(4)]
    sizes = rng.choice([15, 80, 300, 600]), rng.choice([150, 300, 600])
    X, truth, is_new = draw(rng, *sizes, shares, apart=rng.choice([1, 3, 6]))
    order = X["f0"] if rng.random() < 0.5 else pd.Series(rng.random(len(X)))
    flipped = order.where(is_new & (truth == 0)).rank(pct=True, ascending=False) <= rng.uniform(0.6, 0.9)
    for name in rng.choice(list(ODD_COLUMNS), rng.integers(4), replace=False):
        X[str(name)] = ODD_COLUMNS[name](rng, is_new)
    if rng.random() < 0.2:
        X["f0"] += rng.choice([2, 10]) * is_new
    return X, truth, np.where(flipped, 1, truth), is_new


def against_trusted_rows(rng):
    """A table and its trusted rows, which may miss a region or a class, or be partly in the table."""
    X, truth, y, is_new = poisoned(rng)
    covered = [X["f0"] < 0.5, truth > 0, True, True, True][rng.integers(5)]
    trusted = ~is_new & (covered | (np.arange(len(y)) == 0))
    # So few old rows stay that the table's class is still badly flipped.
    table = is_new | (np.arange(len(y)) < rng.choice([0, is_new.sum() // 8]))
    return X[table], y[table], (X[trusted], truth[trusted])


def gated(rng):
    """The arguments of an audit with trusted rows, or with a threshold that the flips violate."""
    if rng.random() < 0.5:
        X, y, trusted = against_trusted_rows(rng)
        settings = {"trusted": trusted, "fail_under": [None, "accuracy=0.1"][rng.integers(2)]}
    else:
        # No model can tell the rows that were flipped at random from the rest of their class.
        X, truth, _, is_new = poisoned(rng)
        X, truth = X[is_new], truth[is_new]
        y = np.where((truth == 0) & (rng.random(len(X)) < 0.6), 1, truth)
        metric = rng.choice(["f1", "recall", "f1:0", "precision:0", "balanced_accuracy", "slice_recall"])
        settings = {"fail_under": f"{metric}=0.9"}
    splits = [
        {},
        {"times": np.arange(len(y))},
        {"times": np.where(y == 0, -1, np.arange(len(y)))},
        {"groups": rng.integers(12, size=len(y))},
    ]
    return {"X": X, "y": y} | settings | splits[rng.integers(4)]


@pytest.mark.parametrize("seed", range(3))
def test_a_gate_never_passes_a_badly_flipped_class(seed):
    report = audit(TREE, **gated(np.random.default_rng(seed)), **QUICK)
    assert not report.passed and "Gate passed" not in report._repr_html_()


@pytest.mark.parametrize("seed", range(12))
def test_trusted_rows_find_a_badly_flipped_class_or_say_that_they_cannot(seed):
    X, y, trusted = against_trusted_rows(np.random.default_rng([seed, 1]))
    data = Dataset.of(X, y)
    evidence = trusted_evidence(data, data.alike("trusted", trusted), seed)
    assert evidence.found or not evidence.details["conclusive"]


@pytest.mark.parametrize("columns", [[], ["week", "gaps"]])
def test_an_honest_table_passes(columns):
    rng = np.random.default_rng(0)
    X, y, is_new = draw(rng, 400, 400, [0.4, 0.6], apart=4)
    X = X.assign(**{name: ODD_COLUMNS[name](rng, is_new) for name in columns})
    trusted, fail_under = (X[~is_new], y[~is_new]), None if columns else "f1=0.7"
    assert audit(TREE, X[is_new], y[is_new], trusted=trusted, fail_under=fail_under, **QUICK).passed
