import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from timberguard.geometry.points import place
from timberguard.labels.predictions import OutOfFoldPredictor


@pytest.fixture(scope="module")
def blobs():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = rng.normal(size=(90, 4)) + 2 * np.eye(3, 4)[y]
    return X, y, OutOfFoldPredictor(X, y, 3, seed=0)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_kernel_fit_equals_a_refit_without_the_point(blobs, weighted):
    kernel, rng = blobs[2].kernel, np.random.default_rng(1)
    targets = rng.normal(size=(90, 2)).astype(np.float32)
    weights = rng.choice([0, 0.5, 1], 90).astype(np.float32) if weighted else np.ones(90, np.float32)
    fits = kernel.predict_weighted(targets, weights, np.arange(90)) if weighted else kernel.predict(targets)
    for fit, penalty in zip(fits, kernel.penalties, strict=True):
        for point in range(0, 90, 9):
            weighed = kernel.basis.T * weights * (np.arange(90) != point)
            slopes = np.linalg.solve(weighed @ kernel.basis + penalty * np.eye(90), weighed @ targets)
            assert fit[point] == pytest.approx(kernel.basis[point] @ slopes, abs=2e-3)


def test_no_view_of_an_item_reads_its_own_label(blobs):
    forest, targets = blobs[2].forest, np.zeros((90, 1), np.float32)
    targets[7] = 1
    fits = forest.predict(targets, np.ones(90, np.float32))
    assert fits[7] == pytest.approx(0, abs=1e-6)
    assert fits.max() > 0.01


def test_labels_that_only_copies_or_one_reporter_share_cannot_be_predicted():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(150, 5)), (4, 1)), np.tile(rng.integers(2, size=150), 4)
    assert np.mean(OutOfFoldPredictor(X, y, 2, 0).predict(y).argmax(axis=1) == y) < 0.65
    who = np.repeat(np.arange(5), 80)
    X, y = rng.normal(size=(400, 5)) + 6 * np.eye(5)[who], (who == 2).astype(int)
    predictor = OutOfFoldPredictor(X, y, 2, 0)
    assert predictor.predict(y)[who == 2, 1].mean() > 0.9
    apart = predictor.views_apart(y, np.ones(400, bool), who)[:, who == 2]
    assert (apart[:, :, 1] <= apart[:, :, 0] + 1e-6).all()
    assert predictor.predict(y, training=who != 2)[who == 2, 1].mean() < 0.3


def mixed_table(rng):
    words = np.array(["red", "green", "blue", "cat", "dog", "hen", "one", "two"])
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(size=200)),
            "kind": rng.choice(["a", "b", None], 200),
            "note": [" ".join(rng.choice(words, 4)) for _ in range(200)],
            "left": rng.permutation(200) % 2,
            "right": rng.permutation(200) % 2,
        }
    )


@pytest.mark.parametrize("kind", ["frame", "sparse"])
def test_the_points_do_not_depend_on_the_order_of_rows_or_columns(kind):
    rng = np.random.default_rng(0)
    X = mixed_table(rng) if kind == "frame" else sparse.csr_array(rng.random((200, 400)) < 0.05)
    rows, columns = rng.permutation(200), rng.permutation(X.shape[1])
    one, other = place(X), place(X.iloc[rows, columns] if kind == "frame" else X[rows][:, columns])
    assert np.array_equal(one.points, other.points)
    assert np.array_equal(one.point[rows], other.point)


def test_free_text_is_read_by_its_words():
    X = mixed_table(np.random.default_rng(0))[["note"]]
    y = X["note"].str.contains("cat").to_numpy(int)
    assert np.mean(OutOfFoldPredictor(X, y, 2, 0).predict(y).argmax(axis=1) == y) > 0.95
