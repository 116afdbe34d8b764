"""JSON Lines, and a JSON array of objects. Arrow's parser takes neither arrays nor a key of mixed types."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from timberguard.readers import label_studio
from timberguard.readers.cells import Cells, column_of, gather
from timberguard.readers.label_studio import Fields
from timberguard.readers.limits import check_limit, check_shape
from timberguard.readers.settings import ReadSettings

_SPACE = re.compile(r"\s*+")


class Record(NamedTuple):
    content: dict[str, Any]
    start: int
    end: int


class Row(NamedTuple):
    fields: Fields
    annotation: dict[str, Any] | None = None
    """In Label Studio's full export, where a record is a task and has a row for each annotation."""


def read_json(content: bytes, settings: ReadSettings) -> Cells:
    text, line, counted = content.decode(), 1, 0
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    questions: dict[str, str] = {}
    is_export = False
    for record in records(text):
        line, counted = line + text.count("\n", counted, record.start), record.start
        is_export |= label_studio.is_task(record.content)
        for row in rows_of(record.content):
            questions |= label_studio.questions_in(row.annotation)
            for name, (holder, key) in row.fields.items():
                values = columns.setdefault(name, [])
                values += [""] * (len(lines) - len(values))
                values.append(_cell(holder.get(key)))
            lines.append(line)
            check_shape(len(lines), len(columns))
    # Each of a task's annotations repeats its data.
    check_limit("bytes", sum(len(v) for values in columns.values() for v in values if isinstance(v, str)))
    arrays = [_column(values + [""] * (len(lines) - len(values))) for values in columns.values()]
    names = label_studio.short_names(list(columns)) if is_export else list(columns)
    cells = gather(names, arrays, np.array(lines), [])
    if is_export:
        settings.label, cells.answers = label_studio.label_among(questions, settings.label), list(questions)
    return cells


def records(text: str) -> Iterator[Record]:
    """The objects at the top level, whether they follow each other or stand in one array."""

    def past_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    decoder, start = json.JSONDecoder(), past_space(0)
    in_array = text.startswith("[", start)
    start = past_space(start + in_array)
    while not text.startswith("]", start) if in_array else start < len(text):
        content, end = decoder.raw_decode(text, start)
        if not isinstance(content, dict):
            raise json.JSONDecodeError("Expecting an object for each row", text, start)
        yield Record(content, start, end)
        start = past_space(end)
        if in_array and not text.startswith((",", "]"), start):
            raise json.JSONDecodeError("Expecting a comma or the array's end", text, start)
        start = past_space(start + (in_array and text[start] == ","))
    if in_array and past_space(start + 1) < len(text):
        raise json.JSONDecodeError("Extra data", text, start + 1)


def rows_of(record: dict[str, Any]) -> Iterator[Row]:
    if not label_studio.is_task(record):
        yield Row(_fields(record))
        return
    data = _fields(record["data"], label_studio.DATA)
    for annotation in record["annotations"] or [{}]:
        yield Row(data | label_studio.fields_of(record, annotation), annotation)


def _fields(holder: dict[str, Any], prefix: str = "") -> Fields:
    """An object inside another gives columns such as `user.age`."""
    fields: Fields = {}
    for key, value in holder.items():
        if isinstance(value, dict) and list(value) != ["choices"]:
            fields |= _fields(value, f"{prefix}{key}.")
        else:
            fields[prefix + key] = holder, key
    return fields


def _cell(value: Any) -> Any:
    """A list of texts is a set of tags. Any other list or object becomes its JSON text, in a list."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # half of an emoji
    if not isinstance(value, list | dict):
        return "" if value is None else value
    if isinstance(value, dict):
        is_answer = len(value) == 1 and value.keys() <= label_studio.ANSWER_KEYS
        return _cell(*value.values()) if is_answer else [json.dumps(value)]
    if len(value) == 1:
        return _cell(value[0])
    return _cell("#".join(sorted(value))) if all(isinstance(v, str) for v in value) else [json.dumps(value)]


def _column(values: list[Any]) -> pa.Array:
    if any(isinstance(value, list) for value in values):
        return pa.array([value if isinstance(value, list) else [str(value)] for value in values])
    return column_of(values)
