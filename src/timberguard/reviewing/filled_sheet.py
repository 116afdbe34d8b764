"""Taking the answers from a sheet, as a spreadsheet may have saved it, and replacing it by the next."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.features import cell_texts
from timberguard.readers.formats import read_cells
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import match
from timberguard.reviewing.folder import ReviewFolder
from timberguard.reviewing.prompt import Prompt, Word
from timberguard.reviewing.respelling import fits, is_edited, same_value
from timberguard.reviewing.sheet import (
    OWN_COLUMNS,
    SHEET_NAME,
    heading,
    saved_values,
    sheet_of,
    sheets_in,
    shown_values,
)
from timberguard.storage import write_atomically

_MOST_FIRST = 1_000


def take_answers(review: ReviewFolder, sheets: Iterable[Path], *, amend: bool = False) -> int:
    """Save each sheet's new answers before the next is read, and count them."""
    taken = 0
    for sheet in sheets:
        if answers := read_answers(review, sheet, amend=amend):
            for (key, turn), label in answers.items():
                review.record(key, label, turn)
            review.save()
            taken += len(answers)
    return taken


def replace_sheet(
    review: ReviewFolder, rows: Sequence[int], *, again: bool = False, numbered: bool = True
) -> None:
    """Ask about these rows. Earlier sheets are put away, and never deleted: they may hold notes."""
    path = review.path.with_name(SHEET_NAME)
    content = sheet_of(review, rows, again=again, numbered=numbered) if rows else None
    review.save()  # first, so that every key on a sheet is on record
    for sheet in sheets_in(path.parent):
        if sheet.read_bytes() != content:
            for (key, turn), answer in read_answers(review, sheet, amend=True).items():
                if turn >= len(review.saved.opinions(key)):  # saved while this run was at work
                    review.record(key, answer, turn)
                    review.save()
            _put_away(sheet)
    if content is not None and not path.exists():
        write_atomically(path, content)


def _put_away(sheet: Path) -> None:
    (folder := sheet.parent / "sheets").mkdir(exist_ok=True)
    names = (folder / f"review-{number:03}{sheet.suffix}" for number in count(1))
    sheet.rename(next(name for name in names if not name.exists()))


def sheet_prompt(review: ReviewFolder) -> Prompt:
    """Its classes include those that sheets have shown, and that have since left the table."""
    shown = dict.fromkeys(shown.label for shown in review.saved.shown.values())
    return Prompt([*review.classes, *(label for label in shown if match(label, review.classes) is None)])


def read_answers(
    review: ReviewFolder, path: Path, *, amend: bool = False
) -> dict[tuple[str, int], str | None]:
    """The sheet's new answers by question and turn, in the order of asking. One bad line stops them all."""
    saved = review.saved
    prompt = sheet_prompt(review)
    sheet = _read(path, ["answer", "key"])
    sheet["key"] = sheet["key"].str.lower()
    written = _as_written(review, sheet[sheet["key"].isin(saved.shown)])
    answered = sheet[sheet["answer"] != ""].to_dict("index")
    known = [cells for cells in answered.values() if cells["key"] in written]
    spelled_out = prompt.spelled_out((cells["answer"], written[cells["key"]]["label"]) for cells in known)
    # An encoding that lacks the letters of a class turns them into question marks, in answers too.
    has_lost_letters = any(
        cells.get("label", "").count("?") > written[cells["key"]]["label"].count("?") for cells in known
    )
    given: dict[tuple[str, int], str | None] = {}
    known_already = set()
    for line, cells in answered.items():
        try:
            if (key := cells["key"]) not in written:
                raise InputError(f"The key {key!r} is not one of this review's. Leave that column as it was.")
            _check_row(cells, written[key], written.values())
            if has_lost_letters and "?" in cells["answer"]:
                raise InputError("Letters have turned into question marks. Save the sheet as UTF-8.")
            meaning = prompt.read(cells["answer"], written[key]["label"], spelled_out)
            if meaning == "":
                raise InputError("The row's label has changed since it was asked about. Write its class.")
            question, turn = saved.shown[key].question, saved.shown[key].turn
            answer = None if isinstance(meaning, Word) else meaning
            if given.setdefault((question, turn), answer) != answer:
                raise InputError("The same row has another answer further up.")
            said = saved.opinions(question)
            if turn < len(said) and said[turn] == answer:
                known_already.add((question, turn))
            elif turn < len(said) and not amend:
                earlier = said[turn] or Word.CANNOT_TELL.value
                raise InputError(f"This row already has the answer {earlier!r}. Add --amend to replace it.")
        except InputError as error:
            raise InputError(f"Line {line} of {path}: {error}") from None
    places = {key: place for place, key in enumerate(saved.questions)}
    new = sorted(given.keys() - known_already, key=lambda asked: (places[asked[0]], asked[1]))
    return {asked: given[asked] for asked in new}


