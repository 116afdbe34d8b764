"""From a file to a Table."""

from pathlib import Path

import pandas as pd

from timberguard.errors import InputError, unknown
from timberguard.readers.table import Table


def read_table(
    path: str | Path, label: str | None = None, *, ids=("id",), drop=(), like=None, **layout
) -> Table:
    """Read a labelled table."""
    try:
        frame = pd.read_csv(path, na_values=["?"])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    label = label or frame.columns[-1]
    ids = [name for name in ids if name in frame]
    for name in [label, *ids, *drop]:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    X = frame.drop(columns=[label, *ids, *drop])
    kinds = {name: "number" if pd.api.types.is_numeric_dtype(X[name]) else "category" for name in X}
    X = X.astype({name: "category" for name in X if kinds[name] == "category"})
    left_out = dict.fromkeys(ids, "id") | dict.fromkeys(drop, "dropped")
    return Table(Path(path), X, frame[label], frame[list(ids)], frame, kinds, left_out)
