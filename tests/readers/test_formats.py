import csv
import gzip
import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from timberguard.errors import InputError
from timberguard.readers import read_table


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def with_line(frame, place, line):
    lines = as_csv(frame).splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


SAVED_AS = {
    "tabs": lambda frame: as_csv(frame, sep="\t"),
    "pipes": lambda frame: as_csv(frame, sep="|"),
    "decimal commas": lambda frame: as_csv(frame, sep=";").replace(".", ","),
    "byte-order mark": lambda frame: as_csv(frame).encode("utf-8-sig"),
    "utf-16": lambda frame: as_csv(frame, sep="\t").encode("utf-16"),
    "windows-1252": lambda frame: as_csv(frame, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda frame: as_csv(frame, lineterminator="\r"),
    "quoted and padded": lambda frame: as_csv(frame, quoting=1).replace(",", ", "),
    "padded": lambda frame: as_csv(frame).replace(",", " , "),
    "trailing separator": lambda frame: as_csv(frame, lineterminator="\n").replace("\n", ",\n"),
    "header ends in a comma": lambda frame: as_csv(frame).replace("\n", ",\n", 1),
    "title": lambda frame: "Disputes, 2024\n\n" + as_csv(frame),
    "padded title": lambda frame: "Disputes,,,,,\nExported,2024-05-01,,,,\n" + as_csv(frame),
    "two headers": lambda frame: "X1,X2,X3,X4,X5,Y\n" + as_csv(frame),
    "units": lambda frame: with_line(frame, 1, ",,EUR,,,"),
    "blank rows": lambda frame: with_line(frame, 9, "\n  \n,,,,,"),
    "repeated header": lambda frame: with_line(frame, 9, ",".join(frame.columns)),
    "totals": lambda frame: as_csv(frame) + f"Total,,{pd.to_numeric(frame.balance).sum()},,,\n",
    "label case": lambda frame: as_csv(frame).replace("fraud", " FRAUD ", 1),
    "category case": lambda frame: as_csv(frame).replace("Köln", "KÖLN", 1),
}


@pytest.mark.parametrize("label", [None, "outcome"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(way, label, read, clean, assert_as_clean):
    assert_as_clean(read(SAVED_AS[way](clean), label))


@pytest.mark.parametrize("way", ["title", "units", "blank rows", "repeated header", "totals"])
def test_skipped_lines_are_reported(way, read, clean):
    assert any(note.startswith("Skipped") for note in read(SAVED_AS[way](clean)).notes)


def test_gzip(read, clean, assert_as_clean):
    assert_as_clean(read(gzip.compress(as_csv(clean, sep="\t").encode()), name="data.TSV.GZ"))


@pytest.fixture
def typed(clean):
    balance = pd.to_numeric(clean.balance)
    return clean.assign(joined=pd.to_datetime(clean.joined), balance=balance, member=clean.member == "true")


def test_parquet_with_a_stored_index(read, typed, assert_as_clean):
    assert_as_clean(read(typed.set_index("customer_id").to_parquet(), name="data.parquet"))


def test_workbook_with_a_title_and_notes(tmp_path, typed, assert_as_clean):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        typed.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
        book.sheets["Rows"]["A1"] = "Disputes"
    assert_as_clean(read_table(tmp_path / "data.xlsx"))


def test_two_tables_in_a_workbook_need_a_choice(tmp_path, typed):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        typed.to_excel(book, sheet_name="train", index=False)
        typed[:9].to_excel(book, sheet_name="test", index=False)
    with pytest.raises(InputError, match="--sheet: train, test"):
        read_table(tmp_path / "data.xlsx")
    assert len(read_table(tmp_path / "data.xlsx", sheet="test")) == 9


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "y"), (1.5, 0), (2.5, None), (3.5, 1)]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "data.xlsx")
    assert read_table(tmp_path / "data.xlsx").y.tolist() == [0, 0, 1]


def test_whole_numbers_in_a_workbook_come_back_whole(tmp_path):
    pd.DataFrame({"id": [10**14, 7], "x": [0.5, 1], "y": [0, 1]}).to_excel(
        tmp_path / "data.xlsx", index=False
    )
    assert read_table(tmp_path / "data.xlsx").original.to_csv(index=False).split()[1] == f"{10**14},0.5,0"


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="older Parquet has no UUIDs")
def test_parquet_with_uuids_and_lists(tmp_path):
    keys = [uuid.UUID(int=1), uuid.UUID(int=2)]
    write_table(
        pa.table(
            {
                "uuid": pa.array([key.bytes for key in keys], pa.uuid()),
                "x": [1, 2],
                "y": [0, 1],
                "tags": [[1], []],
            }
        ),
        tmp_path / "data.parquet",
    )
    with pytest.raises(InputError, match=r"'tags'.*--drop"):
        read_table(tmp_path / "data.parquet", "y")
    assert read_table(tmp_path / "data.parquet", drop="tags").ids["uuid"].tolist() == list(map(str, keys))


def test_arff(read):
    table = read(
        "% about\n@RELATION r\n@attribute 'my size' numeric\n@attribute grade {1,2}\n@attribute note string\n"
        "@attribute class {'a, b',ü}\n@data\n1.5,1,'it\\'s','a, b'\n% gap\n?, 2, ?, ü\n",
        name="data.arff",
    )
    assert table.kinds == {"my size": "number", "grade": "category", "note": "category"}
    assert table.X.iloc[0].tolist() == [1.5, "1", "it's"]
    assert table.X.iloc[1].isna().tolist() == [True, False, True]
    assert table.y.tolist() == ["a, b", "ü"]


