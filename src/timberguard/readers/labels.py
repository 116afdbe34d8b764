"""The label column: classes as written, each in one spelling."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.cells import Cells
from timberguard.readers.features import distinct_texts
from timberguard.readers.limits import LIMITS
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import find, folded, missing_among, plain

_MOST_FRACTIONS = 20
_NUMBER = r"(?i)[-+]?([\d.,]+(e[-+]?\d+)?|inf(inity)?)"


def read_labels(cells: Cells, name: str, settings: Settings, known: pd.Series | None = None) -> pd.Series:
    """Whole numbers and booleans keep their type, and others are text. `known` are training labels."""
    stored = cells.columns[name].type
    texts, places = distinct_texts(cells, name)
    counts = pd.Series(np.bincount(places, minlength=len(texts)))
    texts = texts.where(counts > 0, texts[places[0]])  # unused categories
    is_declared = pa.types.is_dictionary(stored)
    markers = settings.missing if is_declared else missing_among(texts, settings.missing)
    missing = texts.isna() | texts.isin(markers)
    infinite = texts.str.fullmatch("(?i)[-+]?inf(inity)?") & texts[~missing].str.fullmatch(_NUMBER).all()
    for what, bad in [("no label", missing), ("an infinite value", infinite)]:
        if (rows := np.flatnonzero(bad.to_numpy()[places])).size:
            more = f" and {rows.size - 1:,} more" if rows.size > 1 else ""
            raise InputError(f"Column {name!r} has {what} in {cells.where(rows[0])}{more}.")
    if known is not None:
        classes = pd.Series([class_named(text, known) for text in texts], dtype=known.dtype)
        return pd.Series(classes.array.take(places), name=name)
    if (not is_declared or settings.case == "merge") and len(texts) <= 10 * LIMITS["classes"]:
        by_count = counts.sort_values(ascending=False, kind="stable").index
        texts = _respelled(texts[by_count].str.strip(), name, settings, cells.notes).sort_index()
    _check_class_count(name, texts.drop_duplicates())
    if pa.types.is_boolean(stored):
        texts = texts == "true"
    elif texts.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        texts = texts.astype("int64")
    return pd.Series(texts.array.take(places), name=name)


def class_named(text: str, labels: pd.Series) -> Hashable:
    classes = {str(label): label for label in sorted(labels.unique().tolist())}
    return classes[find("class", text, classes)]


def _respelled(texts: pd.Series, name: str, settings: Settings, notes: list[str]) -> pd.Series:
    """Each text in its usual spelling, which is the first of those like it."""
    keys = texts.map(plain if settings.case == "keep" else folded)
    usual = texts.groupby(keys).transform("first")
    for text, first, key in dict.fromkeys(zip(texts, usual, keys, strict=True)):
        if settings.case is None and plain(text) != plain(first) and 1 in (len(key), keys.nunique()):
            raise InputError(
                f"Column {name!r} has the labels {first!r} and {text!r}. "
                "Add --case merge if they are one class, or --case keep if they are two."
            )
        notes += [f"Read the label {text!r} as {first!r}."] if text != first else []
    return usual


def _check_class_count(name: str, classes: pd.Series) -> None:
    count, most = len(classes), LIMITS["classes"]
    if count < 2:
        raise InputError(f"Column {name!r} has only one class, {classes.iloc[0]!r}. At least two are needed.")
    are_many = count > most or classes.str.contains(r"[.,]\d*[1-9]").sum() > _MOST_FRACTIONS
    if are_many and classes.str.fullmatch(_NUMBER).all():
        raise InputError(f"Column {name!r} is likely a regression target: it has {count:,} numbers.")
    if count > most:
        raise InputError(f"Column {name!r} has {count:,} classes, and the limit is {most}.")
