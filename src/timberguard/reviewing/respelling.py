"""What a spreadsheet may do to a cell when it opens and saves a file.

It keeps numbers, booleans, dates and times as numbers, and writes them back in a spelling and with a
precision of its own. So two cells are compared by the numbers that they may stand for.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser

from timberguard.readers.spelling import MISSING_AMONG_VALUES, folded

_BOOLEANS = dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"], "true")
_BOOLEANS |= dict.fromkeys(["falsch", "faux", "falso", "onwaar", "ложь"], "false")
_DAY_ZERO = datetime(1899, 12, 30)
_DAY = timedelta(days=1)
_LONGEST_VALUE = 40
_PRECISION = 1e-14  # A spreadsheet keeps 15 digits.


class Reading(NamedTuple):
    """A number, and how far below and above it the number may have been before it was rounded."""

    value: float
    below: float = 0
    above: float = 0

    def covers(self, number: float) -> bool:
        slack = _PRECISION * abs(number)
        return self.value - self.below - slack <= number <= self.value + self.above + slack


def same_value(cell: str, written: str) -> bool:
    """Whether the cell is the written text in another spelling, with nothing rounded away."""
    return _words(cell) == _words(written) or any(
        Reading(new.value).covers(old.value) for new in _readings(cell) for old in _readings(written)
    )


def fits(cell: str, written: str) -> bool:
    """Whether the cell is the written text, respelled and perhaps rounded."""
    as_number = {"true": "1", "false": "0"} | dict.fromkeys(MISSING_AMONG_VALUES, "")
    cell, written = (as_number.get(_words(text), text) for text in (cell, written))
    return _words(cell) == _words(written) or any(
        new.covers(old.value) for new in _readings(cell) for old in _readings(written)
    )


def is_edited(cell: str, written: str) -> bool:
    """Whether no spreadsheet makes this cell of the written text, in any language or encoding."""
    if fits(cell, written):
        return False
    if _numbers(cell) and _numbers(written):
        return True
    return written.isascii() and not re.search(r"\d|^[-=+@]|^(true|false)$", _words(written))


def _words(text: str) -> str:
    words = " ".join(folded(text).removeprefix("'").split())
    return _BOOLEANS.get(words, words)


@lru_cache(maxsize=10_000)
def _readings(text: str) -> list[Reading]:
    return _numbers(text) or _moments(text)


def _numbers(text: str) -> list[Reading]:
    """With a decimal point, and with a decimal comma."""
    if len(text) > _LONGEST_VALUE:
        return []
    bare = re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"[$€£¥₹%'\s]", "", text))
    readings = []
    for point, thousands in (".,", ",."):
        whole = rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d+|(?=[{point}]\d))"
        if parts := re.fullmatch(rf"({whole})(?:[{point}](\d*))?(?:[eE]([-+]?\d{{1,3}}))?", bare):
            digits, decimals = parts[1].replace(thousands, ""), parts[2] or ""
            exponent = int(parts[3] or 0) - len(decimals) - (2 if text.endswith("%") else 0)
            rounding = float(f"0.51e{exponent}")
            readings.append(Reading(float(f"{digits}{decimals}e{exponent}"), rounding, rounding))
    return readings


def _moments(text: str) -> list[Reading]:
    """In days since day zero, as a spreadsheet counts them: month first and day first, local and in UTC."""
    if len(text) > _LONGEST_VALUE or not re.search(r"\d[-/.:]\w|\w[-/ ]\d", text):
        return []
    readings = []
    for day_first in [False] if re.match(r"\d{4}", text) else [False, True]:
        with suppress(ValueError, ArithmeticError):
            moment = parser.parse(text, default=_DAY_ZERO, dayfirst=day_first, tzinfos=lambda _, zone: zone)
            days = (moment.replace(tzinfo=None) - _DAY_ZERO) / _DAY
            second = timedelta(seconds=1) / _DAY
            cut_off = second * (86_399.9 if ":" not in text else 59.9 if moment.second == 0 else 1)
            for offset in (timedelta(0), moment.utcoffset() or timedelta(0)):
                readings.append(Reading(days - offset / _DAY, second / 2, cut_off))
    return readings