def test_libsvm_and_a_test_file_without_its_last_column(read):
    table = read("+1 1:0.5 3:2\n-1 2:1 # remark\n", name="data")
    assert table.X.to_numpy().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert table.y.tolist() == ["+1", "-1"]
    assert table.class_named("1") == "+1"
    assert read("1 1:7\n", name="test", like=table).X.to_numpy().tolist() == [[7, 0, 0]]


def test_no_header(read, clean):
    table = read("|a title\n" + as_csv(clean.drop(columns="customer_id"), header=False))
    assert (len(table), table.label) == (30, "column_5")
    assert any("No header" in note for note in table.notes)


def test_rare_values_in_the_first_rows_are_not_a_header(read):
    rows = [f"{row},{'rare' if row < 2 else 'usual'},{'a' if row < 9 else 'b'}" for row in range(30)]
    assert len(read("\n".join(rows))) == 30


def test_numbers_as_column_names(read):
    rows = "".join(f"{row / 7},{row / 3},{row % 2}\n" for row in range(20))
    assert list(read("0,1,target\n" + rows).X) == ["0", "1"]
    with pytest.raises(InputError, match="--header 1"):
        read("400.5,410.5,target\n" + rows)
    assert len(read("400.5,410.5,target\n" + rows, header=1)) == 20


def test_quotes_that_enclose_nothing_lose_no_rows(read):
    rows = ["text\ty", '"so he said\ta', "plain\tb", 'a 5" nail\ta']
    assert read("\n".join(rows)).X["text"].tolist() == ['"so he said', "plain", 'a 5" nail']
    with pytest.raises(InputError, match="quote on line 2"):
        read("\n".join(rows).replace("\t", ","))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("x,y\n", "a.csv", "no rows"),
        ("x,z,y\n1,1,a\n\n2,2,b\n3,a\n4,4,b\n", "a.csv", "Line 5 has 2 cell"),
        ("y\na\nb\n", "a.csv", "--separator"),
        ('[{"x": 1, "y": 0},\n{"x": 2, "y": 1}', "a.json", "array's end: line 2"),
        ('{"x": 1, "y": 0}\n{"x": 2, y}', "a.jsonl", "line 2"),
        ("[[1, 0], [2, 1]]", "a.txt", "an object for each row"),
        ("[]", "a.json", "no rows"),
        pytest.param(json.dumps(dict.fromkeys(range(5001))), "a.json", "5,000 columns", id="many keys"),
        (bytes(range(256)), "a.csv", "--encoding"),
        ("x,y\n", "a.parquet", "Cannot read"),
        ("x,y\n", "a.xlsx", "Cannot read"),
        (gzip.compress(b"x,y\n1,a\n", mtime=0)[:-9], "a.csv.gz", "Cannot read"),
        ("@relation r\n@attribute x real\n@data\n1\nfive", "a.arff", "Line 5 has five"),
        ("1 1:1\n0 2000000000:1\n", "a.svm", "5,000,000 sparse columns"),
        pytest.param((",".join(map(str, np.ones(5001))) + "\n") * 3, "a.csv", "5,000 columns", id="wide"),
        pytest.param("x,y\n" + "1,0\n" * 10_000_002, "a.csv", "10,000,000 rows", id="tall"),
    ],
)
def test_refusals_name_the_cause(content, name, message, read):
    with pytest.raises(InputError, match=message):
        read(content, name=name)


@pytest.mark.parametrize(
    ("name", "label", "shape", "classes"),
    [
        ("winequality-red.csv", None, (1599, 11), set(range(3, 9))),
        ("bank.csv", None, (4521, 16), {"yes", "no"}),
        ("adult.test", None, (16281, 14), {"<=50K.", ">50K."}),
        ("spambase.data", None, (4601, 57), {0, 1}),
        ("breast_cancer_data.csv", "diagnosis", (569, 30), {"B", "M"}),
        ("Telco-Customer-Churn.csv", None, (7043, 19), {"Yes", "No"}),
        ("default_of_credit_card_clients.xlsx", None, (30000, 23), {0, 1}),
        ("credit-g.arff", None, (1000, 20), {"good", "bad"}),
        ("heart_scale", None, (270, 13), {"+1", "-1"}),
        ("bank-full.parquet", None, (41188, 20), {"yes", "no"}),
    ],
)
def test_published_files(name, label, shape, classes, data_dir):
    table = read_table(data_dir / "as-saved" / name, label)
    assert (table.X.shape, set(table.y)) == (shape, classes)


@given(
    texts=st.lists(st.text("ab ,;|\t\n\"'#", max_size=6), min_size=4, max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
def test_whatever_a_csv_writer_wrote_comes_back(texts, separator, quoting, tmp_path_factory):
    rows = range(len(texts))
    frame = pd.DataFrame(
        {"n": [f"{row}.5" for row in rows], "text": texts, "y": [str(row % 2) for row in rows]}
    )
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame.to_csv(path, index=False, sep=separator, quoting=quoting)
    pd.testing.assert_frame_equal(read_table(path).original, frame)
