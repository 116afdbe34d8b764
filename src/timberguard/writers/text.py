"""Edits of CSV, ARFF, LIBSVM and JSON text that leave every other byte as it is."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from timberguard.readers import Table
from timberguard.readers.arff import TOKEN
from timberguard.readers.delimited import QUOTED
from timberguard.readers.formats import read_bytes
from timberguard.writers.edits import Edits
from timberguard.writers.records import edited_json

_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_REST_OF_LINE = re.compile(rb"[^\r\n]*+(\r\n?|\n)?")


def edited_text(table: Table, edits: Edits) -> bytes:
    content = read_bytes(table.path)
    encoding = codecs.lookup(table.settings.encoding or "utf-8").name.removesuffix("-sig")
    encoding = _BYTE_ORDERS.get(content[:2], encoding) if encoding == "utf-16" else encoding
    text = content if encoding == "utf-8" else content.decode(encoding).encode()
    text = (edited_json if table.settings.format == "json" else _edited_lines)(text, table, edits)
    return text if encoding == "utf-8" else text.decode().encode(encoding)


def _edited_lines(text: bytes, table: Table, edits: Edits) -> bytes:
    offsets = np.cumsum([0, *map(len, text.splitlines(keepends=True))])
    offsets[0] = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    starts = offsets[table.cells.lines - 1]
    place = list(table.cells.columns).index(table.label)
    cells_at, pieces = _cell_finder(table), []

    def row_span(row: int) -> tuple[int, int]:
        end = cells_at(text, starts[row])[-1][1] if table.settings.format == "csv" else starts[row]
        return starts[row], _REST_OF_LINE.match(text, end).end()  # type: ignore[union-attr]

    for row, donor in zip(edits.relabelled, edits.donors, strict=True):
        if table.settings.format == "arff":
            start, end = row_span(row)
            pieces.append((start, end, _relabelled_arff(table, place, text[start:end], donor)))
        else:
            label = text[slice(*cells_at(text, starts[donor])[place])]
            pieces.append((*cells_at(text, starts[row])[place], label))
    pieces += [(*row_span(row), b"") for row in edits.dropped]
    return _spliced(text, pieces)


def _cell_finder(table: Table) -> Callable[[bytes, int], list[tuple[int, int]]]:
    """From the text and a row's start to the span of each of its cells, without the padding."""
    separator = re.escape(table.settings.separator or " ").encode()
    edge = rb" \t" if table.settings.format == "libsvm" else separator
    padding = rb"[ \t]*+" if table.settings.format == "libsvm" else rb" *+"
    quoted = rb"(?:%b)?" % QUOTED if table.cells.quoted else b""
    cell = re.compile(rb"%b(%b[^%b\r\n]*+)([%b])?" % (padding, quoted, edge, edge))

    def cells_at(text: bytes, start: int) -> list[tuple[int, int]]:
        spans = []
        for found in cell.finditer(text, start):
            spans.append((found.start(1), found.start(1) + len(found[1].rstrip(b" "))))
            if not found[2]:
                break
        return spans

    return cells_at


def arff_value(text: str) -> str:
    if not re.search(r"""[\s,{}%'"\\]|^\??$""", text):
        return text
    return "'" + re.sub(r"(['\\])", r"\\\1", text).replace("\n", "\\n").replace("\r", "\\r") + "'"


def _relabelled_arff(table: Table, place: int, line: bytes, donor: int) -> bytes:
    stored = table.cells.columns[table.label][donor].as_py()
    value = arff_value(str(stored).removesuffix(".0") if isinstance(stored, float) else str(stored))
    text = line.decode()
    tokens = list(TOKEN.finditer(text))
    if tokens[0][0] != "{":
        start, end = tokens[place].span()
        return f"{text[:start]}{value}{text[end:]}".encode()
    # A sparse row lists "place value" pairs in order, and may have left the label out.
    pairs = tokens[1 : [token[0] for token in tokens].index("}")]
    places = [int(token[0]) for token in pairs[::2]]
    if place in places:
        start, end = pairs[2 * places.index(place) + 1].span()
    elif before := bisect_left(places, place):
        start = end = pairs[2 * before - 1].end()
        value = f", {place} {value}"
    else:
        start = end = tokens[0].end()
        value = f"{place} {value}{', ' if pairs else ''}"
    return f"{text[:start]}{value}{text[end:]}".encode()


def _spliced(text: bytes, pieces: list[tuple[int, int, bytes]]) -> bytes:
    """The text with each piece in place of its span."""
    parts: list[bytes | memoryview] = []
    done, view = 0, memoryview(text)
    for start, end, piece in sorted(pieces):
        parts += [view[done:start], piece]
        done = end
    return b"".join([*parts, view[done:]])
