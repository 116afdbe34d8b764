"""A guard's rows as a `Table`, and a file as the guard's next batch."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.guarding.keeper import CELLS, Keeper
from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import Positions
from timberguard.labels.answers.coding import as_list
from timberguard.readers import Table
from timberguard.readers.cells import WRITTEN, Cells, taken
from timberguard.readers.features import cell_texts
from timberguard.readers.parquet import common_schema, conformed
from timberguard.readers.read import read_next_table
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import find, match
from timberguard.writers import repaired_name

LINE = "timberguard.line"
"""A further column of the stored cells."""
_FIXED = ("label", "ids", "group", "time", "reporter")


@dataclass(frozen=True)
class Reading:
    """How the history's file was read. Every later file must fit it, and the training table follows it."""

    settings: ReadSettings
    kinds: dict[str, str]
    left_out: dict[str, str]
    has_header: bool
    first_feature: int
    file_name: str
    """Of the training table."""

    @classmethod
    def of(cls, table: Table) -> Self:
        names = table.cells.columns
        ids = [find("column", name, names) for name in table.settings.ids]
        settings = replace(table.settings, label=table.label, ids=ids)
        about = table.cells.has_header, table.cells.first_feature, repaired_name(table, "train")
        return cls(settings, table.kinds, table.left_out, *about)

    @classmethod
    def in_state(cls, keeper: Keeper) -> Self:
        if not (saved := keeper.state.reading):
            raise InputError(
                "This guard was started in Python, so it knows no file. Go on there, or start another."
            )
        return replace(cls(**saved), settings=ReadSettings(**saved["settings"]))


def take_table(keeper: Keeper, table: Table, *, is_history: bool) -> Positions:
    if keeper.is_started:
        first = Reading.in_state(keeper)
        reading = replace(first, kinds=first.kinds | table.kinds, left_out=first.left_out | table.left_out)
    else:
        reading = Reading.of(table)
    data, names = table.dataset, reading.settings.ids
    ids = pd.DataFrame({name: _id_texts(table, name) for name in names}) if names else None
    layout, cells = Layout.of(data, table.X, table.y), _cells_to_store(table)
    return keeper.take(data, layout, ids, is_history=is_history, cells=cells, reading=asdict(reading))


def next_table(keeper: Keeper, path: Path, options: dict[str, Any]) -> Table:
    """`options` are those of `read_table`. What they say of the history's columns must not have changed."""
    reading, ledger = Reading.in_state(keeper), keeper.ledger
    fixed = {option: as_list(getattr(reading.settings, option) or []) for option in _FIXED}
    for option, names in fixed.items():
        if option in options and [match(name, names) for name in as_list(options[option])] != names:
            flag = "--id" if option == "ids" else f"--{option}"
            raise InputError(f"This guard was started with {flag} {', '.join(names) or '(none)'}, for good.")
    if dropped := [name for name in options.get("drop", []) if match(name, reading.kinds)]:
        raise InputError(f"{dropped[0]!r} is one of this guard's features. To drop it, start another guard.")
    # One row of each class and the latest row show the types, the classes and the categories.
    examples = np.union1d(ledger.first_of_each_class(), [len(ledger) - 1])
    table = read_next_table(path, stored_table(keeper, examples), **options)
    if absent := [name for names in fixed.values() for name in names if not match(name, table.cells.columns)]:
        raise InputError(f"{path.name} lacks the column {absent[0]!r}, which the guard's rows have.")
    return table


def stored_table(keeper: Keeper, positions: Positions) -> Table:
    """These rows, in the order in which they are stored. Each has its line in the file that brought it."""
    reading, ledger = Reading.in_state(keeper), keeper.ledger
    positions = ledger.in_stored_order(positions)
    chunks = [chunk for _, chunk in ledger.chunks(positions, CELLS)]
    schema = common_schema([chunk.schema for chunk in chunks])
    stored, data = pa.concat_tables(conformed(chunk, schema) for chunk in chunks), ledger.read(positions)
    is_sparse = ledger.layout.kind == "sparse"
    cells = Cells(
        {name: stored[name] for name in stored.column_names if name != LINE},
        stored[LINE].to_numpy(),
        has_header=reading.has_header,
        sparse=data.X if is_sparse else None,
        first_feature=reading.first_feature,
    )
    X, y = data.X if is_sparse else data.X.reset_index(drop=True), data.y.reset_index(drop=True)
    for name in [] if is_sparse else X.columns.difference(list(cells.columns)):  # It came after these rows.
        cells.columns[name] = pa.chunked_array([pa.nulls(len(y), pa.float64())])
    kinds = {} if is_sparse else {name: reading.kinds[name] for name in X}
    left_out = {
        name: reading.left_out.get(name, "dropped") for name in cells.columns if name not in (*kinds, y.name)
    }
    return Table(Path(reading.file_name), X, y, {}, kinds, left_out, replace(reading.settings), cells)


def _id_texts(table: Table, name: str) -> np.ndarray:
    texts = cell_texts(table.cells.labelled(), name).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return texts.mask(texts == "").to_numpy(object)


def _cells_to_store(table: Table) -> pa.Table:
    """Parquet's as they are. Others as they were read, since the next file may be spelled another way."""
    rows, cells = table.y.index.to_numpy(), table.cells
    known = {table.label, *table.kinds, *table.left_out}
    columns = {name: taken(column, rows) for name, column in cells.columns.items() if name in known}
    if table.settings.format != "parquet":
        parsed = [table.y, *(table.X[name] for name in table.kinds)]
        parsed += [table.roles[role] for role in ("times", "sample_weight") if role in table.roles]
        columns |= {str(each.name): pa.array(each) for each in parsed}
        for name, column in columns.items():
            if column.type == WRITTEN or pa.types.is_dictionary(column.type):
                columns[name] = column.cast(pa.string())
    return pa.table(columns | {LINE: table.lines.to_numpy()}, metadata=cells.metadata)
