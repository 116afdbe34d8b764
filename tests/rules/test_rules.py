import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from timberguard.encoding import FeatureEncoder
from timberguard.rules import Condition, Rule

DAYS = pd.to_datetime(["2024-01-01 00:00", "2024-02-01 08:30", None, "2024-02-01 09:10"])
COLUMNS = {
    "floats": [-2.5e-7, 0.1234567, np.nan, 0.1234568],
    "narrow": np.array([-0.1, 0.1, np.nan, 0.3], np.float32),
    "whole": [3, 10**12, 7, -4],
    "nullable": pd.array([1, 5, None, 9], "Int64"),
    "flags": [True, False, True, False],
    "nullable flags": pd.array([True, False, None, True]),
    "decimals": [decimal.Decimal("1.1"), decimal.Decimal(5), None, decimal.Decimal("0.3")],
    "text": ["a`b", 'it\'s "@x" & #1\n', None, "\\"],
    "nullable text": pd.array(["a", "b", None, "c"], "string"),
    "mixed": [1, "b", None, 2.5],
    "ordered": pd.Categorical(["low", "high", None, "mid"], ["low", "mid", "high"], ordered=True),
    "bands": pd.cut([1, 2, np.nan, 9], 3),
    "dates": DAYS,
    "zoned": DAYS.tz_localize("Europe/Rome"),
    "date objects": [datetime.date(2024, 1, 1), datetime.date(2024, 3, 1), None, datetime.date(1900, 1, 1)],
    "durations": pd.to_timedelta([1, 50, None, 0.5], unit="h"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_mask_and_text_pick_the_rows_that_the_encoded_test_picks(kind):
    X = pd.DataFrame({"other": 0, kind: COLUMNS[kind]})
    encoder = FeatureEncoder()
    numbers = encoder.fit_transform(X)[:, 1]
    cases = [("missing", None, np.isnan(numbers)), ("present", None, ~np.isnan(numbers))]
    for value in numbers[~np.isnan(numbers)]:
        cases += [("<=", value, numbers <= value), (">", value, numbers > value)]
        cases += [("==", value, numbers == value)]
        if encoder.categorical_[1]:
            cases += [("not in", [value, 0], ~np.isin(numbers, [value, 0]))]
    for operator, value, expected in cases:
        rule = Rule((Condition.of(X, 1, operator, value),))
        assert rule.mask(X).tolist() == expected.tolist(), rule
        assert X.eval(str(rule)).tolist() == expected.tolist(), rule


@pytest.mark.parametrize(
    "name", ["a b", "a`b", "it's #1", "class", "", 0, "@x", "a\\", "inf", "µg", "two\nlines", "\x1b[2J", "€"]
)
def test_any_column_name_can_be_evaluated(name):
    X = pd.DataFrame({name: [1, 3, 5, np.nan], "z": list("aaba")})
    rule = Rule((Condition.of(X, 0, ">", 2), Condition.of(X, 1, "==", 0), Condition.of(X, 0, "present")))
    assert X.eval(str(rule)).tolist() == [False, True, False, False]
    assert str(rule).isprintable()


def test_thresholds_are_round():
    X = pd.DataFrame({"amount": [12.3456, 27.1828], "day": DAYS[:2], "kind": ["a", "b"]})
    tests = (0, "<=", 19.7642), (1, ">", DAYS[0].timestamp()), (2, "==", 1)
    rule = Rule(tuple(Condition.of(X, *test) for test in tests))
    assert str(rule) == "amount <= 20 and day > '2024-01-01' and kind == 'b'"


def test_other_rows_are_matched_by_name_and_value():
    X = pd.DataFrame({"kind": ["b", "c"], "size": [1, 9]})
    rule = Rule((Condition.of(X, 0, "==", 0), Condition.of(X, 1, ">", 1)))
    assert rule.mask(pd.DataFrame({"size": [5, 5, 0], "kind": list("abb")})).tolist() == [False, True, False]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_arrays_have_positions(container):
    rows = [[0.0, 1.0], [0.0, 4.0]]
    rule = Rule((Condition.of(container(rows), 1, ">", 2),))
    assert rule.mask(container(rows)).tolist() == pd.DataFrame(rows).eval(str(rule)).tolist() == [False, True]
