"""Text with a separator between its cells."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.header import HEAD_LINES, find_head, usual_width
from timberguard.readers.limits import check_shape
from timberguard.readers.settings import Settings

_SEPARATORS = "\t;,| "


def read_csv(text: str, settings: Settings) -> Cells:
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise InputError("The file is JSON, which is not read. Save the table as CSV or Parquet.")
    given = {"\\t": "\t", "tab": "\t"}.get(settings.separator or "", settings.separator)
    if given is not None and (len(given) != 1 or not given.isascii()):
        raise InputError(f"--separator needs one ASCII character, or the word tab, not {given!r}.")
    head_lines = HEAD_LINES + (settings.header or 0)
    settings.separator = separator = given or _separator_of(_first_lines(text, head_lines))
    # Tab-separated text often has quotes that enclose nothing.
    quote = "" if separator == "\t" and _stray_quote(text, separator, '"') is not None else '"'
    text = tidied(text, 0, separator, quote)
    first_lines = _first_lines(text, head_lines)
    lines, ends = _split(first_lines, separator, quote)
    head = find_head(lines, settings)
    width = usual_width(lines[head.start :]) or len(head.names or [])
    check_shape(text.count("\n") - head.start - 1, width)
    if width < 2:
        raise InputError("The file seems to have one column. Name its --separator or its --format.")
    skipped = ends[head.start - 1] if head.start else 0
    columns, starts = parse_cells(
        text[sum(map(len, first_lines[:skipped])) :], width, skipped, separator, quote
    )
    return gather(_fit_names(head.names, columns), columns, starts, head.notes)


def _first_lines(text: str, count: int) -> list[str]:
    return [line[0] for line in islice(re.finditer(".*\n?", text), count)]


def _split(lines: list[str], separator: str, quote: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and how many lines each has used up."""
    shortened = (re.sub('"[^"]{1000,}"', '"text"', line) for line in lines)  # the csv module limits cells
    tidy = (line.strip() + "\n" for line in shortened) if separator == " " else shortened
    reader = csv.reader(tidy, delimiter=separator, quotechar=quote or None, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def _separator_of(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""

    def agreement(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0
        rows, _ = _split([line[:100_000] for line in lines], separator, "" if separator == "\t" else '"')
        width = usual_width(rows)
        share = sum(len(row) == width > 1 for row in rows) / len(rows)
        return share / 4 if separator == " " else share

    return max(_SEPARATORS, key=agreement)


def _fit_names(names: Sequence[str] | None, columns: list[pa.ChunkedArray]) -> list[str] | None:
    if names is None:
        return None
    if any(names[len(columns) :]):
        raise InputError(f"The header has {len(names)} names, but most rows have {len(columns)} cells.")
    lacks_one = len(names) == len(columns) - 1 and len(columns[-1].unique()) > 1
    if lacks_one and len(columns[0].unique()) == len(columns[0]):
        return ["", *names]  # R writes no name over its row names
    return list(names[: len(columns)])


def _stray_quote(text: str, separator: str, quote: str) -> int | None:
    """Where a quote opens a cell that is not properly closed, and so would swallow the rows below."""
    if not quote or quote not in text:
        return None
    edge = re.escape(separator) + r"\n"
    inside_cell = f"(?<=[^{edge}]){quote}"
    whole_cell = f"{quote}(?:[^{quote}]++|{quote}{quote})*+{quote} *(?![^{edge}])"
    on_one_line = rf"{quote}[^{quote}\n]*+{quote}"
    end = re.match(f"(?:[^{quote}]++|{inside_cell}|{whole_cell}|{on_one_line})*+", text).end()  # type: ignore[union-attr]
    return end if end < len(text) else None


def tidied(text: str, lines_above: int, separator: str, quote: str) -> str:
    """The text without the padding that would confuse the parser. A quote left open is an error."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$| (?= )", "", text)
    elif quote and quote in text and f"{separator} {quote}" in text:
        padded_cell = f"(?<![^{re.escape(separator)}\n]) *({quote}(?:[^{quote}]++|{quote}{quote})*+{quote})"
        text = re.sub(padded_cell, r"\1", text)
    if (stray := _stray_quote(text, separator, quote)) is not None:
        line = lines_above + text.count("\n", 0, stray) + 1
        raise InputError(f"A quote on line {line} is not closed: {text[stray : stray + 40]!r}.")
    return text


def parse_cells(
    body: str, width: int, lines_above: int, separator: str, quote: str
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Every cell as text, and the line on which each row starts.

    A line with too few or too many cells is an error, unless it holds no data.
    """
    ragged: list[Any] = []
    skipped: list[int] = []

    def judge(row: Any) -> str:
        if row.text.strip(f" \t`\x1a{separator}"):
            ragged.append(row)
        skipped.append(row.number - 1)
        return "error" if ragged else "skip"

    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                escape_char="\\" if quote == "'" else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        line = lines_above + f"\n{body}\n".partition(f"\n{row.text}\n")[0].count("\n") + 1
        raise InputError(
            f"Line {line} has {row.actual_columns} cell(s) where the others have {width}: {row.text[:60]!r}."
        ) from None
    starts = np.delete(np.arange(len(table) + len(skipped)), skipped)
    if len(table) + len(skipped) < body.count("\n") + (not body.endswith("\n")):
        breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
        starts += np.cumsum(breaks) - breaks
    return table.columns, starts + lines_above + 1
