"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24, 31 Jan 2024, with or without a time."""

import pandas as pd

from timberguard.errors import InputError
from timberguard.readers.settings import Settings

_TIME = r"(?:[T ,]{1,3}\d\d?:\d\d.{0,40})?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = rf"(?:[12]\d{{3}}|9999)[-/.]\d\d?[-/.]\d\d?{_TIME}"
_NAMED_MONTH = rf"(?:\d\d?[-. ]{{1,3}}{_MONTH}|{_MONTH} \d\d?)[-, ]{{1,3}}(?:\d\d)?\d\d{_TIME}"
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.](?:[12]\d{{3}}|9999)|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}"


def parse_dates(texts: pd.Series, settings: Settings) -> pd.Series:
    """Each text as a moment in UTC, or NaT."""
    clear = texts.where(texts.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED_MONTH}"))
    year_last = texts[texts.str.fullmatch(_YEAR_LAST)]
    if len(year_last) > len(texts) / 2 or (len(year_last) and clear.count() > len(texts) / 2):
        clear = clear.fillna(_year_first(year_last, settings))
    moments = pd.to_datetime(clear, format="mixed", utc=True, errors="coerce")
    return moments.dt.tz_localize(None).astype("datetime64[us]")


def _year_first(texts: pd.Series, settings: Settings) -> pd.Series:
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
    day, month = (parts[name].str.zfill(2) for name in ("first", "second")[:: 1 if day_first else -1])
    century = parts["year"].map(lambda year: "" if len(year) == 4 else "19" if year > "68" else "20")
    return (century + parts["year"] + "-" + month + "-" + day + parts["time"]).where(month <= "12")
