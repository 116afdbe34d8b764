"""Which of a file's columns are ids."""

import pandas as pd
import pyarrow as pa

from timberguard.data import guessing
from timberguard.data.guessing import names
from timberguard.readers.cells import Cells


def is_id(cells: Cells, name: str) -> bool:
    column = cells.columns[name]
    if name in cells.index or pa.types.is_nested(column.type):
        return name in cells.index or names.is_named(name, names.ID)
    heading = "" if cells.has_header and name in cells.unnamed else name
    return guessing.is_id(pd.Series(pd.arrays.ArrowExtensionArray(column), name=heading))
