import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, as_rows, as_table, dense, features, take_rows
from timberguard.errors import InputError

TEXTS = ["free prize", "see you", None, "free lunch"]


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_other_libraries_frames_match_by_name(frame):
    encoder = FeatureEncoder().fit(frame({"size": [1, 2], "colour": ["red", "blue"]}))
    assert_array_equal(encoder.transform(frame({"colour": ["red"], "size": [5]})), [[5, 1]])


def test_rows_are_taken_in_the_users_own_container():
    assert take_rows(pl.DataFrame({"a": [4, 5, 6]}), [2, 0]).equals(pl.DataFrame({"a": [6, 4]}))
    assert Dataset.of(np.eye(3), pl.Series("y", ["a", "b", "a"])).y.equals(pl.Series("y", ["a", "b", "a"]))


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, lambda texts: np.array(texts, object)])
def test_texts_stay_one_dimensional_and_are_compared_by_their_words(container):
    X = container(TEXTS)
    assert (as_rows(X).shape, as_table(X).shape) == ((4,), (4, 1))
    words = Dataset.of(X, [1, 0, 0, 1]).features
    assert_array_equal((words @ words.T).toarray()[0] > 0, [True, False, False, True])


def test_dicts_become_a_column_per_key():
    assert_array_equal(FeatureEncoder().fit_transform([{"a": 2}, {"b": 3}]), [[2, 0], [0, 3]])


def test_sparse_rows_equal_their_dense_copy():
    X = sparse.coo_matrix(([4.0, -8.0, np.nan, 1.0, 1.0], ([0, 1, 1, 2, 2], [0, 0, 1, 1, 1])), shape=(3, 3))
    assert_array_equal(Dataset.of(X, [0, 1, 0]).features.toarray(), X.toarray())
    scaler = FeatureEncoder(scale="minmax", impute=True, keep_sparse=True).fit(X)
    for rows in (X, X.toarray()):
        assert_allclose(scaler.transform(rows).toarray(), [[0.5, 0, 0], [-1, 0, 0], [0, 1, 0]])
    with pytest.raises(InputError, match=r"Column 0 .* row 1"):
        scaler.transform(sparse.csr_array([[1, 0, 0], [np.inf, 0, 0]]))


def test_a_matrix_too_large_to_be_dense_is_encoded_sparse_or_refused_with_its_size():
    X = sparse.eye_array(2_000_000, 500_000, format="csr")
    assert FeatureEncoder(scale="standard", keep_sparse=True).fit_transform(X).nnz == X.nnz
    for make_dense in (dense, as_table, FeatureEncoder().fit):
        with pytest.raises(InputError, match=r"2,000,000 by 500,000 numbers would need 8,000\.0 GB"):
            make_dense(X)


def test_a_data_set_reads_floats_in_place_and_cannot_change_them():
    X = np.ones((3, 2))
    numbers = Dataset.of(X, [0, 1, 0]).features
    assert np.shares_memory(X, numbers) and X.flags.writeable and not numbers.flags.writeable


def test_large_tables_are_scaled_block_by_block_to_the_same_ends(monkeypatch):
    monkeypatch.setattr(features, "_SAMPLE_ROWS", 1000)
    monkeypatch.setattr(features, "_ROWS_AT_ONCE", 1000)
    X = np.random.default_rng(0).normal(size=(20_001, 10))
    tracemalloc.start()
    scaled = FeatureEncoder(scale="minmax", impute=True).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(scaled, (X - X.min(axis=0)) / np.ptp(X, axis=0), atol=1e-12)
    assert peak < 1.5 * X.nbytes


def test_categories_that_are_numbers_keep_their_order():
    hours = pd.DataFrame({"hour": pd.Categorical([10, 2, 1])})
    assert_array_equal(FeatureEncoder().fit_transform(hours)[:, 0], [2, 1, 0])
