"""The label column: classes as written, each in one spelling."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.encoding import refuse_continuous
from timberguard.errors import InputError
from timberguard.readers.cells import Cells
from timberguard.readers.features import distinct_texts
from timberguard.readers.limits import LIMITS
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import find, folded, match, missing_among, plain, tags

_NUMBER = r"(?i)[-+]?([\d.,]+(e[-+]?\d+)?|inf(inity)?)"


def set_aside_unlabelled(
    cells: Cells, name: str, settings: ReadSettings, known: pd.Series | None = None
) -> None:
    """Mark the rows that have no label yet. `known` are training labels, of which NA may be one."""
    texts, places = distinct_texts(cells, name)
    is_declared = pa.types.is_dictionary(cells.columns[name].type)
    markers = {"", *settings.missing} if is_declared else missing_among(texts, settings.missing)
    markers -= set() if known is None else set(known.unique())
    cells.unlabelled = rows = np.flatnonzero((texts.isna() | texts.isin(markers)).to_numpy()[places])
    if len(rows) == len(places):
        raise InputError(f"Column {name!r} has no label in any row.")
    if len(rows):
        note = f"Set aside {len(rows):,} row(s) with no label yet, the first in {cells.where(rows[0])}."
        spelled = [f"{text!r} is no label." for text in texts[np.unique(places[rows])].dropna() if text]
        cells.notes.append(" ".join([note, *spelled]))


def read_labels(
    cells: Cells, name: str, settings: ReadSettings, known: pd.Series | None = None, *, may_grow: bool = False
) -> pd.Series:
    """Whole numbers and booleans keep their type, and others are text. `known` are training labels."""
    stored = cells.columns[name].type
    texts, places = distinct_texts(cells, name)
    counts = pd.Series(np.bincount(places, minlength=len(texts)))
    texts = texts.where(counts > 0, texts[places[0]])  # unused categories
    is_declared = pa.types.is_dictionary(stored)
    infinite = texts.str.fullmatch("(?i)[-+]?inf(inity)?") & texts.str.fullmatch(_NUMBER).all()
    if (rows := np.flatnonzero(infinite.to_numpy()[places])).size:
        raise InputError(f"Column {name!r} has an infinite value in {cells.where(rows[0])}.")
    if known is not None:
        classes = pd.Series(
            [(_class_or_new if may_grow else class_named)(text, known) for text in texts], dtype=known.dtype
        )
        return pd.Series(classes.array.take(places), cells.positions, name=name)
    if (not is_declared or settings.case == "merge") and len(texts) <= 10 * LIMITS["classes"]:
        by_count = counts.sort_values(ascending=False, kind="stable").index
        texts = _respelled(texts[by_count].str.strip(), name, settings, cells.notes).sort_index()
    _check_class_count(name, counts.groupby(texts).sum())
    numbers = texts.where(texts.str.startswith("+"), texts.map(plain))  # pandas saves 1 as 1.0 beside gaps
    if pa.types.is_boolean(stored):
        texts = texts == "true"
    elif numbers.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() and numbers.nunique() == texts.nunique():
        texts = numbers.astype("int64")
    return pd.Series(texts.array.take(places), cells.positions, name=name)


def class_named(text: str, labels: pd.Series) -> Hashable:
    classes = {str(label): label for label in sorted(labels.unique().tolist())}
    reordered = [name for name in classes if tags(folded(name)) == tags(folded(text))]
    if match(text, classes) is None and len(reordered) == 1:
        return classes[reordered[0]]
    return classes[find("class", text, classes)]


def _class_or_new(text: str, labels: pd.Series) -> Hashable:
    """A new class has the type of the others."""
    try:
        return class_named(text, labels)
    except InputError:
        if labels.dtype.kind in "iu" and re.fullmatch(r"-?\d{1,18}", plain(text)):
            return int(plain(text))
        if labels.dtype.kind in "iub":
            raise
        return text


def _respelled(texts: pd.Series, name: str, settings: ReadSettings, notes: list[str]) -> pd.Series:
    """Each text in its usual spelling, which is the first of those like it."""
    spellings = texts.map(plain if settings.case == "keep" else folded)
    keys = spellings if settings.case == "keep" else spellings.map(lambda text: "#".join(tags(text)))
    usual, alone = texts.groupby(keys).transform("first"), set(spellings)
    for text, first, key in dict.fromkeys(zip(texts, usual, keys, strict=True)):
        # Parts that are never a label by themselves may be a ranking, in which the order counts.
        may_be_ranking = folded(text) != folded(first) and alone.isdisjoint(tags(key))
        may_be_codes = plain(text) != plain(first) and 1 in (len(key), keys.nunique())
        if settings.case is None and (may_be_ranking or may_be_codes):
            raise InputError(
                f"Column {name!r} has the labels {first!r} and {text!r}. "
                "Add --case merge if they are one class, or --case keep if they are two."
            )
        if text != first:
            notes.append(f"Read the label {text!r} as {first!r}.")
    return usual


def _check_class_count(name: str, sizes: pd.Series) -> None:
    classes = sizes.index.to_series()
    count, most = len(classes), LIMITS["classes"]
    if count < 2:
        raise InputError(f"Column {name!r} has only one class, {classes.iloc[0]!r}. At least two are needed.")
    if classes.str.fullmatch(_NUMBER).all():
        ungrouped = classes.str.replace(r"[.,](?=.*[.,])", "", regex=True)  # Only the last mark is decimal.
        numbers = pd.to_numeric(ungrouped.str.replace(",", "."), errors="coerce").fillna(0)
        refuse_continuous(numbers.to_numpy(float), sizes.to_numpy(), f"Column {name!r}")
    if count > most:
        raise InputError(f"Column {name!r} has {count:,} classes, and the limit is {most}.")
