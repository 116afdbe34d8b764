"""Frames as Arrow tables and back, with nothing lost."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_object_dtype

from timberguard.storage import plain

_AS_JSON = {b"encoding": b"json"}
"""Marks a column of mixed types or of dicts, which Arrow cannot hold as it is."""


def to_table(frame: pd.DataFrame) -> pa.Table:
    """The columns must be named by texts."""
    mixed = [
        str(name) for name, cells in frame.items() if is_object_dtype(cells) and "mixed" in infer_dtype(cells)
    ]
    frame = frame.assign(**{name: [json.dumps(plain(cell)) for cell in frame[name]] for name in mixed})
    frame.attrs = {}
    table = pa.Table.from_pandas(frame, preserve_index=True, nthreads=1)
    for place, (name, column) in enumerate(frame.items()):
        if name in mixed:
            table = table.set_column(place, table.field(place).with_metadata(_AS_JSON), table[place])
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":  # A NaN keeps its bits.
            table = table.set_column(place, table.field(place), pa.array(column.to_numpy()))
    return table


def to_frame(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(integer_object_nulls=True)
    for field in table.schema:
        if field.metadata == _AS_JSON:
            frame[field.name] = pd.Series(map(json.loads, frame[field.name]), frame.index, object)
    return frame


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """A column of categories stays one, with the values of every frame."""
    dtypes: dict[Any, Any] = {}
    declared = {
        name: dtype for frame in frames for name, dtype in frame.dtypes.items() if dtype == "category"
    }
    for name, dtype in declared.items():
        columns = [frame[name].astype("category") for frame in frames if name in frame]
        values = columns[0].cat.categories.append([column.cat.categories for column in columns[1:]])
        dtypes[name] = pd.CategoricalDtype(values.unique(), dtype.ordered)
    for name in frames[-1].select_dtypes(bool):
        if any(name not in frame for frame in frames):
            dtypes[name] = float
    return pd.concat(frames).astype(dtypes)
