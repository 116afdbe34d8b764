"""Finding the column names and the first row of data among a file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest

from timberguard.errors import InputError
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, match

HEAD_LINES = 80
_is_value = re.compile(r"[-+\u2212($€£ ]*+[.,]?\d[\d\s.,:/%$€£)TZeE+-]*+").fullmatch

Line = Sequence[str]


def find_head(lines: Sequence[Line], settings: ReadSettings) -> tuple[Line | None, int, list[str]]:
    """The names, the first line of data (from 0) and notes, by what the lower lines hold in each column."""
    lines = [[cell.strip() for cell in line] for line in lines]
    if not (filled := [number for number, line in enumerate(lines) if any(line)]):
        raise InputError("The file is empty.")
    lower = [lines[number] for number in filled[len(filled) // 3 + 1 :]]
    columns = [_Column(cells) for cells in zip_longest(*lower, fillvalue="")]
    if settings.header and settings.header - 1 not in filled:
        raise InputError(f"--header {settings.header} names a line that is empty or past the end.")
    header = _header(lines, columns, settings.label) if settings.header is None else settings.header - 1
    starts = (n for n in filled if len(lines[n]) >= min(usual_width(lines), 3) or _is_value(lines[n][0]))
    top = next(starts) if header < 0 else header
    titles = [" ".join(filter(None, lines[number])) for number in filled if number < top]
    notes = [f"Skipped {len(titles)} line(s) above the table, starting {titles[0][:40]!r}."] if titles else []
    if header < 0:
        note = "No header: the columns are named column_1, column_2 and so on (--header LINE names one)."
        return None, top, [*notes, note]
    if header + 1 in filled[:-1] and _holds_units(lines[header + 1], columns):
        return lines[header], header + 2, [*notes, "Skipped the line of units below the header."]
    return lines[header], header + 1, notes


def usual_width(lines: Sequence[Line]) -> int:
    """The commonest number of cells in a line; of equally common ones, the last."""
    widths = Counter(len(line) for line in reversed(lines) if any(cell.strip() for cell in line))
    return max(widths, key=widths.__getitem__, default=0)


class _Column:
    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = [cell for cell in cells if cell.casefold() not in MISSING_AMONG_VALUES]
        self.holds_values = sum(map(bool, map(_is_value, self.cells))) > len(self.cells) / 2


def _header(lines: Sequence[Line], columns: list[_Column], label: str | None) -> int:
    """The line of the names, or -1. A line that is half empty is a title."""
    used = sum(bool(column.cells) for column in columns)
    wide = [n for n, line in enumerate(lines) if sum(map(bool, line)) > max(used / 2, 1)] or [0]
    if len(lines[wide[0]]) < used - 1 or sum(map(bool, lines[wide[0]])) == 2 < used:  # "Exported,2024-05-01"
        wide = [n for n in wide if sum(map(bool, lines[n])) >= used - 1 > 1 and len(lines[n]) > 2] or wide
    wordy = list(takewhile(lambda number: _words_over_values(lines[number], columns), wide))
    for number in wordy or wide[:1]:
        if label and not _is_value(label) and match(label, lines[number]):
            return number
    if wordy:  # Of two lines of names, the upper one holds groups or codes, and the lower may hold units.
        return max(reversed(wordy), key=lambda number: len(set(lines[number]) - {""}))
    first = list(zip(lines[wide[0]], columns, strict=False))
    numbers = [cell for cell, _ in first if _is_value(cell)]
    if numbers:  # names such as 0, 1, 2 or 2021, 2022, 2023
        start = int(numbers[0]) if numbers[0].isdecimal() and len(numbers[0]) < 6 else -1
        counts_up = len(numbers) > 1 and numbers == [str(start + step) for step in range(len(numbers))]
        has_word = any(_is_word(cell) and column.holds_values for cell, column in first)
        return wide[0] if counts_up and (has_word or (start == 0 and len(numbers) > 4)) else -1
    return -1 if sum(cell in column.cells for cell, column in first) > len(first) / 2 else wide[0]


def _is_word(cell: str) -> bool:
    return not _is_value(cell) and cell.casefold() not in MISSING_AMONG_VALUES


def _words_over_values(line: Line, columns: list[_Column]) -> bool:
    """Whether the line has more words than values in the columns of values, and repeats no cell of data."""
    pairs = list(zip(line, columns, strict=False))
    votes = sum(_is_word(cell) - bool(_is_value(cell)) for cell, column in pairs if column.holds_values)
    return votes > 0 and not any(cell in column.cells for cell, column in pairs if _is_word(cell))


def _holds_units(line: Line, columns: list[_Column]) -> bool:
    """Whether the line holds no value and no label: at most words over columns of values."""
    words = [column for cell, column in zip(line, columns, strict=False) if _is_word(cell)]
    return len(line) > 1 and not any(map(_is_value, line)) and all(column.holds_values for column in words)
