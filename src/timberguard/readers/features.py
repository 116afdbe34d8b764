"""A column of cells as a feature: numbers, dates, booleans or categories."""

import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.data.guessing import names
from timberguard.errors import InputError
from timberguard.readers.cells import WRITTEN, Cells
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, missing_among
from timberguard.readers.values import parse_dates, parse_numbers, serial_dates

Feature = tuple[str, Any]
"""A kind (number, date, boolean or category) and the values."""

_LARGEST = float(np.finfo(np.float32).max)  # tree libraries work in single precision
_MOSTLY = 0.9
_FEW_VALUES = 10
_SAMPLE = 100
_PARSERS = {
    "number": parse_numbers,
    "date": parse_dates,
    "boolean": lambda texts, _: texts.str.lower().map({"true": 1.0, "false": 0.0}).astype(float),
}


def read_feature(cells: Cells, name: str, settings: ReadSettings, kind: str | None = None) -> Feature:
    """Read a column as the given kind, or else as the kind that it has. "any" looks into declared text."""
    column, wanted = cells.columns[name], None if kind == "any" else kind
    is_declared = column.type == pa.string() or pa.types.is_dictionary(column.type)
    if kind == "category" or (kind is None and is_declared):
        return "category", read_categories(cells, name, settings)
    feature = _typed(column, settings) if column.type != WRITTEN else _plainly_written(column, settings)
    if feature is None and wanted is None:
        feature = _parsed(cells, name, settings, None)
    # A date that has lost its format in a spreadsheet is a number, and only its column's name tells.
    may_be_serials = wanted == "date" or (wanted is None and names.is_named(name, names.DATE))
    if may_be_serials and settings.format in ("csv", "excel") and feature and feature[0] == "number":
        dates = serial_dates(feature[1])
        if dates is not None:
            feature = "date", dates
            if (note := f"The numbers in {name} were read as a spreadsheet's dates.") not in cells.notes:
                cells.notes.append(note)
    if feature is None or wanted not in (None, feature[0]):
        feature = _parsed(cells, name, settings, wanted)
    kind, values = feature
    if kind == "number" and (beyond := np.flatnonzero(np.abs(values) > _LARGEST)).size:
        what = "an infinite value" if np.isinf(values[beyond[0]]) else "a number too large for a tree model"
        raise InputError(f"Column {name!r} holds {what} ({column[beyond[0]]}) in {cells.where(beyond[0])}.")
    if kind == "boolean" and not np.isnan(values).any():
        return kind, values.astype(bool)
    return kind, values if kind == "category" else np.require(values, requirements="W")


def read_categories(cells: Cells, name: str, settings: ReadSettings, like: Any = None) -> pd.Categorical:
    """Declared categories as they are, written ones in one spelling: the commonest, or the dtype `like`'s."""
    column, known = cells.columns[name], [] if like is None else like.categories
    texts, places = distinct_texts(cells, name)
    is_written = column.type == WRITTEN
    missing = missing_among(texts, settings.missing) if is_written else settings.missing
    texts = texts.mask(texts.isin(missing) & ~texts.isin(known))
    if is_written or settings.case == "merge":
        counts = np.bincount(places, minlength=len(texts))
        spellings = pd.concat([pd.Series(known, dtype="str"), texts.iloc[np.argsort(-counts, kind="stable")]])
        keys = spellings if spellings.str.isascii().all() else spellings.str.normalize("NFKC")
        keys = keys.str.lower().str.removesuffix(".")
        # Words are one in any letter case. Short codes, such as a and A, are not.
        is_word = (keys.str.len() > 2) | (keys == "no")
        merges = is_word if settings.case is None else settings.case == "merge"
        usual = spellings.groupby(np.where(merges, keys, spellings), sort=False).transform("first")
        texts = texts.where(texts.isin(known), usual.iloc[len(known) :].sort_index())
    ordered = getattr(like or column.type, "ordered", False)
    new = texts[~texts.isin(known)].dropna().drop_duplicates()
    categories = pd.Index(known, dtype="str").append(pd.Index(new if ordered else new.sort_values()))
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(texts))[places], categories, ordered)


def cell_texts(cells: Cells, name: str) -> pd.Series:
    """Each row's cell as text."""
    texts, places = distinct_texts(cells, name)
    return pd.Series(texts.array.take(places), cells.positions)


