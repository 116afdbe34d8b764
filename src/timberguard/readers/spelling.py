"""Telling when two pieces of text are one name or value, written in two ways."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import pandas as pd

from timberguard.errors import unknown

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"})
MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_AMONG_VALUES = MISSING | {"none", "nat", "-", "--", ".", "\u2013", "\u2014", "n.a.", "missing"}


def plain(text: str) -> str:
    """The text apart from padding, a closing period, and the ways to write one letter or whole number."""
    text = unicodedata.normalize("NFKC", text).strip().strip("\0\u200b\ufeff")
    if whole := re.fullmatch(r"\+?(-?\d++)([.,]0{0,2}|\.0+)?", text):
        return whole[1]
    if re.fullmatch(r"-?\d\.\d++[eE]\+0\d", text) and float(text).is_integer():  # as NumPy saves labels
        return str(int(float(text)))
    return text.removesuffix(".") or text


def folded(text: str) -> str:
    """As `plain`, and apart from letter case."""
    return plain(text).casefold()


def tags(text: str) -> tuple[str, ...]:
    """The parts of a label such as fee#wait or ["fee", "wait"], in one order. A number has one part."""
    if re.fullmatch(r"[-+\d.,]*+", text):
        return (text,)
    bare = re.sub(r"""^\{"choices":|[][{}"']""", "", text)
    parts = [part.strip() for part in re.split(r"[#|;,+&/]", bare)]
    return tuple(sorted(parts)) if len(parts) > 1 and all(parts) else (text,)


def missing_among(texts: pd.Series, declared: Iterable[str]) -> set[str]:
    """Which of a column's distinct texts stand for no value."""
    is_marker = texts.str.strip().str.lower().isin([*MISSING, *(text.strip().lower() for text in declared)])
    others = texts[~is_marker].dropna()
    are_codes = len(others) > 2 and others.str.len().max() <= 4 and others.str.isupper().all()
    names = {"Na", "Nan", "NA"} if are_codes else {"Na", "Nan"}  # among EU, APAC and SA, NA is a place
    return set(texts[is_marker]) - names


def match(wanted: str, names: Collection[str]) -> str | None:
    """The name that is meant: the same text, or else the only one that is spelled alike."""
    if wanted in names:
        return wanted
    for key in (plain, folded, lambda text: re.sub(r"[\s_]", "", folded(text))):
        sought = key(wanted)
        if len(alike := [name for name in names if key(name) == sought]) == 1:
            return alike[0]
    return None


def unused_name(name: str, names: Collection[str]) -> str:
    return name if match(name, names) is None else unused_name(f"{name} new", names)


def find(kind: str, wanted: str, names: Collection[str]) -> str:
    """As `match`, with an error that lists the names."""
    if (name := match(wanted, names)) is None:
        raise unknown(kind, wanted, names)
    return name
