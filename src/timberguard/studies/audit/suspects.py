"""The scan's part of an audit's result."""

from typing import Any

import pandas as pd

from timberguard.data import Dataset
from timberguard.storage import plain

_SUSPECTS_LISTED = 20


def list_suspects(
    data: Dataset, scanned: dict[str, Any] | None, ids: pd.DataFrame | None, lines: pd.Series | None
) -> tuple[pd.DataFrame, dict[str, Any] | None]:
    """From the scan's cell: its line for each row, and its findings with the riskiest rows."""
    if scanned is None:
        return pd.DataFrame(), None
    table = pd.DataFrame(scanned["columns"])
    table = table.assign(**{name: data.labels.decode(table[name]) for name in ("label", "likely_label")})
    riskiest = table.nlargest(_SUSPECTS_LISTED, "risk")[
        ["label", "likely_label", "risk", "flagged", "action"]
    ]
    found = plain(riskiest.assign(line=lines).reset_index(names="row"))
    names = [{}] * len(found) if ids is None or ids.empty else plain(ids.iloc[riskiest.index])
    listed = [line | {"ids": named} for line, named in zip(found, names, strict=True)]
    return table, scanned["findings"] | {
        "rows": len(table),
        "flagged": int(table["flagged"].sum()),
        "riskiest": listed,
    }
