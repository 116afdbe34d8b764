"""The sheet of rows to check, and reading it back as a spreadsheet may have saved it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from timberguard.errors import InputError, unknown
from timberguard.readers import Table
from timberguard.readers.features import distinct_texts
from timberguard.readers.formats import read_cells
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import folded, match
from timberguard.reviewing.ledger import Ledger
from timberguard.runner import write_atomically
from timberguard.writers.sheet import as_sheet

SHEET_NAME = "review.csv"
CANNOT_TELL, CONFIRMED = "?", "ok"
_OWN_COLUMNS = ("row", "line", "label", "answer", "key")
_LONGEST_SHOWN = 2_000
_MOST_FIRST = 1_000


def shown_values(table: Table, rows: Sequence[int]) -> pd.DataFrame:
    """What a reviewer sees of these rows, as text, the ids first. The scan's opinion would only sway them."""
    part = table.take(rows)
    if table.cells.sparse is not None:
        pairs = (zip(row.indices + table.cells.first_feature, row.data, strict=True) for row in part.X)
        values = pd.DataFrame({"features": [" ".join(f"{at}:{n:g}" for at, n in row) for row in pairs]})
    else:
        hidden = {table.label, *(name for name, reason in table.left_out.items() if reason == "empty")}
        names = dict.fromkeys([*part.ids, *(name for name in part.original if name not in hidden)])
        values = part.original[list(names)].reset_index(drop=True).astype("str").fillna("")
    values = values.rename(columns=_heading)
    return values.apply(lambda column: column.str.strip().str[:_LONGEST_SHOWN])


def _heading(name: str) -> str:
    return f"{name} (data)" if folded(name) in _OWN_COLUMNS else name


def replace_sheet(ledger: Ledger, rows: Sequence[int], path: Path) -> None:
    """Ask about these rows. Earlier sheets are put away, and never deleted: they may hold notes."""
    content = _questions(ledger, rows) if rows else None
    ledger.save()  # first, so that every key on a sheet is in the store
    for sheet in sheets_in(path.parent):
        if sheet.read_bytes() != content:
            for key, label in read_answers(ledger, sheet, amend=True).items():
                if key not in ledger.store.answers:  # saved while this run was at work
                    ledger.record(key, label)
                    ledger.save()
            _put_away(sheet)
    if content is not None and not path.exists():
        write_atomically(path, content)


def _questions(ledger: Ledger, rows: Sequence[int]) -> bytes:
    table, values = ledger.table, shown_values(ledger.table, rows)
    ids, part = values.iloc[:, : table.ids.shape[1]], table.take(rows)
    where = pd.DataFrame({"row": part.y.index, "line": part.lines.array})
    asked = pd.DataFrame({"label": part.y.array, "answer": ""})
    keys = pd.DataFrame({"key": list(map(ledger.key_of, rows))})
    sheet = pd.concat([where, ids, asked, values.drop(columns=ids.columns), keys], axis=1)
    return as_sheet(sheet).encode("utf-8-sig")  # Excel reads UTF-8 only after a byte-order mark


def sheets_in(folder: Path) -> list[Path]:
    """The sheet, also if a spreadsheet has saved it in a format of its own."""
    saved = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
    return sorted(path for path in folder.iterdir() if path.stem == "review" and path.suffix.lower() in saved)


def _put_away(sheet: Path) -> None:
    (folder := sheet.parent / "sheets").mkdir(exist_ok=True)
    names = (folder / f"review-{number:03}{sheet.suffix}" for number in count(1))
    sheet.rename(next(name for name in names if not name.exists()))


