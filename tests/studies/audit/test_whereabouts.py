import numpy as np
import pandas as pd

from timberguard.studies.audit.whereabouts import whereabouts


def test_the_features_that_pick_out_the_flips_come_first():
    rows = np.arange(100)
    X = pd.DataFrame(
        {
            "noise": np.random.default_rng(0).normal(size=100),
            "amount": rows * 1.5,
            "shop": np.where(rows < 15, "kiosk", "mall"),
            "same": 1,
        }
    )
    found = whereabouts(X, rows < 60, rows[:10], seed=0)
    assert found["features"][:2] == [
        {"feature": "amount", "condition": "≤ 13.5", "flipped": 1, "spared": 0},
        {"feature": "shop", "condition": "is kiosk", "flipped": 1, "spared": 0.1},
    ]
    assert "same" not in [line["feature"] for line in found["features"]]
    assert pd.DataFrame(found["points"])["group"].value_counts().tolist() == [50, 40, 10]


def test_one_constant_feature_and_a_class_flipped_whole_still_give_a_map():
    found = whereabouts(np.ones((6, 1)), np.arange(6) < 3, np.arange(3), seed=0)
    assert (len(found["points"]), found["features"]) == (6, [])
