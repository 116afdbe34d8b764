import numpy as np
import pandas as pd
import pytest

from timberguard.data import Dataset
from timberguard.labels.scan import scan_dataset


@pytest.fixture
def payments():
    """Fraud is likely at high amounts, with some overlap."""

    def draw(rows, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"amount": rng.normal(size=rows), "age": rng.integers(18, 70, rows)})
        X["shop"] = rng.choice(list("abcd"), rows)
        return X, np.where(X["amount"] + rng.logistic(size=rows) / 6 > 0.3, "fraud", "fine")

    return draw


@pytest.fixture
def evidence_of():
    def run(kind, X, y, trusted=None, source=None, **roles):
        return scan_dataset(Dataset.of(X, y, **roles), trusted=trusted, source=source, seed=0).evidence[kind]

    return run
