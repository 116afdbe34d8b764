import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, audit
from timberguard.data.giveaways import giveaways

rng = np.random.default_rng(0)
y = rng.random(2000) < 0.1
HONEST = pd.DataFrame(
    {
        "id": [f"r{row}" for row in range(2000)],
        "telling": y ^ (rng.random(2000) < 0.02),
        "apart": rng.normal(size=2000) + 20 * y,
        "constant": 1,
    }
)
LEAKS = {
    "in words": np.where(y, "fraud", "fine"),
    "a finer code": np.where(y, rng.integers(1, 5, 2000), 0),
    "filled in later": np.where(y, rng.random(2000), np.nan),
    "an amount refunded": np.where(y, rng.random(2000), 0),
}


def test_copies_of_the_label_are_named_and_strong_features_are_not():
    assert giveaways(HONEST.assign(**LEAKS), y) == list(LEAKS)


def test_an_audit_refuses_one_by_name():
    with pytest.raises(InputError, match="'outcome' gives the label away"):
        audit(DecisionTreeClassifier(), HONEST.assign(outcome=y), y)
