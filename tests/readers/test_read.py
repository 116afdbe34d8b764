import pandas as pd
import pytest

from timberguard.errors import InputError

ROWS = range(40)


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("ID", [3 * row for row in ROWS], True),
        ("customerID", [f"{row}-x" for row in ROWS], True),
        ("Invoice No.", [3 * row for row in ROWS], True),
        ("Unnamed: 0", ROWS, True),
        ("", ROWS, True),
        ("tag", [f"C-{row:04}" for row in ROWS], True),
        ("store_id", [row % 5 for row in ROWS], False),
        ("ID", [row + 0.5 for row in ROWS], False),
        ("day", ROWS, False),
        ("paid", [31 * row for row in ROWS], False),
        ("index", [17 * row for row in ROWS], False),
        ("weight", [f"{row + 10}kg" for row in ROWS], False),
        ("when", [f"01-Jan-{1980 + row}" for row in ROWS], False),
        ("message", [f"call me on {row}" for row in ROWS], False),
    ],
)
def test_ids_are_told_from_features(name, cells, is_id, read):
    table = read(pd.DataFrame({name: cells, "x": 1.5, "y": [row % 2 for row in ROWS]}))
    assert (table.ids.shape[1], table.X.shape[1]) == ((1, 1) if is_id else (0, 2))


def test_columns_of_one_name_are_all_kept(read):
    table = read("x,x (2),x,x,y\n1.5,2.5,3.5,4.5,a\n5.5,6.5,7.5,8.5,b\n")
    assert table.X.iloc[0].to_dict() == {"x": 1.5, "x (2)": 2.5, "x (3)": 3.5, "x (4)": 4.5}


def test_options_override_the_roles(read, clean):
    table = read(clean.assign(spare=""), "outcome", ids=["city"], drop=["member"], keep=["customer_id"])
    assert list(table.X) == ["customer_id", "joined", "balance"]
    assert table.left_out == {"city": "id", "member": "dropped", "spare": "empty"}
    with pytest.raises(InputError, match="both the label and dropped"):
        read(clean, "outcome", drop=["outcome"])


def test_results_carry_the_files_rows_and_ids(read, clean):
    part = read(clean).take([5, 9, 20])
    listed = part.identify(pd.DataFrame({"risk": [0.9, 0.8]}), [2, 0])
    assert list(listed) == ["row", "line", "customer_id", "risk"]
    assert listed.to_numpy().tolist() == [[20, 22, "00140", 0.9], [5, 7, "00035", 0.8]]


def test_a_spreadsheets_date_serials_are_dates_under_a_dates_name(read):
    table = read("ReportDate,salary,y\n45322,45322,a\n45323.25,45323,b\n")
    assert table.X["ReportDate"].tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01 06:00")]
    assert table.kinds["salary"] == "number"
    assert read("day,y\n1,a\n31,b\n").kinds == {"day": "number"}
    train = read("x,y\n2024-01-05,a\n2024-01-06,b\n")
    assert read("x,y\n45322,a\n", name="test.csv", like=train).X["x"][0] == pd.Timestamp("2024-01-31")


def test_a_test_file_is_matched_by_name(read, clean):
    train = read(clean)
    other = clean[:2].assign(city=["köln", "Bern"], outcome="Fraud.", extra=1).drop(columns="customer_id")
    test = read(other.iloc[:, ::-1].rename(columns=str.upper), name="test.csv", like=train)
    assert list(test.X) == list(train.X)
    assert test.X["city"].tolist() == ["Köln", "Bern"]
    assert test.X["city"].cat.codes[0] == train.X["city"].cat.codes[2]
    assert test.y.tolist() == ["fraud", "fraud"]


def test_a_test_file_without_a_header_is_matched_by_place(read, clean):
    train = read(clean)
    test = read(clean.to_csv(index=False, header=False), "outcome", name="test.csv", like=train)
    pd.testing.assert_frame_equal(test.X, train.X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="city"), "lacks the column 'city'"),
        (lambda frame: frame.assign(outcome="other"), "Unknown class 'other'"),
        (lambda frame: frame.assign(balance="high"), "'balance' holds numbers"),
    ],
)
def test_a_test_file_that_does_not_match(change, message, read, clean):
    with pytest.raises(InputError, match=f"test.csv: .*{message}"):
        read(change(clean), name="test.csv", like=read(clean))
