from openpyxl import Workbook, load_workbook
from openpyxl.comments import Comment
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from timberguard import read_table
from timberguard.writers import write_repaired


def test_comments_tables_and_other_sheets_follow_the_rows_that_stay(tmp_path):
    book = Workbook()
    sheet = book.active
    sheet.title = "Q1 claims"
    for row in [("amount", "label"), *((line + 0.5, "ab"[line % 2]) for line in range(2, 12))]:
        sheet.append(row)
    for line in (2, 4, 7):
        sheet[f"A{line}"].comment = Comment(f"about line {line}", "clerk")
    sheet.add_table(Table(displayName="Claims", ref="A1:B11"))
    book.defined_names["amounts"] = DefinedName("amounts", attr_text="'Q1 claims'!$A$2:$A$11")
    book.create_sheet("Sums").append(["='Q1 claims'!A7", "='Q1 claims'!A4", "=SUM('Q1 claims'!A2:A4)+A7"])
    book.save(tmp_path / "in.xlsx")

    table = read_table(tmp_path / "in.xlsx", "label", sheet="Q1 claims")
    write_repaired(table, table.y, tmp_path / "out.xlsx", keep=~table.lines.isin([4, 11]).to_numpy())
    after = load_workbook(tmp_path / "out.xlsx")
    comments = {cell.value: cell.comment.text for cell in after["Q1 claims"]["A"] if cell.comment}
    assert comments == {2.5: "about line 2", 7.5: "about line 7"}
    assert after["Q1 claims"].tables["Claims"].ref == "A1:B9"
    assert after.defined_names["amounts"].attr_text == "'Q1 claims'!$A$2:$A$9"
    assert [cell.value for cell in after["Sums"][1]] == [
        "='Q1 claims'!A6",
        "=#REF!",
        "=SUM('Q1 claims'!A2:A3)+A7",
    ]
