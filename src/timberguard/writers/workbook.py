"""Edits of an .xlsx file's own XML.

A library that loads and saves the workbook would lose the values of its formulas, and round its numbers.
"""

import io
import posixpath
import re
from xml.etree import ElementTree
from zipfile import ZipFile

from timberguard.readers import Table
from timberguard.readers.workbook import column_place
from timberguard.writers.edits import Edits
from timberguard.writers.references import with_comments_moved, with_formulas_moved, with_ranges_moved


def _element(name: str) -> re.Pattern[str]:
    """The groups are the tag, its attributes and its content."""
    return re.compile(rf"<((?:\w++:)?{name})\b([^>]*?)(?:/>|>(.*?)</\1>)", re.DOTALL)


_ROW, _CELL, _FORMULA, _MERGE, _MERGES = map(_element, ["row", "c", "f", "mergeCell", "mergeCells"])
_LINK, _LINKS = _element("hyperlink"), _element("hyperlinks")
_ADDRESS = re.compile(r"""\br=["']([A-Z]*+)(\d++)["']""")
_CHAIN = re.compile(rb"<[^<>]*?calcChain[^<>]*+>")


def edited_workbook(table: Table, edits: Edits) -> bytes:
    written = io.BytesIO()
    with ZipFile(table.path) as book, ZipFile(written, "w") as edited:
        name, gone = str(table.settings.sheet), table.cells.lines[edits.dropped].tolist()
        sheet = _part_of(book, name)
        attached = _attached_to(book, sheet)
        for member in book.infolist():
            content = book.read(member)
            if member.filename == sheet:
                content = _edited_sheet(content.decode(), table, edits).encode()
            elif member.filename.endswith(("[Content_Types].xml", "workbook.xml.rels")):
                content = _CHAIN.sub(b"", content)
            elif gone and member.filename.endswith((".xml", ".vml")) and "Strings" not in member.filename:
                text = content.decode(errors="surrogateescape")
                text = with_comments_moved(text, gone) if member.filename in attached else text
                content = with_formulas_moved(text, name, gone).encode(errors="surrogateescape")
            if "calcChain" not in member.filename:  # a cache of where formulas are, now out of date
                edited.writestr(member, content)
    return written.getvalue()


def _part_of(book: ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    about = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in about.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.join("xl", target).lstrip("/")


def _attached_to(book: ZipFile, sheet: str) -> set[str]:
    """The parts that hold a sheet's comments and tables."""
    folder, file = posixpath.split(sheet)
    if (links := f"{folder}/_rels/{file}.rels") not in book.namelist():
        return set()
    targets = (link.attrib["Target"] for link in ElementTree.fromstring(book.read(links)))
    return {posixpath.normpath(posixpath.join(folder, target)).lstrip("/") for target in targets}


def _edited_sheet(xml: str, table: Table, edits: Edits) -> str:
    if not (len(edits.relabelled) or len(edits.dropped)):
        return xml
    found = list(_ROW.finditer(xml))
    addresses = [_ADDRESS.search(row[2]) for row in found]
    rows = {
        int(at[2]) if at else n: row[0] for n, (at, row) in enumerate(zip(addresses, found, strict=True), 1)
    }
    head, tail, lines = xml[: found[0].start()], xml[found[-1].end() :], table.cells.lines
    tail = _unmerged(tail, rows, lines[0])
    place, before = list(table.cells.columns).index(table.label), dict(rows)
    for line, donor in zip(lines[edits.relabelled], lines[edits.donors], strict=True):
        rows[line] = _with_cell(rows[line], line, place, before[donor])
    gone = lines[edits.dropped].tolist()
    for line in gone:
        del rows[line]
    if not gone and not any("ref=" in before[line] for line in lines[edits.relabelled]):
        return head + "".join(rows.values()) + tail
    # Formulas would now point at other rows, or lack the cell whose formula they share. Their values stay.
    tail = _LINK.sub(lambda link: "" if _range_in(link[2])[1] in gone else link[0], tail)
    tail = _LINKS.sub(lambda links: links[0] if _LINK.search(links[0]) else "", tail)
    moved = _FORMULA.sub("", head + "".join(rows.values())) + tail
    return with_ranges_moved(moved, gone)


def _range_in(attributes: str) -> tuple[int, int, int]:
    """The first column of an element's range, and its first and last lines."""
    at = re.search(r'ref="([A-Z]++)(\d++)(?::[A-Z]++(\d++))?', attributes)
    return (column_place(at[1]), int(at[2]), int(at[3] or at[2])) if at else (0, 0, 0)


def _unmerged(tail: str, rows: dict[int, str], first_line: int) -> str:
    """Give each row of data its own copy of a cell that is merged down a column."""

    def unmerge(merge: re.Match[str]) -> str:
        place, top, bottom = _range_in(merge[2])
        if top < first_line or top not in rows:
            return merge[0]
        for line in rows.keys() & range(top + 1, bottom + 1):
            rows[line] = _with_cell(rows[line], line, place, rows[top])
        return ""

    def remaining(merges: re.Match[str]) -> str:
        kept = _MERGE.sub(unmerge, merges[3] or "")
        return f"<{merges[1]}>{kept}</{merges[1]}>" if kept.strip() else ""

    return _MERGES.sub(remaining, tail)


def _with_cell(row: str, line: int, place: int, donor_row: str) -> str:
    """The row with the value that the other row has in this column. The cell keeps its own style."""
    cells, donor = _cells_of(row), _cells_of(donor_row).get(place)
    if donor is None or not cells:
        return row
    own = cells.get(place, donor)
    style, kind = (re.search(rf'\s{name}="[^"]*+"', cell[2]) for name, cell in [("s", own), ("t", donor)])
    address = f' r="{at[1]}{line}"' if (at := _ADDRESS.search(donor[2])) else ""
    attributes = address + "".join(found[0] for found in (style, kind) if found)
    new = f"<{donor[1]}{attributes}>{_FORMULA.sub('', donor[3] or '')}</{donor[1]}>"
    if place in cells:
        return row[: own.start()] + new + row[own.end() :]
    gap = max((cell.end() for at, cell in cells.items() if at < place), default=cells[min(cells)].start())
    return row[:gap] + new + row[gap:]


def _cells_of(row: str) -> dict[int, re.Match[str]]:
    cells, place = {}, -1
    for cell in _CELL.finditer(row):
        place = column_place(at[1]) if (at := _ADDRESS.search(cell[2])) else place + 1
        cells[place] = cell
    return cells
