"""The label column: classes as written, each in one spelling."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.cells import refuse_nested
from timberguard.readers.features import distinct_texts
from timberguard.readers.limits import LIMITS
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import MISSING_AMONG_VALUES, find, folded, missing_among, plain

_MOST_FRACTIONS = 20
_MOST_SPELLINGS = 10 * LIMITS["classes"]


def read_labels(name: str, column: pa.Array, settings: Settings, notes: list[str]) -> pd.Series:
    """Whole numbers and booleans keep their type where that loses nothing; other labels are text."""
    texts, places = _checked_texts(name, column, settings)
    by_count = [texts[place] for place in np.argsort(-np.bincount(places), kind="stable")]
    spellings = _spellings(name, list(dict.fromkeys(by_count)), settings)
    notes += [f"Read the label {text!r} as {usual!r}." for text, usual in spellings.items() if text != usual]
    classes = pd.Series([spellings[text] for text in texts], dtype="str")
    _check_class_count(name, classes.drop_duplicates())
    if pa.types.is_boolean(column.type):
        classes = classes == "true"
    elif classes.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        classes = classes.astype("int64")
    return pd.Series(classes.array.take(places), name=name)


def read_known_labels(name: str, column: pa.Array, settings: Settings, known: pd.Series) -> pd.Series:
    """A test file's labels, as the classes of the training labels."""
    texts, places = _checked_texts(name, column, settings)
    classes = pd.Series([class_named(text, known) for text in texts], dtype=known.dtype)
    return pd.Series(classes.array.take(places), name=known.name)


def class_named(text: str, labels: pd.Series) -> Hashable:
    classes = {str(label): label for label in sorted(labels.unique().tolist())}
    return classes[find("class", text, classes)]


def _checked_texts(name: str, column: pa.Array, settings: Settings) -> tuple[list[str], np.ndarray]:
    refuse_nested(name, column)
    texts, places = distinct_texts(column)
    if len(texts) > _MOST_SPELLINGS:
        _check_class_count(name, texts)
    missing = texts.isin(missing_among(texts.tolist(), settings.missing))
    missing |= texts.str.startswith("#") & texts.str.lower().isin(MISSING_AMONG_VALUES)
    infinite = texts.str.fullmatch("(?i)[-+]?inf(inity)?") & _are_numbers(texts[~missing])
    for what, bad in [("no label", missing), ("an infinite value", infinite)]:
        if (rows := np.flatnonzero(bad.to_numpy()[places])).size:
            more = f" and {rows.size - 1:,} more" if rows.size > 1 else ""
            raise InputError(f"Column {name!r} has {what} in row {rows[0]}{more} (rows count from 0).")
    return texts.tolist(), places


def _spellings(name: str, texts: list[str], settings: Settings) -> dict[str, str]:
    """Each text's usual spelling, which is the first of those like it."""
    alike = defaultdict(list)
    for text in texts:
        alike[plain(text) if settings.case == "keep" else folded(text)].append(text)
    for key, group in alike.items():
        cases = list(dict.fromkeys(map(plain, group)))
        if settings.case is None and len(cases) > 1 and (len(key) == 1 or len(alike) == 1):
            raise InputError(
                f"Column {name!r} has the labels {cases[0]!r} and {cases[1]!r}. "
                "Add --case merge if they are one class, or --case keep if they are two."
            )
    return {text: group[0] for group in alike.values() for text in group}


def _check_class_count(name: str, classes: pd.Series) -> None:
    if len(classes) == 1:
        raise InputError(f"Column {name!r} has only one class, {classes.iloc[0]!r}. At least two are needed.")
    too_many = len(classes) > LIMITS["classes"]
    fractions = classes.str.contains(r"[.,]\d*[1-9]").sum()
    if (too_many or fractions > _MOST_FRACTIONS) and _are_numbers(classes[classes != ""]):
        raise InputError(
            f"Column {name!r} has {len(classes):,} different numbers, so it is likely a regression target. "
            "Name a column of classes with --label."
        )
    if too_many:
        raise InputError(
            f"Column {name!r} has {len(classes):,} classes, and the limit is {LIMITS['classes']}. "
            "If it is not the label, name that with --label."
        )


def _are_numbers(texts: pd.Series) -> bool:
    return bool(texts.str.fullmatch(r"(?i)[-+]?([\d.,]+(e[-+]?\d+)?|inf(inity)?)").all())
