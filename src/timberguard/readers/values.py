"""Numbers and dates as people write them: 1,234.5 and 1.234,5, (12), $12, 31/01/2024, 31 Jan 2024."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.settings import ReadSettings

_SAMPLE = 1000
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {
    ".": rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:,\d\d)*[, ']\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}",
}
_TIME = r"(?:[T ,]{1,3}\d\d?:\d\d.{0,40})?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = rf"(?:[12]\d{{3}}|9999)[-/.]\d\d?[-/.]\d\d?{_TIME}"
_NAMED_MONTH = rf"(?:\d\d?[-. ]{{1,3}}{_MONTH}|{_MONTH} \d\d?)[-, ]{{1,3}}(?:\d\d)?\d\d{_TIME}"
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.](?:[12]\d{{3}}|9999)|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}"
DATE = f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_YEAR_LAST}"
_FIRST_SERIAL, _LAST_SERIAL = 18_264, 54_789  # the years 1950 to 2049


def decimal_mark(columns: Iterable[pa.Array], separator: str | None) -> Literal[".", ","] | None:
    """The decimal mark that a file's text columns point to, or None if they leave it open."""
    sample = pa.chunked_array([column[:_SAMPLE] for column in columns], pa.large_string())
    if separator != ";" and not pc.any(pc.match_substring(sample, ",")).as_py():
        return "."
    texts = pd.Series(sample.unique(), dtype="str").str.strip()
    point, comma = (texts.str.fullmatch(_NUMBER[mark]) for mark in ".,")
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point == only_comma == 0:
        return None if separator == ";" else "."
    if only_comma <= only_point:
        return "."
    return None if separator == "," else ","  # among commas, "1,2" is more often a list


def parse_numbers(texts: pd.Series, settings: ReadSettings) -> pd.Series:
    """Each text as a number, or NaN. The column's own decimal mark outweighs the file's."""
    bare = texts.str.replace(r"[$€£¥₹%]", "", regex=True).str.strip()
    bare = bare.str.replace("\u2212", "-").str.replace("\u2019", "'")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    scale = np.where(texts.str.endswith("%"), 100, 1)
    point = _read_with(".", bare)
    comma = _read_with(",", bare) if bare.str.contains("[.,]").any() else point
    if point.count() != comma.count():
        return max(point, comma, key=pd.Series.count) / scale
    if settings.decimal is None and (differs := (point != comma) & point.notna()).any():
        raise InputError(
            f"Column {texts.name!r} holds {texts[differs].iloc[0]!r}, where the mark may stand for decimals "
            "or for thousands. Name the decimal mark: --decimal . or --decimal ,"
        )
    return (comma if settings.decimal == "," else point) / scale


def _read_with(mark: str, texts: pd.Series) -> pd.Series:
    valid = texts[texts.str.fullmatch(f"{_NUMBER[mark]}|(?i:[-+]?(?:inf|infinity))")]
    digits = valid.str.replace("[, ']" if mark == "." else "[. ']", "", regex=True).str.replace(",", ".")
    numbers = pc.cast(pa.array(digits, pa.large_string()), pa.float64())
    return pd.Series(np.asarray(numbers), index=valid.index).reindex(texts.index)


def parse_dates(texts: pd.Series, settings: ReadSettings) -> pd.Series:
    """Each text as a moment in UTC, or NaT."""
    clear = texts.where(texts.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED_MONTH}"))
    year_last = texts[texts.str.fullmatch(_YEAR_LAST)]
    if len(year_last) > len(texts) / 2 or (len(year_last) and clear.count() > len(texts) / 2):
        clear = clear.fillna(_year_first(year_last, settings))
    moments = pd.to_datetime(clear, format="mixed", utc=True, errors="coerce")
    return moments.dt.tz_localize(None).astype("datetime64[us]")


def serial_dates(numbers: np.ndarray) -> np.ndarray | None:
    """The dates for which a spreadsheet shows these numbers, if all are plausible ones."""
    known = numbers[~np.isnan(numbers)]
    if not len(known) or known.min() < _FIRST_SERIAL or known.max() >= _LAST_SERIAL:
        return None
    return np.datetime64("1899-12-30", "us") + np.round(numbers * 86_400).astype("timedelta64[s]")


def _year_first(texts: pd.Series, settings: ReadSettings) -> pd.Series:
    parts = texts.str.extract(r"(?P<first>\d+)\D(?P<second>\d+)\D(?P<year>\d+),?(?P<time>.*)")
    first, second = parts["first"].astype(int), parts["second"].astype(int)
    if (first > 12).any() != (second > 12).any():
        day_first = bool((first > 12).any())
        settings.dates = settings.dates or ("day-first" if day_first else "month-first")
    elif settings.dates or (first == second).all() or texts.str.match(r"\d+\.").all():
        day_first = settings.dates != "month-first"
    else:
        raise InputError(
            f"Column {texts.name!r} holds dates such as {texts[first != second].iloc[0]!r}, which can be "
            "read in two ways. Add --dates day-first or --dates month-first."
        )
    day = parts["first" if day_first else "second"].str.zfill(2)
    month = parts["second" if day_first else "first"].str.zfill(2)
    century = parts["year"].map(lambda year: "" if len(year) == 4 else "19" if year > "68" else "20")
    return (century + parts["year"] + "-" + month + "-" + day + parts["time"]).where(month <= "12")
