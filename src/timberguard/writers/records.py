"""Edits of JSON. A record that is not repaired keeps its bytes."""

import json

from timberguard.readers import Table
from timberguard.readers.records import records, rows_of
from timberguard.writers.edits import Edits


def edited_json(text: bytes, table: Table, edits: Edits) -> bytes:
    source = text.decode("utf-8-sig")
    found = list(records(source))
    rows = [(number, row) for number, record in enumerate(found) for row in rows_of(record.content)]

    def label_of(row: int) -> tuple[dict, str]:
        return next(field for name, field in rows[row][1].fields.items() if name.strip() == table.label)

    labels = [holder[key] for holder, key in map(label_of, edits.donors)]
    for (holder, key), label in zip(map(label_of, edits.relabelled), labels, strict=True):
        holder[key] = label
    gone = set()
    for number, row in (rows[position] for position in edits.dropped):
        if row.annotation is None:
            gone.add(number)
        else:
            found[number].content["annotations"].remove(row.annotation)

    edited = {rows[position][0] for position in [*edits.relabelled, *edits.dropped]}
    pieces: list[str] = []
    for number, (content, start, end) in enumerate(found):
        if number in gone:
            continue
        if pieces:
            pieces.append(source[found[number - 1].end : start])
        old = source[start:end]
        pieces.append(json.dumps(content, ensure_ascii=old.isascii()) if number in edited else old)
    body = "".join([*pieces, source[found[-1].end :]])
    return text[: text.index(b"{")] + body.encode(errors="backslashreplace")
