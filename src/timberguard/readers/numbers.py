"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 12-, $12 and 12%."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.settings import Settings

_SAMPLE = 1000
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {
    ".": rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:,\d\d)*[, ']\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}",
}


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


def parse_numbers(texts: pd.Series, settings: Settings) -> pd.Series:
    """Each text as a number, or NaN. The column's own decimal mark outweighs the file's."""
    bare = texts.str.replace(r"[$€£¥₹%]", "", regex=True).str.strip()
    bare = bare.str.replace("\u2212", "-").str.replace("\u2019", "'")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    scale = np.where(texts.str.endswith("%"), 100, 1)
    if not bare.str.contains("[.,]").any():
        return _read_with(".", bare) / scale
    point, comma = _read_with(".", bare), _read_with(",", bare)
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
