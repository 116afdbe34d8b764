import numpy as np
import pandas as pd
import pytest

from timberguard.errors import InputError


def test_each_kind_of_column(read, clean):
    table = read(clean)
    assert table.kinds == {"joined": "date", "balance": "number", "city": "category", "member": "boolean"}
    assert table.X.iloc[1].tolist() == [pd.Timestamp("2024-02-02"), -468.75, "São Paulo", False]
    assert table.X["balance"].isna().tolist() == [row == 4 for row in range(30)]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "12"], ",", [1234.5, 12]),
        (["1,234", "999"], ",", [1234, 999]),
        (["1.234,5", "1 234,5", "2.000"], ";", [1234.5, 1234.5, 2000]),
        (["0,125", "1,250"], ";", [0.125, 1.25]),
        (["(12.5)", "3-", "\u22124", "$5", "50%", "1e3"], ",", [-12.5, -3, -4, 5, 0.5, 1000]),
        (["1", " ", "?", "n/a", "#DIV/0!", "-"], ",", [1, *[np.nan] * 5]),
    ],
)
def test_numbers(cells, separator, expected, read_column):
    np.testing.assert_array_equal(read_column(cells, separator), expected)


def test_numbers_keep_every_bit(read_column):
    numbers = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-20, 20, 0.2)
    np.testing.assert_array_equal(read_column(numbers), numbers)
    np.testing.assert_array_equal(
        read_column([repr(n).replace(".", ",") for n in numbers.tolist()], ";"), numbers
    )


def test_a_mark_that_can_mean_two_things(read_column):
    with pytest.raises(InputError, match=r"'1\.234'.*--decimal"):
        read_column(["1.234", "999"], ";")
    assert read_column(["1.234", "999"], ";", decimal=",").tolist() == [1234, 999]
    assert read_column(["1.234", "999"], ";", decimal=".").tolist() == [1.234, 999]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"])
def test_dates(pattern, read_column):
    days = pd.to_datetime(["2024-01-31", "2024-02-03"])
    assert read_column(days.strftime(pattern)).tolist() == days.tolist()


def test_dates_that_can_mean_two_things(read_column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match="--dates day-first"):
        read_column(cells)
    assert read_column(cells, dates="day-first").dt.month.tolist() == [2, 4]
    assert read_column(cells, dates="month-first").dt.month.tolist() == [1, 3]


def test_a_word_among_numbers_is_named_with_its_remedies(read_column):
    cells = [*map(str, range(0, 60, 2)), "unknown"]
    with pytest.raises(InputError, match=r"'x'.*row 30 \(line 32\) has 'unknown'.*--missing.*--category"):
        read_column(cells)
    assert read_column(cells, missing=["unknown"]).isna().sum() == 1
    assert read_column(cells, category=["x"]).tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4", "5more"],
        ["None", "Some", "Much"],
        ["NA", "EU", "APAC", "SA"],
        ["a", "A"],
        ["1.2.3", "1.2.4"],
    ],
)
def test_categories_stay_as_written(cells, read_column):
    assert read_column(cells * 2).tolist() == cells * 2


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "1e39"])
def test_values_beyond_a_model_are_named(cell, read_column):
    with pytest.raises(InputError, match=r"'x'.* in row 2"):
        read_column(["1", "", cell])
