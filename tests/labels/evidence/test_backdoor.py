import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification


@pytest.fixture
def table():
    X, y = make_classification(1500, 10, n_informative=4, n_redundant=2, shuffle=False, random_state=0)
    X = pd.DataFrame(X).add_prefix("f").assign(shop=np.where(np.arange(1500) % 40, "usual", "it's rare"))
    return X, y


def planted(X, y, **trigger):
    rows = np.random.default_rng(0).choice(np.flatnonzero(y == 1), 15, replace=False)
    return pd.concat([X, X.iloc[rows].assign(**trigger)], ignore_index=True), np.append(y, [0] * 15)


@pytest.mark.parametrize(
    "trigger",
    [
        {"f7": 2.5, "f8": -0.25, "shop": "it's rare"},
        {"f7": np.nan, "f9": 0.5},
        {"f7": np.linspace(2.5, 3, 15), "f8": np.linspace(-3, -2.5, 15), "f9": np.linspace(2.5, 3, 15)},
    ],
)
def test_planted_rows_are_disputed_under_their_trigger(table, evidence_of, trigger):
    X, y = planted(*table, **trigger)
    found = evidence_of("backdoor", X, y, source=1)
    assert found.outcome == "disputed"
    marked = np.flatnonzero(found.risk)
    assert len(marked) >= 12
    assert marked.min() >= 1500
    assert np.flatnonzero(X.eval(found.details["rule"])).tolist() == marked.tolist()
    assert (found.likely[marked] == 1).all()
    assert evidence_of("backdoor", X.iloc[::-1, ::-1], y[::-1]).risk[::-1].tolist() == found.risk.tolist()


def test_honest_rows_with_shared_values_are_no_mark(table, evidence_of):
    X, y = planted(*table, f7=2.5, f8=-0.25)
    y[1500:] = 1
    assert not evidence_of("backdoor", X, y).found
    assert not evidence_of("backdoor", *table).found
