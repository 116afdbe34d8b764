"""Which column says when each label was given."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from timberguard.data.guessing import names
from timberguard.data.roles import checked_times
from timberguard.errors import InputError

_ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_SAME_CLOCK = 0.9
"""The rank correlation above which a second date column tells the time too."""


def dates_in(column: pd.Series) -> NDArray[Any] | None:
    """The column as times, if it holds several dates or their ISO text, and not birthdays or the like."""
    if types.is_numeric_dtype(column) or names.is_named(column.name, names.DATE_OF_THE_SUBJECT):
        return None
    first = column.dropna().head(1).astype(object)
    is_date = types.infer_dtype(first) in ("datetime", "datetime64", "date", "period")
    if not (is_date or first.astype("str").str.fullmatch(_ISO_DATE).any()) or column.nunique() < 2:
        return None
    try:
        return checked_times(column, len(column))
    except InputError:
        return None


def preference(name: Hashable) -> tuple[bool, str]:
    """The date of the label comes first. The name breaks ties, so that the order of columns does not."""
    return not names.is_named(name, names.DATE_OF_THE_LABEL), str(name)


def tells_the_time(column: pd.Series, dates: NDArray[Any] | None, times: NDArray[Any]) -> bool:
    """Whether a column, which `dates_in` read as `dates`, repeats the times or closely follows them."""
    if dates is None:
        is_number = types.is_numeric_dtype(column) and times.dtype.kind == "f"
        return is_number and np.array_equal(column.to_numpy(float, na_value=np.nan), times, equal_nan=True)
    ranks = pd.DataFrame({"dates": dates, "times": times}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > _SAME_CLOCK)
