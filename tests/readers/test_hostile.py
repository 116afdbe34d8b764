"""Broken and oversized files are refused with their cause."""

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from timberguard.errors import InputError
from timberguard.readers import read_table

BROKEN = {
    "a stray byte": ("x,t,y\n1,é,a\n2,b,b\n".encode() + b"3,\xff,a\n", "Line 4 has a byte .0xff"),
    "UTF-16 without a mark": ("x,y\n1,a\n2,b\n".encode("utf-16-le"), "--encoding"),
    "a huge cell": (f"x,t,y\n1,a,0\n2,{'x' * 2**21},1\n", "'t', in row 1 .line 3.*bytes in a cell"),
    "nested JSON": ("[" * 100_000, "as json"),
    "endless commas": ("1," * 100_000 + "a", "5,000 columns"),
    "a wrong guess": ("y,x\n" + "".join(f"{n % 2},{n / 7}\n" for n in range(200)), "only a guess"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_text(case, read):
    with pytest.raises(InputError, match=BROKEN[case][1]):
        read(BROKEN[case][0])


def test_long_cells_below_the_limit_are_read(read):
    letter = 'Dear "you", so;\n' * 20_000
    assert read('text,y\n"{}",a\nhello,b\n'.format(letter.replace('"', '""'))).X["text"][0] == letter.strip()


@pytest.mark.parametrize("text", ["€5", "ÅÄÖ", "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_little_odd_text_does_not_sway_the_encoding(text, encoding, read):
    assert read(f"x,t,y\n1,{text},a\n2,b,b\n".encode(encoding)).X["t"][0] == text


def test_parquet_that_unpacks_to_gigabytes(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 500_000])
    pq.write_table(
        pa.table({"t": repeated, "y": np.arange(50_000) % 2}), tmp_path / "a.pq", store_schema=False
    )
    with pytest.raises(InputError, match="unpacked, has more than"):
        read_table(tmp_path / "a.pq")


def test_labels_that_are_lists(tmp_path):
    pq.write_table(pa.table({"x": [1, 2], "y": [[0], [0, 1]]}), tmp_path / "a.pq")
    with pytest.raises(InputError, match="'y' holds lists"):
        read_table(tmp_path / "a.pq", "y")


def test_a_workbook_with_only_a_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="no rows of data"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("cells", "message"), [([], "workbook is empty"), (["A1", "GH500000"], "GH500000")])
def test_workbooks_without_a_table(cells, message, tmp_path):
    book = openpyxl.Workbook()
    for cell in cells:
        book.active[cell] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.xlsx")
