import numpy as np
import pandas as pd
import pytest

from timberguard import rate_reporters, scan


def votes(errors, n_items=300, seed=0):
    """Every reporter votes on every item, and errs at a rate of their own."""
    rng = np.random.default_rng(seed)
    item, who = np.divmod(np.arange(n_items * len(errors)), len(errors))
    truth = rng.integers(2, size=n_items)[item]
    return truth ^ (rng.random(len(item)) < np.array(errors)[who]), who, item, truth


def test_careful_reporters_outweigh_a_careless_majority():
    y, who, item, truth = votes([0.03, 0.03, 0.4, 0.4, 0.4, 0.4, 0.4])
    majority = pd.Series(y).groupby(item).transform("mean") > 0.5
    consensus = scan(None, y, reporters=who, groups=item)["consensus"]
    assert (consensus != truth).mean() < (majority != truth).mean() / 2


def test_features_settle_what_the_votes_leave_open():
    y, who, item, truth = votes([0.3] * 3)
    X = np.random.default_rng(1).normal(size=(300, 2))[item] + 3 * truth[:, None]
    with_features, without = (scan(rows, y, reporters=who, groups=item)["consensus"] for rows in (X, None))
    assert (with_features != truth).mean() < (without != truth).mean() / 3


def test_confidence_allows_for_items_that_mislead_everyone():
    y, who, item, truth = votes([0.15] * 7, n_items=600)
    y = y ^ (item % 12 == 0)
    found = scan(None, y, reporters=who, groups=item)
    assert found["confidence"].mean() == pytest.approx((found["consensus"] == truth).mean(), abs=0.05)


def test_reporters_are_ranked_by_their_error_and_not_by_their_volume():
    y, who, item, _ = votes([0.05, 0.05, 0.05, 0.2, 0.4])
    kept = (who != 4) | (item < 40)
    scores = rate_reporters(None, y[kept], who[kept], groups=item[kept])["score"]
    assert scores.sort_index()[:4].to_numpy() == pytest.approx([0.05, 0.05, 0.05, 0.2], abs=0.05)
    assert scores.idxmax() == 4


def test_an_answer_settles_its_item():
    y, who, item, truth = votes([0.1] * 5)
    found = scan(None, y, reporters=who, groups=item, reviewed={0: 1 - truth[0]})
    assert (found["likely_label"][item == 0] == 1 - truth[0]).all()


def test_a_mistake_that_the_whole_crowd_makes_is_no_ring():
    rng = np.random.default_rng(0)
    item, who = (
        np.repeat(np.arange(800), 10),
        np.ravel([rng.choice(60, 10, replace=False) for _ in range(800)]),
    )
    truth = rng.integers(4, size=800)[item]
    confused = (truth == 0) & (rng.random(len(item)) < np.where(who % 4 == 0, 0.45, 0.15))
    assert not rate_reporters(None, np.where(confused, 1, truth), who, groups=item)["accused"].any()


def test_on_a_scale_a_near_miss_counts_less_than_a_far_one():
    rng = np.random.default_rng(0)
    item, who = np.divmod(np.arange(1800), 6)
    truth = rng.integers(7, size=300)[item]
    near = (truth + rng.choice([-1, 1], 1800)).clip(0, 6)
    y = np.where(rng.random(1800) < np.where(who == 0, 0.6, 0.15), near, truth)
    y = np.where((who == 1) & (rng.random(1800) < 0.25), 6 - truth, y)
    ratings = rate_reporters(None, y, who, groups=item)
    assert ratings["score"].idxmax() == 1 and not ratings["accused"][0]
