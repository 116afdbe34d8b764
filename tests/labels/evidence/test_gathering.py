import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from timberguard.data import Dataset
from timberguard.labels.scan import scan_dataset

RNG = np.random.default_rng(0)
TABLES = {
    "three rows": (RNG.random((3, 2)), [0, 1, 0]),
    "one distinct row": (np.ones((60, 2)), np.arange(60) % 2),
    "a class of one row": (RNG.random((60, 2)), np.arange(60) == 5),
    "many classes": (RNG.random((60, 3)), np.arange(60) // 4),
    "gaps": (
        pd.DataFrame({"a": np.nan, "b": RNG.choice(["x", None], 60), "c": RNG.random(60)}),
        np.arange(60) % 2,
    ),
    "text": (pd.Series([f"win {n % 7} prizes on day {n}" for n in range(60)]), np.arange(60) % 2),
    "sparse": (sparse.random_array((60, 2000), density=0.02, format="csr", rng=0), np.arange(60) % 2),
}


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The number of unique classes")
@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("distinct", [1, 2, 1000])
def test_odd_tables_without_an_attack_give_no_evidence(kind, distinct):
    X, y = TABLES[kind]
    ids = np.arange(len(y)) // 2 % distinct
    data = Dataset.of(X, y, reporters=ids, times=ids)
    result = scan_dataset(data, trusted=data.take(np.arange(min(distinct, len(y)))), seed=0)
    found = result.evidence.values()
    assert [(evidence.kind, evidence.found) for evidence in found] == [
        (name, False) for name in ("labels", "reporters", "time", "trusted", "backdoor")
    ]
    assert all((evidence.risk < 1 / 3).all() for evidence in found)
    json.dumps([evidence.to_plain() for evidence in found], allow_nan=False)
