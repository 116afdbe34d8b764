import gzip
from datetime import datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from timberguard import read_table
from timberguard.errors import InputError
from timberguard.writers import repaired_name, write_repaired, write_sheet


def repair(path, label=None):
    """Give the first row the second's label, and drop the third."""
    table = read_table(path, label)
    target = path.parent / repaired_name(table)
    write_repaired(table, [table.y.iloc[1], *table.y.iloc[1:]], target, keep=np.arange(len(table)) != 2)
    return target


# Each text has the first row's label as <OLD|NEW>, and the third row between [ and ].
TEXTS = {
    "a.csv": 'Title\r\nx;note;y\r\n1,5;"a;\r\n""b""";<+ve|-ve>\r\n\r\n'
    '2,5;=1;-ve\n[3,5;"ü\nü";+ve\r\n]4,5;-$1;+ve',
    "b.csv": 'y, x\r <"a, b"|c> , 1\rc, 2\r[c, 3\r]"a, b", 4\r',
    "c.tsv": 'x\tt\ty\n1.5\t"so he\t<a|b>\n2.5\tplain\tb\n[3.5\t5" nail\ta\n]4.5\tz\ta\n',
    "d.data": "  1.5   2 <0|1>\n 2.5 3  1 \n[3.5 1 0\n]4.5 7 0\n",
    "unlabelled.csv": "x,y\n0.5,\n1.5,<0.0|1.0>\n2.5,1.0\n9.5,?\n[3.5,1.0\n]4.5,0.0\n",
    "a.jsonl": '{"x": 1, "y": <"a"|"b">}\r\n{"x":0}\n\n{"x":2.50,"y":"b"}\n'
    '[{"x":3,"y":"a"}\n]{"x":"ü","y":"a"}',
    "e.svm": "# about\n<+1|-1>\t1:0.5 3:2 # why\n-1 2:1\n[+1 1:3\n]+1\n",
    "f.arff": "@relation r\n@attribute x real\n@attribute y {a,'b c'}\n"
    "@data\n1, <a|'b c'> % ok\n2,\"b c\"\n[3,a\n]4,a",
    "g.arff": "@relation r\n@attribute x real\n@attribute y {a,b}\n"
    "@data\n{0 1<|, 1 b>}\n{1 b}\n[{}\n]{0 2}\n",
}


def before_and_after(text):
    start, rest = text.split("<")
    old, new, middle, dropped, end = rest.translate(dict.fromkeys(map(ord, "|>[]"), "\0")).split("\0")
    return start + old + middle + dropped + end, start + new + middle + end


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_changes_only_where_it_is_repaired(name, encoding, tmp_path):
    mark = "\ufeff" * (encoding == "utf-16-be")
    before, after = ((mark + text).encode(encoding) for text in before_and_after(TEXTS[name]))
    (tmp_path / name).write_bytes(before)
    assert repair(tmp_path / name, "y" if name == "b.csv" else None).read_bytes() == after


def test_part_of_a_compressed_table_takes_the_usual_spelling(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"x,y\n1,SPAM\n2,ham\n3,spam\n4,spam\n5,ham\n"))
    table = read_table(tmp_path / "a.csv.gz").take([3, 2, 1, 0])
    write_repaired(table, ["spam"] * 4, tmp_path / repaired_name(table))
    assert (tmp_path / "repaired.csv").read_text() == "x,y\n1,SPAM\n2,spam\n3,spam\n4,spam\n"


def test_parquet_keeps_its_types_and_index(tmp_path):
    frame = pd.DataFrame(
        {"x": [Decimal("1.250")] * 4, "y": pd.Categorical(list("abab"), list("bca"), True)},
        index=[9, 7, 5, 3],
    )
    pq.write_table(pa.Table.from_pandas(frame), tmp_path / "a.parquet", compression="zstd")
    frame.loc[9, "y"] = "b"
    pd.testing.assert_frame_equal(pd.read_parquet(repair(tmp_path / "a.parquet")), frame.drop(5))


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("index", [pd.RangeIndex(10, 22, 2, name="customer"), pd.RangeIndex(100, 106)])
def test_parquet_keeps_ids_that_only_its_metadata_holds(index, in_parts, tmp_path):
    frame = pd.DataFrame({"x": np.arange(6) / 3, "y": [*"abab", None, "a"]}, index)
    (path := tmp_path / "parts").mkdir()
    for number, part in enumerate([frame[:3], frame[3:]] if in_parts else [frame]):
        part.to_parquet(path / f"{number}.parquet")
    path = path if in_parts else path / "0.parquet"
    assert read_table(path).ids.iloc[:, 0].tolist() == index.delete(4).tolist()
    frame.iloc[0, 1] = "b"
    pd.testing.assert_frame_equal(pd.read_parquet(repair(path)), frame.drop(index[2]))


