"""What points at a sheet's rows from elsewhere in a workbook, kept true when rows are dropped."""

import re
from bisect import bisect_left, bisect_right
from xml.sax.saxutils import escape

_COMMENT = re.compile(
    r'<((?:\w++:)?(?:comment|threadedComment))\s[^>]*?\bref="[A-Z]++(\d++)".*?</\1>', re.DOTALL
)
_COMMENT_BOX = re.compile(r"<((?:\w++:)?shape)\s.*?</\1>", re.DOTALL)
_BOX_ROW = re.compile(r"(?<=Row>)\d++(?=</)")
_OWN_RANGE = re.compile(r'(?<=\s)(?:r|ref|sqref)="[^"]*+"')
_RANGE = re.compile(r"(\$?[A-Z]{0,3}+\$?)(\d++)(?:(:\$?[A-Z]{0,3}+\$?)(\d++))?")


def with_ranges_moved(xml: str, gone: list[int]) -> str:
    """The addresses in the tags of a sheet, its tables or its comments. `gone` lists lines, rising."""
    return re.sub("<[^>]*+>", lambda tag: _OWN_RANGE.sub(lambda at: _moved(at[0], gone), tag[0]), xml)


def with_comments_moved(xml: str, gone: list[int]) -> str:
    """For a part of the sheet. A comment goes with its row, and so does the box that shows it."""

    def box(shape: re.Match[str]) -> str:
        if (row := _BOX_ROW.search(shape[0])) is None:
            return shape[0]
        line = int(row[0]) + 1
        return "" if line in gone else _BOX_ROW.sub(str(line - 1 - bisect_left(gone, line)), shape[0])

    kept = _COMMENT.sub(lambda comment: "" if int(comment[2]) in gone else comment[0], xml)
    return with_ranges_moved(_COMMENT_BOX.sub(box, kept), gone)


def with_formulas_moved(xml: str, sheet: str, gone: list[int]) -> str:
    """Formulas, names and charts that refer to the sheet. As in Excel, one to a dropped cell is an error."""
    quoted = "'" + sheet.replace("'", "''") + "'"
    names = "|".join(map(re.escape, {escape(sheet), escape(quoted), escape(quoted, {"'": "&apos;"})}))

    def moved(found: re.Match[str]) -> str:
        is_lost = found[5] is None and int(found[4]) in gone
        return "#REF!" if is_lost else found[1] + _moved(found[2], gone)

    return re.sub(rf"(?<![\w.\]])((?:{names})!)({_RANGE.pattern})", moved, xml)


def _moved(addresses: str, gone: list[int]) -> str:
    def move(at: re.Match[str]) -> str:
        top = int(at[2]) - bisect_left(gone, int(at[2]))
        bottom = at[4] and max(top, int(at[4]) - bisect_right(gone, int(at[4])))
        return f"{at[1]}{top}" + (f"{at[3]}{bottom}" if bottom else "")

    return _RANGE.sub(move, addresses)
