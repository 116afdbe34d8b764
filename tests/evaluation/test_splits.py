import numpy as np
import pytest

from timberguard import InputError
from timberguard.evaluation.splits import holdout


def test_is_a_seeded_stratified_partition_in_which_rare_classes_survive():
    y = np.repeat(["a", "b", "c", "d"], [100, 50, 2, 1])
    kept, held = holdout(y, seed=1)
    assert sorted([*kept, *held]) == list(range(len(y)))
    assert [np.sum(y[held] == label) for label in "abcd"] == [20, 10, 1, 0]
    assert held.tolist() == holdout(y, seed=1)[1].tolist() != holdout(y, seed=2)[1].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_equal_rows_stay_on_one_side(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(12, size=(300, 2)), rng.integers(2, size=300)
    kept, held = holdout(y, seed=seed, X=X)
    assert not set(map(tuple, X[kept])) & set(map(tuple, X[held]))
    assert abs(len(held) - 60) <= 3


@pytest.mark.parametrize(("y", "share"), [([0, 1], 0.2), ([0, 0, 1, 1], 1)])
def test_an_impossible_split_is_refused(y, share):
    with pytest.raises(InputError):
        holdout(y, share)