def distinct_texts(cells: Cells, name: str) -> tuple[pd.Series, np.ndarray]:
    """A column's distinct cells as text, and each row's place among them. Written text loses its padding."""
    column = cells.columns[name]
    if pa.types.is_nested(column.type):
        raise InputError(f"Column {name!r} holds lists or records, so it is no feature or label. Add --drop.")
    coded = column.dictionary_encode().combine_chunks()
    texts = coded.dictionary.cast(WRITTEN)
    if column.type == WRITTEN:
        if not pc.all(pc.string_is_ascii(texts)).as_py():  # a no-break space is a space
            spaced = pc.replace_substring_regex(texts, r"\p{Zs}", " ").to_pylist()
            # Arrow's own utf8_normalize composes letters only from version 27.
            texts = pa.array([unicodedata.normalize("NFC", text) for text in spaced], WRITTEN)
        texts = pc.utf8_trim_whitespace(texts)
    places = np.asarray(coded.indices.cast(pa.int32()).fill_null(len(texts)))
    gap = pa.nulls(min(coded.null_count, 1), WRITTEN)
    return pd.Series(pa.concat_arrays([texts, gap]), dtype="str"), places


def _typed(column: pa.ChunkedArray, settings: ReadSettings) -> Feature | None:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date", column.cast(pa.timestamp("us"), safe=False).to_numpy()
    if pa.types.is_duration(column.type):
        return "number", column.to_pandas().dt.total_seconds().to_numpy()
    if pa.types.is_decimal(column.type):
        column = column.cast(WRITTEN)  # the cast from text rounds correctly
    elif pa.types.is_time(column.type) or not pa.types.is_primitive(column.type):
        return None
    values = column.cast(pa.float64(), safe=False).to_numpy()
    if len(markers := pd.to_numeric(list(settings.missing), errors="coerce")):
        values = np.where(np.isin(values, markers), np.nan, values)
    return "boolean" if pa.types.is_boolean(column.type) else "number", values


def _plainly_written(column: pa.ChunkedArray, settings: ReadSettings) -> Feature | None:
    """The quick way, for numbers and dates as programs write them."""

    def without_blanks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = pc.ascii_trim_whitespace(cells)
        return pc.if_else(pc.is_in(cells, pa.array(["", "?", "NA", *settings.missing], WRITTEN)), None, cells)

    kinds = {"number": pa.float64()} if settings.decimal == "." else {}
    for kind, target in (kinds | {"date": pa.timestamp("us")}).items():
        for prepare in [without_blanks] if settings.missing else [pa.chunked_array, without_blanks]:
            with suppress(pa.ArrowInvalid):
                prepare(column[:_SAMPLE]).cast(target)  # a cast that fails is slow, so most should fail here
                values = prepare(column).cast(target)
                return (kind, values.to_numpy()) if values.null_count < len(values) else None
    return None


def _parsed(cells: Cells, name: str, settings: ReadSettings, kind: str | None) -> Feature:
    texts, places = distinct_texts(cells, name)
    markers = [*MISSING_AMONG_VALUES, *(text.strip().lower() for text in settings.missing)]
    present = texts[~texts.str.lower().isin(markers)].dropna().rename(name)
    sample = present[:_SAMPLE]  # a cheap test that spares most columns of words from being parsed
    if kind or not len(sample) or sample.str.contains(r"(?i)\d|^(?:true|false|-?inf)$").any():
        present = present if present.str.isascii().all() else present.str.normalize("NFKC")
        counts = pd.Series(np.bincount(places, minlength=len(texts)))[present.index]
        for candidate in [kind] if kind else _PARSERS:
            values = _PARSERS[candidate](present, settings)
            if not (failed := values.isna()).any():
                return candidate, values.reindex(texts.index).to_numpy()[places]
            if kind or (values.count() > _FEW_VALUES and counts[~failed].sum() >= _MOSTLY * counts.sum()):
                odd = failed.idxmax()
                raise InputError(
                    f"Column {name!r} holds {candidate}s, but {cells.where(np.argmax(places == odd))} has "
                    f"{texts[odd][:40]!r}. Correct it, read it as no value with --missing TEXT, "
                    "or add --category COLUMN."
                )
    return "category", read_categories(cells, name, settings)
