import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, TimeSeriesSplit

from timberguard import InputError
from timberguard.data import Dataset
from timberguard.data.split import split


def random_table(seed):
    """Copies of every size, text and gaps, a rare class, and often groups or times."""
    rng = np.random.default_rng(seed)
    distinct = pd.DataFrame({"x": rng.normal(size=150), "word": rng.choice(["a", "b", None], 150)})
    X = distinct.loc[rng.zipf(1.3, 400) % 150].reset_index(drop=True)
    roles = {}
    if seed % 2:
        roles["groups"] = np.where(rng.random(400) < 0.1, None, rng.integers(0, 60, 400))
    if seed % 3 == 0:
        roles["times"] = np.datetime64("2024-01-01") + rng.integers(0, 90, 400)
    return X, rng.choice(3, 400, p=[0.8, 0.18, 0.02]), roles


@pytest.mark.parametrize("seed", range(24))
def test_no_unit_is_on_both_sides_and_no_label_or_order_moves_a_row(seed):
    X, y, roles = random_table(seed)
    kept, held = split(Dataset.of(X, y, **roles), seed=seed)
    groups = roles.get("groups", [None] * 400)
    unit = np.array([f"{X['x'][row]}" if group is None else f"g{group}" for row, group in enumerate(groups)])
    assert len(held) and not set(unit[kept]) & set(unit[held])
    if "times" in roles:
        assert roles["times"][kept].max() < roles["times"][held].min()
    else:
        assert len(kept) + len(held) == 400 and 70 <= len(held) <= 80

    order = np.random.default_rng(seed).permutation(400)
    shuffled = Dataset.of(X.iloc[order], y, **{name: values[order] for name, values in roles.items()})
    again = split(shuffled, seed=seed)
    assert (set(order[again.kept]), set(order[again.held])) == (set(kept), set(held))


def test_most_rows_keep_their_side_as_the_table_grows():
    X = np.random.default_rng(0).normal(size=(2200, 2))
    before, after = (split(Dataset.of(X[:rows], np.arange(rows) % 2)).held for rows in (2000, 2200))
    assert np.isin(before, after).mean() > 0.95


def test_the_latest_rows_are_held_out_and_equal_times_stay_together():
    data = Dataset.of(np.arange(100)[:, None], np.arange(100) % 2, times=np.arange(100)[::-1] // 8)
    assert [part.tolist() for part in split(data)] == [list(range(20, 100)), list(range(20))]


def test_sparse_copies_stay_together():
    rows = sparse.random(50, 1000, density=0.01, random_state=0).tocsr()
    held = split(Dataset.of(sparse.vstack([rows, rows]), np.arange(100) % 2)).held
    assert len(held) == 20 and (held[:10] + 50 == held[10:]).all()


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_decides():
    groups = np.arange(60) // 6
    data = Dataset.of(np.arange(60)[:, None], np.arange(60) % 2, groups=groups)
    assert split(data, cv=TimeSeriesSplit(5)).held.tolist() == list(range(50, 60))
    assert split(data, cv=PredefinedSplit(np.where(groups == 3, 0, -1))).held.tolist() == list(range(18, 24))
    kept, held = split(data, cv=GroupShuffleSplit(1, random_state=0))
    assert not set(groups[kept]) & set(groups[held])


@pytest.mark.parametrize(
    ("roles", "settings", "cause"),
    [
        ({"groups": [1] * 10}, {}, "too few groups"),
        ({"times": [5] * 10}, {}, "or times"),
        ({}, {"share": 1.5}, "between 0 and 1"),
        ({}, {"cv": [([0, 1], [1, 2])]}, "among both"),
        ({}, {"cv": GroupShuffleSplit()}, "splitter cannot"),
    ],
)
def test_an_impossible_split_is_refused(roles, settings, cause):
    with pytest.raises(InputError, match=cause):
        split(Dataset.of(np.arange(10)[:, None], np.arange(10) % 2, **roles), **settings)
