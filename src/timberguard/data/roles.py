"""What is known of each row beside its features and label, checked."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from timberguard.errors import InputError

_EVALUATION_SET = re.compile(r"(^|__)eval_|_val$|_eval_set$")


def checked_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    column = pd.to_numeric(_column("sample_weight", sample_weight, n_rows), errors="coerce")
    weights = column.to_numpy(np.float64, na_value=np.nan, copy=True)
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise InputError(f"sample_weight must hold finite numbers, none negative. Row {bad[0]} does not.")
    if not weights.any():
        raise InputError("sample_weight must not be all zero.")
    return weights


def checked_ids(name: str, ids: Any, n_rows: int) -> NDArray[Any] | None:
    """Ids as given. With gaps or text, they are objects, and a gap is None."""
    if ids is None:
        return None
    column = _column(name, ids, n_rows)
    if isinstance(column.dtype, np.dtype) and column.dtype != object and not column.hasnans:
        return column.to_numpy(copy=True)
    objects = column.to_numpy(object, copy=True)
    objects[column.isna()] = None
    return objects


def checked_times(times: Any, n_rows: int) -> NDArray[Any] | None:
    """Numbers as floats; dates, also as ISO text, as datetime64 in UTC."""
    if times is None:
        return None
    column = _column("times", times, n_rows).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        column = column.dt.start_time if column.dtype.name != "category" else column.astype(object)
        column = column.infer_objects()
    if column.isna().all():
        raise InputError("times holds no value.")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    dates = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
    unread = column[dates.isna() & column.notna()]
    if len(unread):
        raise InputError(f"times must hold numbers or dates such as 2024-01-31, not {unread.iloc[0]!r}.")
    return dates.dt.tz_localize(None).to_numpy(copy=True)


def follows_the_rows(name: str, value: Any, n_rows: int) -> bool:
    """scikit-learn's rule: a value per row. But an evaluation set may be as long by chance."""
    if _EVALUATION_SET.search(name):
        return False
    if isinstance(value, list):
        return len(value) == n_rows
    return tuple(getattr(value, "shape", ()))[:1] == (n_rows,)


def _column(name: str, values: Any, n_rows: int) -> pd.Series:
    if isinstance(values, str):
        raise InputError(f"{name} takes a value for each row, such as frame[{values!r}], not a name.")
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but {name} has the shape {values.shape}.")
    column = pd.Series(values).reset_index(drop=True)
    # Beside a gap, whole numbers would become floats, and long ids would be rounded into one.
    return column if column.hasnans and types.infer_dtype(column) == "integer" else column.infer_objects()
