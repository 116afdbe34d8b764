"""Refuse at once what would not fit in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy import sparse

from timberguard.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26


def dense(X: Any, what: str = "X") -> Any:
    """A sparse matrix as an array, if memory allows. Anything else is returned as it is."""
    if not sparse.issparse(X):
        return X
    check_table_fits(X.shape, what)
    return X.toarray()


def check_table_fits(shape: tuple[int, ...], what: str = "X") -> None:
    size = " by ".join(f"{length:,}" for length in shape)
    check_fits(8.0 * np.prod(shape, dtype=np.float64), f"{what} as a dense table of {size} numbers")


def check_fits(n_bytes: float, what: str) -> None:
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_bytes()):
        raise InputError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free."
        )


def free_bytes() -> int:
    """What the machine has free, or what a container's limit leaves this process if that is less."""
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free
