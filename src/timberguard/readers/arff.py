"""Weka's ARFF. SciPy's parser lacks strings and sparse rows, and liac-arff lacks dates and weights."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.limits import check_shape
from timberguard.readers.settings import Settings

TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}]|[^\s,{}%]++""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"dd": "%d", "d": "%d", "EEE": "%a", "XXX": "%z", "z": "%Z"}
_JAVA_DATE |= {"HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p", "Z": "%z"}


def read_arff(text: bytes, settings: Settings) -> Cells:
    lines = _tokens_by_line(text)
    attributes = []
    for _, tokens in lines:
        if tokens[0].lower() == "@data":
            break
        attributes += [tokens[1:]] if tokens[0].lower() == "@attribute" else []
    check_shape(text.count(b"\n") - len(attributes), len(attributes))
    # A sparse row leaves out the zeros, and a nominal attribute's zero is its first value.
    zeros = [kind[1] if kind[0] == "{" else "0" for _, *kind in attributes]
    rows = {number: _row(number, tokens, zeros) for number, tokens in lines}
    if not attributes or not rows:
        raise InputError("An ARFF file needs @attribute lines, a @data line and rows of data.")
    numbers, names = np.array(list(rows)), [_unquoted(name) for name, *_ in attributes]
    *tokens_by_column, weights = zip(*rows.values(), strict=True)
    columns = [_column(*each, numbers) for each in zip(attributes, tokens_by_column, strict=True)]
    if set(weights) != {"1"}:
        names, columns = [*names, "{weight}"], [*columns, _column(["weight", "real"], weights, numbers)]
        settings.weight = settings.weight or "{weight}"
    return gather(names, columns, numbers, [])


def _tokens_by_line(text: bytes) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.decode().split("\n"), 1):
        tokens = TOKEN.findall(line)
        if tokens and tokens[0][0] != "%":
            yield number, tokens[:-1] if tokens[-1][0] == "%" else tokens


def _row(number: int, tokens: list[str], zeros: list[str]) -> list[str]:
    """A token for each attribute, and then the row's weight."""
    weight = "1"
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        pairs, tokens = zip(tokens[1:-1:2], tokens[2:-1:2], strict=True), zeros.copy()
        for place, token in pairs:
            if not (place.isdecimal() and int(place) < len(zeros)):
                raise InputError(f"Line {number} has a value for attribute {place[:40]}, and there is none.")
            tokens[int(place)] = token
    if len(tokens) != len(zeros):
        raise InputError(f"Line {number} has {len(tokens)} value(s), and there are {len(zeros)} attributes.")
    return [*tokens, weight]


def _column(attribute: list[str], tokens: tuple[str, ...], lines: np.ndarray) -> pa.Array:
    name, kind, *details = map(_unquoted, attribute)
    coded = pc.dictionary_encode(pa.array(tokens))
    texts = pd.Series([None if t == "?" else _unquoted(t) for t in coded.dictionary.to_pylist()], dtype="str")
    if kind == "{":
        values = texts.where(texts.isin(details[:-1])).astype("category")
    elif kind.lower() == "date":
        pattern = re.sub(r"'([^']*+)'|(\w)\2*+", _directive, details[0]) if details else "ISO8601"
        values = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    elif kind.lower() == "string":
        values = texts
    else:
        values = texts.where(pd.to_numeric(texts, errors="coerce").notna()).astype(float)
    if (unfit := (values.isna() & texts.notna()).to_numpy()[coded.indices]).any():
        line, token = lines[unfit.argmax()], tokens[unfit.argmax()][:40]
        raise InputError(f"Line {line} has {token}, which the declaration of {name!r} does not allow.")
    return pa.array(values, pa.string() if values.dtype == "str" else None).take(coded.indices)


def _directive(part: re.Match[str]) -> str:
    return part[1] or _JAVA_DATE.get(part[0], part[0])


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
