"""Telling the columns that identify rows from features. In doubt, a column is a feature."""

import re

import pandas as pd
import pyarrow as pa

from timberguard.readers.cells import Cells
from timberguard.readers.features import distinct_texts

_NEARLY_ALL = 0.9
_FEWEST_CODES = 20
_RECORD = (
    "account|case|claim|client|cust|customer|employee|invoice|item|loan|member|message|order|passenger|"
    "patient|policy|record|ref|reference|row|sample|serial|session|subject|ticket|transaction|user"
)
_ID_NAME = rf"(.* )?(id|uuid|guid|identifier)|id .*|({_RECORD})( code)? ?(id|no|nr|num|number|key|code)"
_ID_NAME += r"|row( ?names?)?|unnamed \d+"
_COUNTER_NAME = r"index|idx|key|no|nr|s no|sl no|"
_REPORTER_NAME = r"\b(annotator|reporter|labell?er|rater|reviewer|worker|moderator)"
# Letters and digits, as in C-1042 or a hash, but no number, date or measure such as 12kg.
_is_code = re.compile(
    r"(?!-?\d++([eE]-?\d+|[A-Za-z]{1,3}|-?[A-Za-z]{1,3}-?\d{1,4})$)(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}"
).fullmatch


def is_id(cells: Cells, name: str) -> bool:
    """An id is named like one and all but unique, or counts the rows, or is a code that never repeats."""
    column = cells.columns[name]
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    named = re.fullmatch(_ID_NAME, words) is not None
    may_count = (cells.has_header and name in cells.unnamed) or re.fullmatch(_COUNTER_NAME, words) is not None
    if name in cells.index or pa.types.is_nested(column.type):
        return name in cells.index or named
    may_be_code = any(_is_code(str(cell).strip()) for cell in column[:3])
    if re.search(_REPORTER_NAME, words) or not (named or may_count or may_be_code):
        return False
    texts = distinct_texts(cells, name)[0].fillna("")
    if len(texts) < _NEARLY_ALL * len(column) or texts[:1000].str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any():
        return False
    if named:
        return True
    if may_count and (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return bool(numbers.sort_values().diff().median() <= 1)  # an index, even of shuffled or sampled rows
    same_shape = texts.str.len().nunique() == 1 or texts.str.replace(r"\d+", "", regex=True).nunique() == 1
    are_codes = same_shape and texts[:1000].map(_is_code).notna().mean() > 0.5
    return are_codes and len(texts) == len(column) >= _FEWEST_CODES
