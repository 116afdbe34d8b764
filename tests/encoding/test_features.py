import datetime

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from timberguard.encoding import FeatureEncoder
from timberguard.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["b", None, "a"], [1, NAN, 0]),
        (pd.Series(["b", 3, "a"], dtype=object), [2, 0, 1]),
        (pd.Series([1, None, 2.5], dtype=object), [1, NAN, 2.5]),
        (pd.Series([True, pd.NA, False], dtype=object), [1, NAN, 0]),
        (pd.array([1, None, 3], dtype="Int64"), [1, NAN, 3]),
        (pd.array([True, None, False], dtype="boolean"), [1, NAN, 0]),
        (pd.array([1.5, None, 3], dtype="float64[pyarrow]"), [1.5, NAN, 3]),
        (pd.Categorical(["low", "high", None], ["low", "high"], ordered=True), [0, 1, NAN]),
        (pd.to_datetime(["1970-01-02", None, "1970-01-01"]), [86400, NAN, 0]),
        ([datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 1)], [86400, NAN, 0]),
        (pd.to_timedelta(["1min", None, "2s"]), [60, NAN, 2]),
        ([None, None, None], [NAN, NAN, NAN]),
    ],
)
def test_reads_each_kind_of_column(column, expected):
    assert_array_equal(FeatureEncoder().fit_transform(pd.DataFrame({"x": column}))[:, 0], expected)


def test_containers_agree():
    rows = [[1.0, 0.0], [0.0, 4.0]]
    for X in (rows, np.array(rows), pd.DataFrame(rows), sparse.csr_array(rows)):
        assert_array_equal(FeatureEncoder().fit_transform(X), rows)
    assert_array_equal(FeatureEncoder().fit_transform([[10, "b"], [9, "a"]]), [[10, 1], [9, 0]])


def test_result_is_a_copy():
    X = np.ones((2, 2))
    assert not np.shares_memory(X, FeatureEncoder().fit_transform(X))


def test_frames_match_by_name_and_unseen_values_pass():
    train = pd.DataFrame({"size": [1, 2], "colour": ["red", "blue"]})
    new = pd.DataFrame({"colour": ["green", "red"], "extra": 0, "size": [5, 6]})
    assert_array_equal(FeatureEncoder().fit(train).transform(new), [[5, -1], [6, 1]])
    assert_array_equal(FeatureEncoder("onehot").fit(train).transform(new), [[5, 0, 0], [6, 0, 1]])
    with pytest.raises(InputError, match="lacks the column 'size'"):
        FeatureEncoder().fit(train).transform(new[["colour"]])


def test_a_text_column_may_be_empty_in_training():
    encoder = FeatureEncoder().fit(pd.DataFrame({"note": [None, None]}))
    assert_array_equal(encoder.transform(pd.DataFrame({"note": ["late", None]})), [[-1], [NAN]])


def test_integer_categories_match_floats():
    encoder = FeatureEncoder().fit(pd.DataFrame({"x": pd.Categorical([7, 8])}))
    assert_array_equal(encoder.transform(pd.DataFrame({"x": [8.0, NAN]})), [[1], [NAN]])


def test_one_hot_width_is_bounded_and_keeps_the_commonest():
    X = pd.DataFrame({"name": [f"n{i}" for i in range(500)] + ["z"] * 3})
    encoded = FeatureEncoder("onehot", scale="standard").fit_transform(X)
    assert encoded.shape[1] == 32
    assert encoded[:, -1].sum() == 3


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (None, [0, 2, 2, 8]),
        ("minmax", [0, 0.25, 0.25, 1]),
        ("standard", [-1, -1 / 3, -1 / 3, 5 / 3]),
    ],
)
def test_imputes_then_scales(scale, expected):
    X = np.array([[0, NAN], [2, NAN], [NAN, NAN], [8, NAN]])
    encoded = FeatureEncoder(scale=scale, impute=True).fit_transform(X)
    assert_allclose(encoded[:, 0], expected)
    assert_array_equal(encoded[:, 1], 0)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [0, np.inf]}), "'b' holds an infinite value .* row 1"),
        ([1, 2], "Reshape"),
        ([[1, 2], [3]], "same length"),
        (np.empty((0, 2)), "0 sample"),
        (np.array([[1j]]), "Complex"),
        (pd.DataFrame({"a": [[1], [2]]}), "one number or text"),
    ],
)
def test_refuses_bad_tables(X, message):
    with pytest.raises(InputError, match=message):
        FeatureEncoder().fit(X)


def test_quantile_scale_keeps_only_the_order():
    encoded = FeatureEncoder(scale="quantile").fit_transform([[1000], [0], [1], [2], [30]])
    assert_allclose(encoded[:, 0], [1, 0, 0.25, 0.5, 0.75])


def test_refuses_text_in_a_numeric_column():
    with pytest.raises(InputError, match="'a' held no text"):
        FeatureEncoder().fit(pd.DataFrame({"a": [1]})).transform(pd.DataFrame({"a": ["one"]}))


def test_survives_a_skops_round_trip():
    X = pd.DataFrame({"size": [1, NAN, 3], "colour": ["red", "blue", "red"]})
    encoder = FeatureEncoder("onehot", "standard", impute=True).fit(X)
    saved = skops.io.dumps(encoder)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_array_equal(loaded.transform(X[["colour", "size"]]), encoder.transform(X))


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates_beyond_the_range_of_nanoseconds(zone):
    days = np.array(["0001-01-01", "1970-01-02", "9999-12-31"], "datetime64[us]")
    X = pd.DataFrame({"ends": pd.Series(days).dt.tz_localize(zone)})
    assert_allclose(FeatureEncoder().fit_transform(X)[:, 0], days.astype("datetime64[s]").astype(float))