def read_answers(ledger: Ledger, path: Path, *, amend: bool = False) -> dict[str, Hashable | None]:
    """The sheet's new answers by key, in the order of asking. One bad line stops them all."""
    sheet = _read(path, ["answer", "key"])
    sheet = sheet[sheet["answer"] != ""]
    keys, store = sheet["key"].str.lower(), ledger.store
    known = [key for key in keys.unique() if key in ledger.rows]
    shown = shown_values(ledger.table, ledger.positions(known)).set_axis(known).to_dict("index")
    columns = {name: match(name, sheet.columns) for name in ["label", *map(_heading, store.columns)]}
    given: dict[str, Hashable | None] = {}
    for (line, cells), key in zip(sheet.to_dict("index").items(), keys, strict=True):
        try:
            if key not in store.questions:
                raise InputError(f"The key {key!r} is not one of this review's. Leave that column as it was.")
            for name, value in (shown.get(key, {}) | {"label": store.questions[key].label}).items():
                column = columns.get(name)
                if column and _differs(cells[column], value, ledger.table.kinds.get(name)):
                    raise InputError(
                        f"The row has changed: {name} was {value[:40]!r}, and is now {cells[column][:40]!r}. "
                        "Fill in only the answer, and sort only whole rows."
                    )
            label = meant_by(cells["answer"], store.questions[key].label, ledger.classes)
            if given.setdefault(key, label) != label:
                raise InputError("The same row has another answer further up.")
            answer = None if label is None else str(label)
            if store.answers.get(key, answer) != answer and not amend:
                earlier = store.answers[key] or CANNOT_TELL
                raise InputError(f"This row already has the answer {earlier!r}. Add --amend to replace it.")
        except InputError as error:
            raise InputError(f"Line {line} of {path}: {error}") from None
    stored = {key: answer and ledger.classes.get(answer) for key, answer in store.answers.items()}
    return {key: given[key] for key in store.questions if key in given and stored.get(key, ...) != given[key]}


def meant_by(answer: str, label: str, classes: Mapping[str, Hashable]) -> Hashable | None:
    """The class that an answer names, for a row with this label. None stands for "cannot tell"."""
    name = match(answer, classes)
    if name is None and folded(answer) in (CANNOT_TELL, "cannot tell"):
        return None
    if name is None and folded(answer) == CONFIRMED:
        name = match(label, classes)
    if name is None:  # a spreadsheet turns 01 into 1, and 0.5 into 0,5
        alike = [name for name in classes if _readings(name)[:1] and _readings(name)[0] in _readings(answer)]
        name = alike[0] if len(alike) == 1 else None
    if name is None:
        raise unknown(
            "class",
            answer[:40],
            [*classes, f"{CONFIRMED} (the label is right)", f"{CANNOT_TELL} (cannot tell)"],
        )
    return classes[name]


def read_first(path: Path, table: Table) -> list[int]:
    """The rows that another command has listed, in its order."""
    listed = _read(path, ["row"])[:_MOST_FIRST]
    rows = table.y.index.get_indexer(pd.Index(pd.to_numeric(listed["row"], errors="coerce")))
    odd = rows < 0
    for name in table.ids.columns.intersection(listed.columns).difference(_OWN_COLUMNS):
        ids = table.ids[name].iloc[rows].astype("str").fillna("")
        odd |= np.array([_differs(cell, id_, None) for cell, id_ in zip(listed[name], ids, strict=True)])
    if odd.any():
        raise InputError(
            f"Line {listed.index[odd][0]} of {path} names a row that is not so in {table.path.name}."
        )
    return rows.tolist()


def _read(path: Path, needed: list[str]) -> pd.DataFrame:
    """Every cell as text, by line."""
    try:
        cells = read_cells(path, Settings(needed[0]))
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    columns = {}
    for name in cells.columns:
        texts, places = distinct_texts(cells, name)
        unguarded = texts.fillna("").str.replace(r"^'([-=+@])", r"\1", regex=True)
        columns[match(name, needed) or name] = unguarded.array.take(places)
    if absent := [name for name in needed if name not in columns]:
        raise InputError(f"{path} lacks the column {absent[0]!r}.")
    return pd.DataFrame(columns, index=cells.lines)


def _differs(cell: str, written: str, kind: str | None) -> bool:
    """Whether a cell was changed by more than a spreadsheet does when it rounds and respells on saving."""
    if kind in ("date", "boolean") or folded(cell) == folded(written):
        return False
    if (now := _readings(cell)) and (before := _readings(written)):
        digits = re.search(r"[.,](\d*+)(?:[eE]([-+]?\d{1,2}))?$|$", cell)
        rounding = 0.51 * 10.0 ** (int(digits[2] or 0) - len(digits[1] or ""))  # type: ignore[index]
        return not any(abs(new - old) <= max(rounding, 1e-14 * abs(old)) for new in now for old in before)
    return all(text.isascii() and re.search("[A-Za-z]", text) for text in (cell, written)) and not now


def _readings(text: str) -> list[float]:
    """The numbers that a text may stand for, with a decimal point or a decimal comma."""
    numbers = []
    for spelling in (text.replace(",", ""), text.replace(".", "").replace(",", ".")):
        with suppress(ValueError):
            numbers.append(float(spelling))
    return [number for number in numbers if np.isfinite(number)]
