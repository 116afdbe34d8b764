import gzip
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from timberguard import read_table
from timberguard.errors import InputError
from timberguard.writers import repaired_name, write_repaired


def repair(path, label=None):
    """Give the first row the second's label, and drop the third."""
    table = read_table(path, label)
    target = path.parent / repaired_name(table)
    write_repaired(table, [table.y[1], *table.y[1:]], target, keep=np.arange(len(table)) != 2)
    return target


# Each text has the first row's label as <OLD|NEW>, and the third row between [ and ].
TEXTS = {
    "a.csv": 'Title\r\nx;note;y\r\n1,5;"a;\r\n""b""";<+ve|-ve>\r\n\r\n'
    '2,5;=1;-ve\n[3,5;"ü\nü";+ve\r\n]4,5;-$1;+ve',
    "b.csv": 'y, x\r <"a, b"|c> , 1\rc, 2\r[c, 3\r]"a, b", 4\r',
    "c.tsv": 'x\tt\ty\n1.5\t"so he\t<a|b>\n2.5\tplain\tb\n[3.5\t5" nail\ta\n]4.5\tz\ta\n',
    "d.data": "  1.5   2 <0|1>\n 2.5 3  1 \n[3.5 1 0\n]4.5 7 0\n",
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


def test_a_workbook_keeps_its_other_sheets_and_styles(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "=1+1"
    rows = book.create_sheet("Rows")
    for row in [
        ["Title"],
        [None, "x", "y"],
        *([None, n + 0.5, y] for n, y in enumerate(["a", "b", "a", None, "b"])),
    ]:
        rows.append(row)
    rows.merge_cells("C5:C6")
    rows["C3"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "a.xlsx")
    repaired = openpyxl.load_workbook(repair(tmp_path / "a.xlsx"))
    assert [row[1:] for row in repaired["Rows"].values][2:] == [
        (0.5, "b"),
        (1.5, "b"),
        (3.5, "a"),
        (4.5, "b"),
    ]
    assert (repaired.active["A1"].value, repaired["Rows"]["C3"].font.bold) == ("=1+1", True)
    assert read_table(tmp_path / "repaired.xlsx").y.tolist() == list("bbab")


def test_a_file_that_changed_meanwhile_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n2,b\n")
    table = read_table(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("x,y\n0,b\n1,a\n2,b\n")
    with pytest.raises(InputError, match="has changed"):
        write_repaired(table, ["b", "b"], tmp_path / "repaired.csv")
