"""A column of cells as a feature: numbers, dates, booleans or categories."""

from collections.abc import Sequence
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.cells import as_text, is_text, refuse_nested
from timberguard.readers.dates import parse_dates
from timberguard.readers.numbers import parse_numbers
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, missing_among

Feature = tuple[str, np.ndarray | pd.Categorical]
"""A kind (number, date, boolean or category) and the values."""

_LARGEST = float(np.finfo(np.float32).max)  # tree libraries work in single precision
_MOSTLY = 0.9
_FEW_VALUES = 10
_SAMPLE = 100
_USUAL_BLANKS = pa.array(["", "?", "NA"], pa.large_string())


def read_feature(name: str, column: pa.Array, settings: Settings, kind: str | None = None) -> Feature:
    """Read a column as the given kind, or as the kind that its cells have."""
    refuse_nested(name, column)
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
    written = [normalize("NFC", text) for text in texts.tolist()]
    missing = missing_among(written, settings.missing)
    by_count = (written[place] for place in np.argsort(-np.bincount(places), kind="stable"))
    usual: dict[str, str] = {}
    for text in [*known, *by_count]:
        usual.setdefault(_key(text, settings), text)
    spelled = [None if text in missing else usual[_key(text, settings)] for text in written]
    categories = [*known, *sorted({text for text in spelled if text is not None}.difference(known))]
    code_of = {category: code for code, category in enumerate(categories)}
    codes = np.array([-1 if text is None else code_of[text] for text in spelled])
    return pd.Categorical.from_codes(codes[places], pd.Index(categories, dtype="str"))


def distinct_texts(column: pa.Array) -> tuple[pd.Series, np.ndarray]:
    """A column's distinct cells without their padding, and each row's place among them."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    coded = pc.dictionary_encode(column, null_encoding="encode")
    texts = pc.utf8_trim_whitespace(as_text(coded.dictionary).fill_null(""))
    # An apostrophe before a formula only marks it as text, as in the CSV files that the commands write.
    if pc.any(pc.starts_with(texts, "'")).as_py():
        texts = pc.replace_substring_regex(texts, "^'([-=+@])", r"\1")
    return pd.Series(texts, dtype="str"), np.asarray(coded.indices)


def _key(text: str, settings: Settings) -> str:
    """Words are one category in any letter case. Short codes, such as a and A, are not."""
    is_word = len(text) > 2 or text.lower() == "no"
    return text.lower() if settings.case == "merge" or (is_word and settings.case is None) else text


def _quick(column: pa.Array, settings: Settings) -> Feature | None:
    """A column that its format has typed, or that holds numbers or dates as programs write them."""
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
    if not is_text(column):
        return None
    if settings.decimal == "." and (numbers := _cast(column, pa.float64())) is not None:
        return "number", numbers
    if (dates := _cast(column, pa.timestamp("us"))) is not None and not np.isnat(dates).all():
        return "date", dates
    return None


def _cast(column: pa.Array, target: pa.DataType) -> np.ndarray | None:
    for prepare in (lambda cells: cells, _without_blanks):
        with suppress(pa.ArrowInvalid):
            prepare(column[:_SAMPLE]).cast(target)  # a cast that fails is slow, so most should fail here
            return prepare(column).cast(target).to_numpy(zero_copy_only=False)
    return None


def _without_blanks(column: pa.Array) -> pa.Array:
    trimmed = pc.ascii_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, _USUAL_BLANKS), None, trimmed)


def _from_text(name: str, column: pa.Array, settings: Settings, kind: str | None) -> Feature:
    texts, places = distinct_texts(column)
    if not kind and _are_words(texts[:_SAMPLE].tolist(), settings):
        return "category", read_categories(column, settings)
    present = texts[~texts.str.lower().isin(_markers(settings))].rename(name)
    if not present.str.isascii().all():
        present = present.str.normalize("NFKC")
    counts = pd.Series(np.bincount(places))[present.index]
    for candidate in [kind] if kind else _PARSERS:
        values = _PARSERS[candidate](present, settings)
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


def _markers(settings: Settings) -> list[str]:
    return [*MISSING_AMONG_VALUES, *(text.strip().lower() for text in settings.missing)]


def _are_words(texts: list[str], settings: Settings) -> bool:
    """A cheap test that spares most columns of words from being parsed."""
    others = {text.lower() for text in texts} - {"true", "false", "inf", "-inf", *_markers(settings)}
    return bool(others) and not any(character.isdigit() for text in others for character in text)


def _parse_booleans(texts: pd.Series, settings: Settings) -> pd.Series:
    return texts.str.lower().map({"true": 1.0, "false": 0.0}).astype(float)


def _booleans(values: np.ndarray) -> np.ndarray:
    """True and False, or 1, 0 and NaN where some are missing."""
    return values if np.isnan(values).any() else values.astype(bool)


_PARSERS = {"number": parse_numbers, "date": parse_dates, "boolean": _parse_booleans}
