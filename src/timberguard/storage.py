"""The one way in which results become JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """Only dicts, lists, text, numbers and None. A DataFrame becomes a list of rows, and NaN None."""
    if hasattr(value, "to_plain"):
        value = value.to_plain()
    if hasattr(value, "columns"):
        value = value.to_dict("records")
    elif hasattr(value, "dtype") and hasattr(value, "tolist"):
        if value.dtype.kind in "biu" and not getattr(value, "hasnans", False):
            return value.tolist()
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)
