"""Finding the column names and the first row of data among a file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from timberguard.errors import InputError
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, match

HEAD_LINES = 80
_VALUE = re.compile(r"[-+\u2212($€£ ]*[.,]?\d[\d\s.,:/%$€£)TZeE+-]*")

Line = Sequence[str]


class Head(NamedTuple):
    names: Line | None
    start: int
    """The first line of data, from 0."""
    notes: list[str]


def find_head(lines: Sequence[Line], settings: Settings) -> Head:
    """Tell titles, column names and data apart."""
    lines = [[cell.strip() for cell in line] for line in lines]
    filled = [number for number, line in enumerate(lines) if any(line)]
    if not filled:
        raise InputError("The file is empty.")
    if settings.header is None:
        header = _header_line(lines, filled, settings.label)
    elif settings.header and settings.header - 1 not in filled:
        raise InputError(f"--header {settings.header} names a line that is empty or past the end.")
    else:
        header = settings.header - 1 if settings.header else None
    if header is not None:
        notes = _title_note(lines[:header])
        if _holds_units(lines[header + 1 :]):
            return Head(lines[header], header + 2, [*notes, "Skipped the line of units below the header."])
        return Head(lines[header], header + 1, notes)
    width = usual_width(lines)
    start = next(n for n in filled if len(lines[n]) >= width or not _is_title(lines[n]))
    note = "No header: the columns are named column_1, column_2 and so on (--header LINE names one)."
    return Head(None, start, [*_title_note(lines[:start]), note])


def usual_width(lines: Sequence[Line]) -> int:
    """The commonest number of cells in a line; of equally common ones, the last."""
    widths = Counter(len(line) for line in reversed(lines) if any(cell.strip() for cell in line))
    return max(widths, key=widths.__getitem__, default=0)


def _header_line(lines: Sequence[Line], filled: list[int], label: str | None) -> int | None:
    columns = _columns([lines[number] for number in filled[len(filled) // 3 + 1 :]])
    used = sum(bool(column.counts) for column in columns)
    wide = [number for number in filled if _count(lines[number]) > max(used / 2, 1)] or filled
    candidates: list[int] = []
    for number in wide:
        if candidates and not _words_over_values(lines[number], columns):
            break
        if _looks_like_names(lines[number], columns, lines[number + 1 :]):
            candidates.append(number)
        elif candidates or _count(lines[number]) > 2:
            break
    if label is not None and (not _VALUE.fullmatch(label) or _counts_up(lines[wide[0]])):
        for number in candidates or wide[:1]:
            if match(label, lines[number]):
                return number
    # Of two lines of names, the upper one holds groups or codes, and the lower one may hold units.
    return max(reversed(candidates), key=lambda number: len(set(lines[number]) - {""}), default=None)


class _Column:
    """What the lower lines say about a column."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(cell for cell in cells if cell.casefold() not in MISSING_AMONG_VALUES)
        values = sum(count for cell, count in self.counts.items() if _VALUE.fullmatch(cell))
        self.holds_values = values > self.counts.total() / 2

    def vote(self, cell: str) -> int:
        """1 if the cell looks like this column's name, -1 if like one of its values, or else 0."""
        if cell.casefold() in MISSING_AMONG_VALUES:
            return 0
        if self.holds_values:
            return -1 if _VALUE.fullmatch(cell) else 1
        if cell in self.counts:
            return -1
        return int(len(self.counts) <= self.counts.total() / 2)


def _columns(lines: Sequence[Line]) -> list[_Column]:
    return [_Column(cells) for cells in zip_longest(*lines, fillvalue="")]


def _holds_units(lines: Sequence[Line]) -> bool:
    """Whether the first line holds no value and no label: at most words over columns of values."""
    if len(lines) < 2 or not any(lines[0]) or any(map(_VALUE.fullmatch, lines[0])):
        return False
    cells = list(zip(lines[0], _columns(lines[1:]), strict=False))
    filled = [column for cell, column in cells if cell.casefold() not in MISSING_AMONG_VALUES]
    return len(cells) > 1 and all(column.holds_values for column in filled)


def _words_over_values(line: Line, columns: list[_Column]) -> bool:
    """What it takes to be a second line of names: text alone could not be told from data."""
    votes = {column.vote(cell) for cell, column in zip(line, columns, strict=False) if column.holds_values}
    return votes - {0} == {1} and not any(cell in c.counts for cell, c in zip(line, columns, strict=False))


def _looks_like_names(line: Line, columns: list[_Column], below: Sequence[Line]) -> bool:
    numbers = [cell for cell in line if _VALUE.fullmatch(cell)]
    votes = [column.vote(cell) for cell, column in zip(line, columns, strict=False)]
    on_values = [vote for vote, column in zip(votes, columns, strict=False) if column.holds_values and vote]
    if _counts_up(numbers) and (1 in on_values or (numbers[0] == "0" and len(numbers) > 4)):
        return True  # names such as 0, 1, 2 or 2021, 2022, 2023
    if on_values:
        return sum(on_values) > 0 or (sum(on_values) == 0 and sum(votes) > 0)
    return sum(votes) >= 0 and not numbers and line not in below


def _counts_up(numbers: Line) -> bool:
    whole = len(numbers) > 1 and all(number.isdecimal() and len(number) < 6 for number in numbers)
    return whole and all(int(after) - int(before) == 1 for before, after in pairwise(numbers))


def _count(line: Line) -> int:
    return sum(map(bool, line))


def _is_title(line: Line) -> bool:
    return _count(line) <= 2 and not _VALUE.fullmatch(line[0])


def _title_note(above: Sequence[Line]) -> list[str]:
    titles = [" ".join(filter(None, line)) for line in above if any(line)]
    return [f"Skipped {len(titles)} line(s) above the table, starting {titles[0][:40]!r}."] if titles else []
