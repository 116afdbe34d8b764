"""Telling the columns that identify rows from features. In doubt, a column is a feature."""

import re

import pandas as pd

from timberguard.data.guessing import names

_NEARLY_ALL = 0.9
_FEWEST_CODES = 20
_VALUES_READ = 1_000
_FRACTION = r"-?\d*[.,]\d*[1-9]\d*"
# Letters and digits, as in C-1042 or a hash, but no number, date or measure such as 12kg.
_is_code = re.compile(
    r"(?!-?\d++([eE]-?\d+|[A-Za-z]{1,3}|-?[A-Za-z]{1,3}-?\d{1,4})$)(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}"
).fullmatch


def is_id(column: pd.Series) -> bool:
    """An id is named like one and all but unique, or counts the rows, or is a code that never repeats."""
    is_named = names.is_named(column.name, names.ID)
    may_count = names.is_named(column.name, names.ROW_COUNTER)
    may_be_code = any(_is_code(str(cell).strip()) for cell in column.head(3))
    if names.is_named(column.name, names.REPORTER) or not (is_named or may_count or may_be_code):
        return False

    texts = column.astype("str").drop_duplicates().str.strip().fillna("")
    if len(texts) < _NEARLY_ALL * len(column) or texts.head(_VALUES_READ).str.fullmatch(_FRACTION).any():
        return False
    if is_named:
        return True
    if may_count and (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return bool(numbers.sort_values().diff().median() <= 1)  # an index, even of shuffled or sampled rows
    same_shape = texts.str.len().nunique() == 1 or texts.str.replace(r"\d+", "", regex=True).nunique() == 1
    are_codes = same_shape and texts.head(_VALUES_READ).map(_is_code).notna().mean() > 0.5
    return are_codes and len(texts) == len(column) >= _FEWEST_CODES
