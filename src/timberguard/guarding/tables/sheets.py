"""The guard's questions, on the review's own sheets. The review's table is the rows that were asked about."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from timberguard.guarding.keeper import Keeper
from timberguard.guarding.state.ledger import Positions
from timberguard.guarding.tables.reading import stored_table
from timberguard.labels.answers.coding import CANNOT_TELL
from timberguard.readers.spelling import unused_name
from timberguard.reviewing import ReviewFolder
from timberguard.reviewing.filled_sheet import replace_sheet, take_answers
from timberguard.reviewing.identity import identifying_columns
from timberguard.reviewing.sheet import sheets_in
from timberguard.reviewing.store import STORE_NAME, SavedReview

_KEY = "timberguard.key"
"""The last column by which the review knows a row. It is not shown."""


def take_sheets(keeper: Keeper, folder: Path, further: Sequence[Path], *, amend: bool) -> int:
    """Count the sheets' new answers. They are stored first, and the guard gets all that are stored."""
    review, _ = _review(keeper, folder, np.zeros(0, np.intp))
    taken, saved = take_answers(review, [*sheets_in(folder), *further], amend=amend), review.saved
    codes: dict[str | None, int] = {str(label): code for code, label in enumerate(keeper.state.classes)}
    said = {_key_of(saved, question): saved.opinions(question) for question in saved.answers}
    keeper.record(
        {key: [codes.get(each, CANNOT_TELL) for each in opinions] for key, opinions in said.items()}
    )
    return taken


def write_questions(keeper: Keeper, folder: Path, asked: Positions) -> ReviewFolder:
    review, positions = _review(keeper, folder, asked)
    replace_sheet(review, np.flatnonzero(np.isin(positions, asked)).tolist(), numbered=False)
    return review


def _review(keeper: Keeper, folder: Path, asked: Positions) -> tuple[ReviewFolder, Positions]:
    """Also the position of each row of its table, which has one of every class."""
    ledger, path = keeper.ledger, folder / STORE_NAME
    saved = SavedReview.load(path) if path.exists() else None
    keys = [] if saved is None else [_key_of(saved, question) for question in saved.questions]
    earlier = ledger.latest(np.unique(np.array(keys, np.int64)))
    examples = ledger.first_of_each_class()
    positions = ledger.in_stored_order(np.unique(np.concatenate([earlier[earlier >= 0], examples, asked])))

    table = stored_table(keeper, positions)
    columns, batch = identifying_columns(table) | {_KEY: "id"}, unused_name("batch", table.cells.columns)
    table.cells.columns[batch] = pa.chunked_array([ledger.batch[positions]])
    table.cells.columns[_KEY] = pa.chunked_array([ledger.key[positions].astype(str)])
    table = replace(table, left_out={batch: "id", **table.left_out, _KEY: "dropped"})
    return ReviewFolder(path, saved or SavedReview(table.label, columns, keeper.state.seed), table), positions


def _key_of(saved: SavedReview, question: str) -> int:
    return int(saved.questions[question].values[-1])
