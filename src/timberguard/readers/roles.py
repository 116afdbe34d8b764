"""Columns that say something about a row: its group, time, reporter or weight."""

import pandas as pd
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.cells import refuse_nested
from timberguard.readers.features import distinct_texts, read_feature
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import missing_among

KEYWORDS = {"group": "groups", "time": "times", "reporter": "reporters", "weight": "sample_weight"}
"""Each role's option, and its keyword in the library."""


def read_role(role: str, name: str, column: pa.Array, settings: Settings) -> pd.Series:
    """Times and weights are read as features are. Ids stay as written, so that 007 and 7 are two."""
    refuse_nested(name, column)
    if role in ("group", "reporter"):
        texts, places = distinct_texts(column)
        ids = texts.mask(texts.isin(missing_among(texts.tolist(), settings.missing) - {"NA"}))
        return pd.Series(ids.array.take(places), name=name)
    kind, values = read_feature(name, column, settings, "number" if role == "weight" else None)
    if kind not in ("number", "date"):
        raise InputError(f"--time needs a column of dates or numbers, and {name!r} is not one.")
    return pd.Series(values, name=name)
