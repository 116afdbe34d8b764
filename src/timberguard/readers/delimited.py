"""Text with a separator between its cells."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from timberguard.errors import InputError
from timberguard.readers.cells import WRITTEN, Cells, gather
from timberguard.readers.header import HEAD_LINES, find_head, usual_width
from timberguard.readers.limits import LIMITS, check_shape
from timberguard.readers.settings import ReadSettings

QUOTED = rb'"(?:[^"]++|"")*+"'
_LONGEST_ROW = 2**22


def read_csv(text: bytes, settings: ReadSettings) -> Cells:
    given = {"\\t": "\t", "tab": "\t"}.get(settings.separator or "", settings.separator)
    if given is not None and (len(given) != 1 or not given.isascii()):
        raise InputError(f"--separator needs one ASCII character, or the word tab, not {given!r}.")
    for start in range(0, len(text) - _LONGEST_ROW // 2, _LONGEST_ROW // 2):
        if text.find(b"\n", start, start + _LONGEST_ROW // 2) < 0:
            line = text.count(b"\n", 0, start) + 1
            raise InputError(f"Line {line} is too long: it has more than {_LONGEST_ROW // 2:,} bytes.")
    count = HEAD_LINES + (settings.header or 0)
    settings.separator = separator = given or max("\t;,| ", key=lambda mark: _agreement(text, mark, count))
    text, quoted = _tidied(text, separator.encode())
    rows, ends = _first_rows(text, separator, quoted, count)
    check_shape(1, max(map(len, rows)))
    names, first, notes = find_head(rows, settings)
    width = usual_width(rows[first:]) or len(names or [])
    start = ends[first - 1] if first else 0
    above = text.count(b"\n", 0, start)
    n_lines = text.count(b"\n") + (not text.endswith(b"\n")) - above
    check_shape(n_lines, width)
    if width < 2:
        raise InputError("The file seems to have one column. Name its --separator or its --format.")
    lines = range(above + 1, above + n_lines + 1)
    columns, starts = _parse(memoryview(text)[start:], width, lines, separator, quoted)
    if names and any(names[width:]):
        raise InputError(f"The header has {len(names)} names, but most rows have {width} cells.")
    lacks_one = names and len(names) == width - 1 and len(columns[-1].unique()) > 1
    if names and lacks_one and len(columns[0].unique()) == len(starts):
        names = ["", *names]  # R writes no name over its row names
    cells = gather(names, columns, starts, notes, from_sheet=True)
    cells.quoted = quoted
    return cells


def _first_rows(text: bytes, separator: str, quoted: bool, count: int) -> tuple[list[list[str]], list[int]]:
    """The cells of the first rows, and where each row ends. The csv module refuses cells over 128 KiB."""
    mark = re.escape(separator).encode()
    rows: list[list[str]] = [[]]
    ends = []
    for cell in re.finditer(rb" *+(%b)?([^%b\n]*+)(\n|%b|$)" % (QUOTED if quoted else b"", mark, mark), text):
        rows[-1].append(((cell[1] or b"")[1:-1].replace(b'""', b'"') + cell[2]).decode())
        if cell[3] != separator.encode() or len(rows[-1]) > LIMITS["columns"]:
            ends.append(cell.end())
            if len(rows) == count or len(rows[-1]) > LIMITS["columns"]:
                break
            rows.append([])
    return rows, ends


def _agreement(text: bytes, separator: str, count: int) -> float:
    """The share of the first rows that this separator cuts into equally many cells."""
    rows, _ = _first_rows(text, separator, separator != "\t", count)
    width = usual_width(rows)
    share = sum(len(row) == width > 1 for row in rows) / len(rows)
    return share / 4 if separator == " " else share


def _tidied(text: bytes, separator: bytes) -> tuple[bytes, bool]:
    """The text without the padding that would confuse the parser, and whether quotes enclose its cells."""
    edge = re.escape(separator) + rb"\n"
    if separator == b" ":
        text = re.sub(rb"(?m)^ | $", b"", re.sub(rb"  ++", b" ", text))
    if b'"' not in text:
        return text, True
    is_padded = separator + b' "' in text or b'\n "' in text
    tidy = re.sub(rb"(?<![^%b]) *+(%b)" % (edge, QUOTED), rb"\1", text) if is_padded else text
    # A quote that opens a cell and is not properly closed would swallow the rows below.
    sound = rb'(?:[^"]++|(?<=[^%b])"|%b *+(?![^%b])|"[^"\n]*+")*+' % (edge, QUOTED, edge)
    if (end := re.match(sound, tidy).end()) == len(tidy):  # type: ignore[union-attr]
        return tidy, True
    if separator == b"\t":  # Such files often have quotes that enclose nothing.
        return text, False
    line, rest = tidy.count(b"\n", 0, end) + 1, tidy[end : end + 40].decode(errors="ignore")
    raise InputError(f"A quote on line {line} is not closed: {rest!r}.")


def _parse(
    body: memoryview, width: int, lines: range, separator: str, quoted: bool
) -> tuple[Any, np.ndarray]:
    """Every cell as text, and the line on which each row starts."""
    odd: list[Any] = []

    def holds_data(row: Any) -> bool:
        return bool(row.text.strip(f" \t`\x1a{separator}"))

    def judge(row: Any) -> str:
        odd.append(row)
        return "error" if holds_data(row) else "skip"

    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, WRITTEN), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not (odd and holds_data(row := odd[-1])):
            raise InputError(f"A quoted cell is too long: it has more than {_LONGEST_ROW:,} bytes.") from None
        above = b"".join([b"\n", body, b"\n"]).partition(f"\n{row.text}\n".encode())[0]
        line = lines.start + above.count(b"\n")
        raise InputError(
            f"Line {line} has {row.actual_columns} cell(s) where the others have {width}: {row.text[:60]!r}."
        ) from None
    starts = np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd])
    if len(table) + len(odd) < len(lines):
        breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
        starts += np.cumsum(breaks) - breaks
    return table.columns, starts + lines.start
