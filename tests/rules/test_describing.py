import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.data import Dataset
from timberguard.labels.evidence import describe


def test_it_finds_the_rule_behind_the_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 70, 20_000), "shop type": rng.choice(list("abcd"), 20_000)})
    X["noise"] = rng.random(20_000)
    rows = X.eval("age > 60 and `shop type` == 'c'").to_numpy()
    assert str(describe(Dataset.of(X, rows), rows)) == "age > 60 and `shop type` == 'c'"
    assert str(describe(Dataset.of(X, rows), rows, among=X["age"].to_numpy() > 60)) == "`shop type` == 'c'"


def test_scattered_rows_have_no_rule():
    rng = np.random.default_rng(0)
    rows = rng.random(2000) < 0.3
    assert describe(Dataset.of(rng.random((2000, 4)), rows), rows) is None


def test_sparse_columns_go_by_position():
    X = sparse.random_array((300, 1000), density=0.1, format="csr", rng=0)
    rows = X[:, [777]].toarray()[:, 0] > 0
    assert str(describe(Dataset.of(X, rows), rows)) == "`777` > 0"
