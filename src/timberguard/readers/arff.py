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
from timberguard.readers.settings import ReadSettings

TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}]|[^\s,{}%]++""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's SimpleDateFormat. A letter means the same however often it is repeated, apart from those listed.
_JAVA_DATE = {"y": "%Y", "yy": "%y", "M": "%m", "MMMM": "%B", "MMM": "%b", "d": "%d", "D": "%j", "E": "%a"}
_JAVA_DATE |= {"EEEE": "%A", "H": "%H", "k": "%H", "h": "%I", "K": "%I", "m": "%M", "s": "%S", "S": "%f"}
_JAVA_DATE |= {"a": "%p", "z": "%Z", "Z": "%z", "X": "%z", "Y": "%Y", "%": "%%"}
_JAVA_DATE_PART = re.compile(r"'((?:[^']|'')*+)'|([A-Za-z])\2*+|%")


def read_arff(text: bytes, settings: ReadSettings) -> Cells:
    lines = _tokens_by_line(text)
    attributes = []
    for _, tokens in lines:
        if tokens[0].lower() == "@data":
            break
        if tokens[0].lower() == "@attribute":
            attributes.append(tokens[1:])
    check_shape(text.count(b"\n") - len(attributes), len(attributes))
    columns: list[dict[int, str]] = [{} for _ in range(len(attributes) + 1)]  # the last holds the weights
    numbers: list[int] = []
    for row, (number, tokens) in enumerate(lines):
        numbers.append(number)
        for place, token in _placed(number, tokens, len(attributes)):
            columns[place][row] = token
    if not attributes or not numbers:
        raise InputError("An ARFF file needs @attribute lines, a @data line and rows of data.")
    if set(columns[-1].values()) - {"1"}:
        attributes.append(["{weight}", "real"])
        settings.weight = settings.weight or "{weight}"
    arrays = [_column(attribute, columns[place], numbers) for place, attribute in enumerate(attributes)]
    return gather([_unquoted(name) for name, *_ in attributes], arrays, np.array(numbers), [])


def _tokens_by_line(text: bytes) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.decode().split("\n"), 1):
        tokens = TOKEN.findall(line)
        if tokens and tokens[0][0] != "%":
            yield number, tokens[:-1] if tokens[-1][0] == "%" else tokens


def _placed(number: int, tokens: list[str], width: int) -> Iterator[tuple[int, str]]:
    """A row's tokens, each with its attribute's place. The weight has the place after the last."""
    has_weight = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
    yield width, tokens[-2] if has_weight else "1"
    tokens = tokens[:-3] if has_weight else tokens
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        for place, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            if not (place.isdecimal() and int(place) < width):
                raise InputError(f"Line {number} has a value for attribute {place[:40]}, and there is none.")
            yield int(place), token
    elif len(tokens) == width:
        yield from enumerate(tokens)
    else:
        raise InputError(f"Line {number} has {len(tokens)} value(s), and there are {width} attributes.")


def _column(attribute: list[str], given: dict[int, str], lines: list[int]) -> pa.Array:
    name, kind, *details = map(_unquoted, attribute)
    # A sparse row leaves out the zeros, and a nominal attribute's zero is its first value.
    coded = pc.dictionary_encode(pa.array([attribute[2] if kind == "{" else "0", *given.values()]))
    places = np.zeros(len(lines), np.int32)
    places[list(given)] = coded.indices[1:]
    texts = pd.Series([None if t == "?" else _unquoted(t) for t in coded.dictionary.to_pylist()], dtype="str")
    if kind == "{":
        values = texts.where(texts.isin(details[:-1])).astype("category")
    elif kind.lower() == "date":
        pattern = _JAVA_DATE_PART.sub(_directive, details[0]) if details else "ISO8601"
        values = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True).dt.tz_localize(None)
    elif kind.lower() == "string":
        values = texts
    else:
        values = texts.where(pd.to_numeric(texts, errors="coerce").notna()).astype(float)
    if (unfit := (values.isna() & texts.notna()).to_numpy()[places]).any():
        line, token = lines[unfit.argmax()], texts[places[unfit.argmax()]][:40]
        raise InputError(f"Line {line} has {token}, which the declaration of {name!r} does not allow.")
    return pa.array(values, pa.string() if values.dtype == "str" else None).take(places)


def _directive(part: re.Match[str]) -> str:
    if part[1] is not None:  # quoted text, in which two quotes stand for one
        return part[1].replace("''", "'").replace("%", "%%") or "'"
    return _JAVA_DATE.get(part[0][:4]) or _JAVA_DATE.get(part[0][0], part[0])


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
