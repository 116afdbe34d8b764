import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.auditing.flip_locations import flip_locations


def test_the_features_that_pick_out_the_flips_come_first():
    rows = np.arange(300)
    X = pd.DataFrame(
        {
            "noise": np.random.default_rng(0).normal(size=300),
            "amount": rows * 1.5,
            "shop": np.where(rows < 45, "kiosk", "mall"),
            "same": 1,
        }
    )
    found = flip_locations(X, rows < 180, rows[:30], seed=0)
    assert found["features"] == [
        {"feature": "amount", "condition": "≤ 44", "flipped": 1, "spared": 0},
        {"feature": "shop", "condition": "is kiosk", "flipped": 1, "spared": 0.1},
    ]
    assert pd.DataFrame(found["points"])["group"].value_counts().tolist() == [150, 120, 30]


def test_one_constant_feature_and_a_class_flipped_whole_still_give_a_map():
    found = flip_locations(np.ones((6, 1)), np.arange(6) < 3, np.arange(3), seed=0)
    assert (len(found["points"]), found["features"]) == (6, [])


def test_rows_drawn_at_random_show_no_pattern():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    assert flip_locations(X, np.arange(400) < 200, rng.permutation(200)[:12], seed=0)["features"] == []


def test_a_wide_sparse_matrix_and_texts_are_not_made_dense():
    rows = np.arange(200)
    wide = sparse.csr_array((np.ones(200), (rows, np.where(rows < 40, 7, rows * 9_999))), (200, 2_000_000))
    found = flip_locations(wide, rows < 150, rows[:40], seed=0)
    assert [line["feature"] for line in found["features"]] == ["column 7"]
    found = flip_locations(pd.Series([f"note {row % 9}" for row in rows]), rows < 150, rows[:40], seed=0)
    assert (len(found["points"]), found["features"]) == (200, [])
