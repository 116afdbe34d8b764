import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from timberguard.data.hashing import hash_parts, row_hashes

VALUES = np.random.default_rng(0).integers(0, 2, (50, 4))


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool", "object", "category", "Int64", "boolean"])
def test_equal_values_hash_alike_in_any_dtype(dtype):
    np.testing.assert_array_equal(row_hashes(pd.DataFrame(VALUES).astype(dtype)), row_hashes(VALUES * 1.0))


def test_zeros_gaps_and_text_hash_alike_in_any_form():
    plain = pd.DataFrame({"a": [0.0, np.nan, 2.0], "b": pd.Series(["x", None, "y"], dtype=object)})
    other = pd.DataFrame(
        {"c": pd.Series([-0.0, pd.NA, 2], dtype=object), "d": pd.Categorical(["x", None, "y"])}
    )
    np.testing.assert_array_equal(row_hashes(plain), row_hashes(other))


def test_a_hash_depends_on_its_own_row_and_on_all_of_it():
    hashes = row_hashes(VALUES)
    np.testing.assert_array_equal(row_hashes(VALUES[::-3]), hashes[::-3])
    assert len(set(hashes)) == len(np.unique(VALUES, axis=0))


def test_another_process_gives_the_same_hashes():
    code = "from timberguard.data.hashing import row_hashes; print(row_hashes([['spam', 1.5]])[0])"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert int(printed) == row_hashes([["spam", 1.5]])[0]


def test_functions_cut_evenly_and_independently():
    hashes = row_hashes(np.arange(16_000)[:, None])
    both = pd.crosstab(hash_parts(hashes, 4, 0), hash_parts(hashes, 4, 1))
    assert both.shape == (4, 4)
    assert (abs(both.to_numpy() - 1000) < 130).all()
