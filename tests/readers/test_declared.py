"""Formats that declare their types are believed."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from timberguard.errors import InputError
from timberguard.readers import read_table

Y = ["a", "b", "a"]


def test_parquet_types(tmp_path):
    grade = pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True)
    columns = {
        "price": map(Decimal, ["1.250", "0.100", "2.000"]),
        "tags": ["1,2", "NA", "na"],
        "grade": grade,
    }
    columns |= {"code": ["1.10", "1.1", "2"], "y": Y}
    pq.write_table(pa.table({name: pa.array(cells) for name, cells in columns.items()}), tmp_path / "a.pq")
    table = read_table(tmp_path / "a.pq")
    assert table.X[["price", "tags", "code"]].to_dict("list") == {
        "price": [1.25, 0.1, 2],
        "tags": ["1,2", "NA", "na"],
        "code": ["1.10", "1.1", "2"],
    }
    assert table.X["grade"].array.equals(grade)
    assert read_table(tmp_path / "a.pq", like=table).X["grade"].array.equals(grade)
    assert any("--parse" in note for note in table.notes)
    assert read_table(tmp_path / "a.pq", parse="code").X["code"].tolist() == [1.1, 1.1, 2]


def test_a_folder_of_parts_with_a_repeating_index(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": Y, "year": [2023, 2024, 2024]}, index=[0, 0, 1])
    frame.to_parquet(tmp_path, partition_cols=["year"])
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path, "y").X.to_dict("list") == {"x": [0.5, 1.5, 2.5], "year": [2023, 2024, 2024]}


def test_numbers_that_pandas_stored_as_categories(tmp_path):
    pd.DataFrame({"shop": [7, 30, 7], "y": [1, 0, 1]}).astype("category").to_parquet(tmp_path / "a.pq")
    table = read_table(tmp_path / "a.pq")
    assert (table.kinds, table.y.tolist()) == ({"shop": "category"}, [1, 0, 1])


def test_workbook_types(tmp_path):
    columns = {"w": [1.125, "n/a", 2.5], "mixed": [1.125, "7", 3.125], "tags": ["1,2", "2,5", "3"]}
    pd.DataFrame(columns | {"zip": ["007", "7", "12"], "y": Y}).to_excel(tmp_path / "a.xlsx", index=False)
    X = read_table(tmp_path / "a.xlsx").X
    np.testing.assert_array_equal(X[["w", "mixed"]].T, [[1.125, np.nan, 2.5], [1.125, 7, 3.125]])
    assert X["zip"].tolist() == ["007", "7", "12"]


def test_a_list_in_one_column_does_not_make_thousands_of_another(read):
    with pytest.raises(InputError, match="--decimal"):
        read('w,tags,y\n1.250,"1,2",a\n2.500,"2,5",b\n')


def test_arff_dates_weights_and_sparse_rows(read):
    table = read(
        "@relation r\n@attribute day date \"MM.dd.yyyy'T'HH\"\n@attribute n integer\n"
        "@attribute k{Abc,ABC,null}\n"
        "@attribute c {no,yes}\n@data\n01.02.2024T05\t4\tnull\tyes, {2.5} % why\n{0 ?, 2 ABC}\n",
        name="a.arff",
    )
    assert table.X.iloc[0].tolist() == [pd.Timestamp("2024-01-02 05:00"), 4, "null"]
    assert table.X.iloc[1].tolist() == [pd.NaT, 0, "ABC"]
    assert (table.y.tolist(), table.roles["sample_weight"].tolist()) == (["yes", "no"], [2.5, 1])


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        ("M/d/yyyy h:mm a", "1/31/2024 9:05 PM"),
        ("EEEE, d MMMM y H:m:s", "Wednesday, 31 January 2024 21:5:0"),
        ("yyyyMMdd'T'HHmmX", "20240131T2205+01:00"),
        ("dd-MMM-yy HH 'o''clock' mm", "31-Jan-24 21 o'clock 05"),
    ],
)
def test_arff_date_patterns(pattern, value, read):
    head = f'@relation r\n@attribute x date "{pattern}"\n@attribute y {{a,b}}\n@data\n'
    assert read(f'{head}"{value}",a\n?,b\n').X["x"][0] == pd.Timestamp("2024-01-31 21:05")


def test_sparse_arff_rows_read_as_their_dense_twins(read):
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(40, 6)) * (rng.random((40, 6)) < 0.4)
    kinds = ["real", "{0,2,1}", "integer", "{0,1,2}", "numeric", "{0,1,2}"]
    head = "@relation r\n" + "".join(f"@attribute a{n} {kind}\n" for n, kind in enumerate(kinds)) + "@data\n"
    dense = read(head + "\n".join(",".join(map(str, row)) for row in values), name="a.arff")
    pairs = (",".join(f"{n} {value}" for n, value in enumerate(row) if value) for row in values)
    sparse = read(head + "\n".join(f"{{{row}}}" for row in pairs), name="b.arff")
    pd.testing.assert_frame_equal(sparse.X, dense.X)
    np.testing.assert_array_equal(sparse.X.assign(y=sparse.y).astype(int), values)


def test_wide_libsvm_stays_sparse(read):
    table = read("1 1:2 90000:3\n0 5:1\n", name="a.svm")
    assert (table.X.shape, table.X.nnz, table.take([1]).X[0, 4]) == ((2, 90000), 3, 1)
    test = read("0 5:7 99999:1\n", name="b.svm", like=table)
    assert (test.X.shape, test.X.nnz, test.X[0, 4]) == ((1, 90000), 1, 7)
