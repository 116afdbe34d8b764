"""Telling the columns that identify rows from features. In doubt, a column is a feature."""

import re

import pandas as pd
import pyarrow as pa

from timberguard.readers.features import distinct_texts

_NEARLY_ALL = 0.9
_FEWEST_CODES = 20
_SAMPLE = 1000
_RECORD = (
    "account|case|claim|client|cust|customer|employee|invoice|item|loan|member|message|order|passenger|"
    "patient|policy|record|ref|reference|row|sample|serial|session|subject|ticket|transaction|user"
)
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|({_RECORD})( code)? ?(id|no|nr|num|number|key|code)"
    r"|row( ?names?)?|unnamed \d+|index level \d+"
)
_REPORTER_NAME = re.compile(r"\b(annotator|reporter|labell?er|rater|reviewer|worker|moderator)")
_COUNTER_NAME = re.compile(r"index|idx|key|no|nr|s no|sl no|")


def is_id(name: str, column: pa.Array, *, unnamed: bool = False) -> bool:
    """An id is named like one and all but unique, or is a code of fixed shape that never repeats."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if _REPORTER_NAME.search(words):
        return False
    named = _ID_NAME.fullmatch(words) is not None
    may_count = unnamed or _COUNTER_NAME.fullmatch(words) is not None
    if pa.types.is_nested(column.type):
        return named
    if not (named or may_count or any(_is_code(str(cell).strip()) for cell in column[:3])):
        return False
    texts, _ = distinct_texts(column)
    if len(texts) < _NEARLY_ALL * len(column) or texts[:_SAMPLE].str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any():
        return False
    return named or (may_count and _counts_rows(texts)) or (len(texts) == len(column) and _are_codes(texts))


def _counts_rows(texts: pd.Series) -> bool:
    """Whole numbers that, sorted, mostly go up by one: a saved index, even of shuffled or sampled rows."""
    numbers = pd.to_numeric(texts, errors="coerce")
    return bool(numbers.notna().all() and numbers.sort_values().diff().median() <= 1)


def _is_code(text: str) -> bool:
    """Letters and digits, as in C-1042 or a hash, but no number, date or measure such as 12kg."""
    mixed = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}", text)
    return bool(mixed) and not re.fullmatch(r"-?\d+([eE]-?\d+|[A-Za-z]{1,3}|-?[A-Za-z]{1,3}-?\d{1,4})", text)


def _are_codes(texts: pd.Series) -> bool:
    same_shape = texts.str.len().nunique() == 1 or texts.str.replace(r"\d+", "", regex=True).nunique() == 1
    return len(texts) >= _FEWEST_CODES and same_shape and texts[:_SAMPLE].map(_is_code).mean() > 0.5
