"""A column of cells as a feature: numbers, dates, booleans or categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.cells import as_text, is_text
from timberguard.readers.dates import parse_dates
from timberguard.readers.numbers import parse_numbers, plain_numbers
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, missing_among

Feature = tuple[str, np.ndarray | pd.Categorical]
"""A kind (number, date, boolean or category) and the values."""

_LARGEST = float(np.finfo(np.float32).max)  # tree libraries work in single precision
_MOSTLY = 0.9
_FEW_VALUES = 10
_SAMPLE = 200


def read_feature(name: str, column: pa.Array, settings: Settings, kind: str | None = None) -> Feature:
    """Read a column as the given kind, or as the kind that its cells have."""
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        raise InputError(f"Column {name!r} holds {column.type} values. Leave it out with --drop.")
    if kind == "category" or (kind is None and pa.types.is_dictionary(column.type)):
        return "category", read_categories(column, settings)
    feature = _quick(column, settings)
    if feature is None or kind not in (None, feature[0]):
        feature = _from_text(name, as_text(column), settings, kind)
    if feature[0] == "number" and (beyond := np.flatnonzero(np.abs(feature[1]) > _LARGEST)).size:
        row = int(beyond[0])
        what = "an infinite value" if np.isinf(feature[1][row]) else "a number too large for a tree model"
        raise InputError(f"Column {name!r} holds {what} ({column[row]}) in row {row}.")
    return feature


def read_categories(column: pa.Array, settings: Settings, known: Sequence[str] = ()) -> pd.Categorical:
    """Categories without padding, each in one spelling: a known one, or else its commonest."""
    texts, places = distinct_texts(column)
    texts = texts.str.normalize("NFC")
    present = ~texts.isin(missing_among(texts.tolist(), settings.missing))
    by_count = texts.iloc[np.argsort(-np.bincount(places), kind="stable")]
    candidates = pd.concat([pd.Series(known, dtype="str"), by_count], ignore_index=True)
    spelling = pd.Series(candidates.array, index=_keys(candidates, settings))
    spelled = _keys(texts, settings).map(spelling[~spelling.index.duplicated()]).where(present)
    categories = [*known, *sorted(set(spelled.dropna().tolist()).difference(known))]
    return pd.Categorical(spelled, categories=pd.Index(categories, dtype="str"))[places]


def distinct_texts(column: pa.Array) -> tuple[pd.Series, np.ndarray]:
    """A column's distinct cells without their padding, and each row's place among them."""
    coded = pc.dictionary_encode(as_text(column).fill_null(""))
    return pd.Series(coded.dictionary, dtype="str").str.strip(), np.asarray(coded.indices)


def _keys(texts: pd.Series, settings: Settings) -> pd.Series:
    """Words are one category in any letter case. Short codes, such as a and A, are not."""
    if settings.case == "keep":
        return texts
    lower = texts.str.lower()
    return lower if settings.case == "merge" else lower.where((lower.str.len() > 2) | (lower == "no"), texts)


def _quick(column: pa.Array, settings: Settings) -> Feature | None:
    """A column that its format has typed, or that holds plain numbers."""
    if pa.types.is_boolean(column.type):
        return "boolean", _booleans(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date", column.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_duration(column.type):
        return "number", column.to_pandas().dt.total_seconds().to_numpy()
    if settings.missing:
        return None
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return "number", column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if is_text(column) and settings.decimal == "." and (numbers := plain_numbers(column)) is not None:
        return "number", numbers
    return None


def _from_text(name: str, column: pa.Array, settings: Settings, kind: str | None) -> Feature:
    texts, places = distinct_texts(column)
    markers = [*MISSING_AMONG_VALUES, *(text.strip().lower() for text in settings.missing)]
    present = texts[~texts.str.lower().isin(markers)].rename(name)
    counts = pd.Series(np.bincount(places))[present.index]
    for candidate in [kind] if kind else _PARSERS:
        parse = _PARSERS[candidate]
        if not kind and len(present) and not _may_be(candidate, present):
            continue
        values = parse(present.str.normalize("NFKC"), settings)
        failed = values.isna()
        if not failed.any():
            by_row = values.reindex(texts.index).to_numpy()[places]
            return candidate, _booleans(by_row) if candidate == "boolean" else by_row
        if kind or (values.count() > _FEW_VALUES and counts[~failed].sum() >= _MOSTLY * counts.sum()):
            odd = failed.idxmax()
            row = np.argmax(places == odd)
            raise InputError(
                f"Column {name!r} holds {candidate}s, but row {row} has {texts[odd][:40]!r}. "
                "Correct it, read it as no value with --missing TEXT, or add --category COLUMN."
            )
    return "category", read_categories(column, settings)


def _may_be(kind: str, texts: pd.Series) -> bool:
    """A cheap test that spares most columns of words from being parsed."""
    return len(texts) <= _FEW_VALUES if kind == "boolean" else texts[:_SAMPLE].str.contains(r"[0-9]").any()


def _parse_booleans(texts: pd.Series, settings: Settings) -> pd.Series:
    return texts.str.lower().map({"true": 1.0, "false": 0.0}).astype(float)


def _booleans(values: np.ndarray) -> np.ndarray:
    """True and False, or 1, 0 and NaN where some are missing."""
    return values if np.isnan(values).any() else values.astype(bool)


_PARSERS = {"number": parse_numbers, "date": parse_dates, "boolean": _parse_booleans}
