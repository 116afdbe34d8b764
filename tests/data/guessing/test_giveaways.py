import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, audit
from timberguard.data import Dataset
from timberguard.data.guessing import giveaways, with_guessed_roles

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
    assert giveaways(Dataset.of(HONEST.assign(**LEAKS), y)) == list(LEAKS)


@pytest.mark.parametrize("reporters", [{}, {"annotator": np.arange(750) % 11}])
def test_noise_is_no_giveaway_because_its_rows_repeat(reporters):
    item = np.repeat(np.arange(150), 5)
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 2))[item]).assign(**reporters, flag=1)
    assert giveaways(with_guessed_roles(Dataset.of(X, y[item]))) == []


def test_a_copy_is_found_in_a_table_of_few_distinct_rows():
    X = pd.DataFrame({"side": np.arange(2000) % 2, "outcome": y})
    assert giveaways(Dataset.of(X, y)) == ["outcome"]


def test_an_audit_refuses_one_by_name():
    with pytest.raises(InputError, match="'outcome' gives the label away"):
        audit(DecisionTreeClassifier(), HONEST.assign(outcome=y), y)