def _as_written(review: ReviewFolder, sheet: pd.DataFrame) -> dict[str, dict[str, str]]:
    """What stood beside each of the sheet's keys when it was written, by heading."""
    saved, written = review.saved, {}
    present = [key for key in {saved.shown[key].question for key in sheet["key"]} if key in review.rows]
    today = shown_values(review.table, review.positions(present))
    today = today[today.columns.intersection(list(map(heading, saved.columns)))].set_axis(present)
    values_today = today.to_dict("index")
    for cells in sheet.to_dict("records"):
        shown = saved.shown[cells["key"]]
        values = values_today.get(shown.question) or saved_values(saved, saved.questions[shown.question])
        if shown.row is None:
            own = {"label": _label_in_version_1(review, cells["key"], cells.get("label"))}
        else:
            own = {"row": str(shown.row), "line": str(shown.line), "label": shown.label}
        written[cells["key"]] = {str(name): text for name, text in values.items()} | own
    return written


def _label_in_version_1(review: ReviewFolder, key: str, cell: str | None) -> str:
    """Its sheets showed the first label or a corrected one under one key. Empty if the cell does not tell."""
    labels = {review.saved.shown[key].label, *review.table.y.iloc[review.positions([key])].astype("str")}
    if len(labels) > 1:
        labels = {label for label in labels if cell is not None and same_value(cell, label)}
    return labels.pop() if len(labels) == 1 else ""


def _check_row(cells: Mapping, written: Mapping[str, str], all_rows: Collection[Mapping[str, str]]) -> None:
    """Refuse a line that may show another row than its key stands for.

    A cell that does not fit may only be spelled in a way that we do not know. That is harmless if it is no
    other row's cell, and if the cells that do fit tell this row from all others on the sheet.
    """
    names = [name for name in written if name in cells and (name != "label" or written[name])]
    odd = [name for name in names if not fits(cells[name], written[name])]
    if not odd:
        return
    others = [other for other in all_rows if any(other.get(name) != written[name] for name in odd)]
    telling = [name for name in names if name not in (*odd, "row", "line")]
    moved = [
        name
        for name in odd
        if is_edited(cells[name], written[name])
        or any(name in other and fits(cells[name], other[name]) for other in others)
    ]
    if moved or any(all(fits(cells[name], other.get(name, "")) for name in telling) for other in others):
        name = (moved or odd)[0]
        raise InputError(
            f"The row has changed: {name} was {written[name][:40]!r}, and is now {cells[name][:40]!r}. "
            "Fill in only the answer, and sort only whole rows. If you did, delete that column."
        )


def read_first(path: Path, table: Table) -> list[int]:
    """The rows that another command has listed, in its order."""
    listed = _read(path, ["row"])[:_MOST_FIRST]
    rows = table.y.index.get_indexer(pd.Index(pd.to_numeric(listed["row"], errors="coerce")))
    odd = rows < 0
    for name in table.ids.columns.intersection(listed.columns).difference(OWN_COLUMNS):
        ids = table.ids[name].iloc[rows].astype("str").fillna("")
        odd |= np.array([not fits(cell, id_) for cell, id_ in zip(listed[name], ids, strict=True)], bool)
    if odd.any():
        raise InputError(
            f"Line {listed.index[odd][0]} of {path} names a row that is not so in {table.path.name}."
        )
    return rows.tolist()


def _as_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read(path: Path, needed: list[str]) -> pd.DataFrame:
    """Every cell as text, by line."""
    settings = ReadSettings(needed[0])
    try:
        cells = read_cells(path, settings)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    if settings.format == "excel":  # read_cells takes a ? among numbers for a missing value
        with CalamineWorkbook.from_path(path) as book:
            page = book.get_sheet_by_name(str(settings.sheet), load_merged_cells=False)
        raw = pd.DataFrame(page.to_python(skip_empty_area=False), dtype=object)
        sheet = raw.iloc[cells.lines - 1].map(_as_text).rename(columns=dict(enumerate(cells.columns)))
    else:
        sheet = pd.DataFrame({name: cell_texts(cells, name) for name in cells.columns})
    sheet = sheet.set_axis(cells.lines).fillna("")
    sheet = sheet.apply(lambda column: column.str.strip().str.replace(r"^'([-=+@])", r"\1", regex=True))
    sheet = sheet.rename(columns={match(name, list(sheet)): name for name in OWN_COLUMNS})
    if absent := [name for name in needed if name not in sheet]:
        raise InputError(f"{path} lacks the column {absent[0]!r}.")
    return sheet
