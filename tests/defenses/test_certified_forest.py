import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits

from timberguard import InputError, certify
from timberguard.defenses import CertifiedForest
from timberguard.geometry import blocks
from timberguard.studies.datasets import load_dataset, paper_split

X, y = load_breast_cancer(return_X_y=True)


@pytest.mark.parametrize("trusted", [None, (X[500:], y[500:])], ids=["features", "trusted"])
def test_labels_do_not_shape_the_structure(trusted):
    other_labels = np.random.default_rng(0).integers(0, 7, 500)
    first, second = (
        CertifiedForest(3).fit(X[:500], each, trusted=trusted) for each in (y[:500], other_labels)
    )
    np.testing.assert_array_equal(first.apply(X), second.apply(X))
    np.testing.assert_array_equal(first.apply(X[:500]), first.leaves_)


def test_row_order_does_not_matter():
    forwards, backwards = CertifiedForest(2).fit(X, y), CertifiedForest(2).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(forwards.predict_proba(X), backwards.predict_proba(X))


def test_probabilities_are_the_leaves_mean_class_shares():
    model = CertifiedForest(4).fit(X, y)
    shares = [pd.Series(y).groupby(leaves).transform("mean") for leaves in model.apply(X).T]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], np.mean(shares, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    "rows", [np.zeros((9, 12)), np.eye(3), np.ones((1, 1)), np.arange(8.0)[:, None] // 4]
)
def test_no_row_meets_an_empty_leaf(rows):
    model = CertifiedForest(2, n_leaves=50).fit(rows, np.arange(len(rows)) % 2)
    anywhere = np.random.default_rng(0).normal(0, 3, (200, rows.shape[1]))
    assert model.counts_.sum(axis=2)[[0, 1], model.apply(anywhere)].min() >= 1


def test_trusted_rows_reveal_what_the_features_alone_hide():
    noise = np.random.default_rng(0).normal(size=(1500, 25))
    labels = noise[:, 7] > 0
    blind, guided = (
        CertifiedForest().fit(noise[:800], labels[:800], trusted=trusted).score(noise[1000:], labels[1000:])
        for trusted in (None, (noise[800:1000], labels[800:1000]))
    )
    assert blind < 0.8 and guided > 0.9


@pytest.mark.parametrize("trusted", [[1, 2, 3], (X[:5], y[:4])])
def test_bad_trusted_rows_are_refused(trusted):
    with pytest.raises(InputError, match="trusted"):
        CertifiedForest().fit(X, y, trusted=trusted)


def test_floors_on_spambase(data_dir):
    splits = [paper_split(*load_dataset("spambase", data_dir), seed) for seed in range(3)]
    floors = [
        certify(CertifiedForest().fit(X_train, y_train), X_test, y_test, [0, 0.01, 0.1])["accuracy"]
        for X_train, X_test, y_train, y_test in splits
    ]
    assert (np.mean(floors, axis=0) >= [0.90, 0.87, 0.65]).all()


def test_the_default_serves_many_classes():
    digits, labels = load_digits(return_X_y=True)
    assert CertifiedForest().fit(digits[::2], labels[::2]).score(digits[1::2], labels[1::2]) > 0.8


def test_leaves_do_not_depend_on_the_blocks_or_on_sparse_storage(monkeypatch):
    whole = CertifiedForest(2).fit(X, y)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 37)
    np.testing.assert_array_equal(CertifiedForest(2).fit(sparse.csr_array(X), y).leaves_, whole.leaves_)


@pytest.mark.parametrize("as_text", [False, True])
def test_words_are_never_made_dense(as_text):
    rng, topic = np.random.default_rng(0), np.arange(4000) % 2
    words = np.hstack(
        [rng.integers(30, size=(4000, 6)) + 30 * topic[:, None], rng.integers(10**5, size=(4000, 6))]
    )
    rows = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(4001) * 12), shape=(4000, 10**5))
    if as_text:
        rows = [" ".join(f"w{word}" for word in row) for row in words]
    tracemalloc.start()
    model = CertifiedForest().fit(rows[:3000], topic[:3000])
    floor = certify(model, rows[3000:], topic[3000:], [0.01])["accuracy"][0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert floor > 0.9 and peak < 2e8  # the dense table would take 2.4e9