def test_parquet_gains_no_column_for_an_index_that_counts_the_rows(tmp_path):
    pd.DataFrame({"x": np.arange(4) / 3, "y": list("abab")}).to_parquet(tmp_path / "a.parquet")
    assert pq.read_schema(repair(tmp_path / "a.parquet")).names == ["x", "y"]


def test_a_folder_keeps_the_columns_of_all_its_parts(tmp_path):
    (path := tmp_path / "parts").mkdir()
    first = pd.DataFrame({"x": [1, 2], "note": np.nan, "y": pd.Categorical(["a", "b"])})
    first.to_parquet(path / "0.parquet")
    later = {"y": ["a", "b"], "x": [3.5, 4.5], "note": ["u", "v"], "added": [7, 8]}
    pq.write_table(pa.table(later), path / "1.parquet")
    assert pq.read_table(repair(path, "y")).to_pydict() == {
        "x": [1, 2, 4.5],
        "note": [None, None, "v"],
        "y": ["b", "b", "b"],
        "added": [None, None, 8],
    }


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="older Parquet has no string views")
def test_parquet_keeps_its_string_views(tmp_path):
    views = pa.array(list("abab"), pa.string_view())
    pq.write_table(pa.table({"x": views, "y": views}), tmp_path / "a.parquet")
    repaired = pq.read_table(repair(tmp_path / "a.parquet"))
    assert repaired.to_pydict() == {"x": list("abb"), "y": list("bbb")}
    assert repaired.schema.types == [pa.string_view()] * 2


def test_a_workbook_comes_back_as_the_values_of_its_table(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Rows")
    values = [None, "=1+1", "#N/A", "007", True, datetime(2024, 1, 31, 21, 5), time(9, 30), 12]
    head = [["Title", *[None] * 9], [None, *"abcdefg", "x", "y"]]
    rows = [[*values, n + 0.5, y] for n, y in enumerate(["a", "b", "a", None, None, "b"])]
    for row in head + rows:
        sheet.append(row)
    for line in range(3, 9):
        sheet[f"B{line}"].data_type = sheet[f"C{line}"].data_type = "s"
    sheet["I4"] = repr(0.1 + 0.2)
    sheet["I4"].data_type = "n"
    sheet.merge_cells("J5:J6")
    book.save(tmp_path / "a.xlsx")

    repaired = openpyxl.load_workbook(repair(tmp_path / "a.xlsx"), data_only=True)
    ends = [(0.5, "b"), (0.1 + 0.2, "b"), (3.5, "a"), (4.5, None), (5.5, "b")]
    assert list(map(list, repaired["Rows"].values)) == head + [[*values, *end] for end in ends]
    assert repaired["Rows"]["C3"].data_type == "s"


def test_a_workbook_keeps_characters_that_xml_cannot_hold(tmp_path):
    frame = pd.DataFrame({"x": ["a_x000B_b", "_x005F_x000B_", "c", " d_x000D_"], "y": list("abab")})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    table = read_table(tmp_path / "a.xlsx")
    write_repaired(table, table.y, tmp_path / "repaired.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "repaired.xlsx").original, table.original)


def test_a_sheet_starts_with_the_byte_order_mark(tmp_path):
    write_sheet(pd.DataFrame({"reporter": ["Zoë"]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == "\ufeffreporter\r\nZoë\r\n".encode()


def test_a_file_that_changed_meanwhile_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n2,b\n")
    table = read_table(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("x,y\n0,b\n1,a\n2,b\n")
    with pytest.raises(InputError, match="has changed"):
        write_repaired(table, ["b", "b"], tmp_path / "repaired.csv")
