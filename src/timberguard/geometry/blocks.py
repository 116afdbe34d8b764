"""Reading a large table a block of rows at a time, so that no step copies all of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from timberguard.data.hashing import row_hashes
from timberguard.encoding import as_rows

_CELLS_PER_BLOCK = 2**22
_FEWEST_ROWS, _MOST_ROWS = 2**10, 2**16

# A sparse table of up to this many columns is read like the dense table of the same values.
_NARROW = 512


def is_wide_and_sparse(X: Any) -> bool:
    return sparse.issparse(X) and X.shape[1] > _NARROW


def in_blocks(X: Any) -> Iterator[Any]:
    """Consecutive rows of X. They are dense unless X is wide and sparse."""
    X = as_rows(X)
    width = 1 if X.ndim == 1 or is_wide_and_sparse(X) else X.shape[1]
    size = int(np.clip(_CELLS_PER_BLOCK // width, _FEWEST_ROWS, _MOST_ROWS))
    for start in range(0, X.shape[0], size):
        block = getattr(X, "iloc", X)[start : start + size]
        yield block.toarray() if sparse.issparse(X) and not is_wide_and_sparse(X) else block


def hashes_of(X: Any) -> np.ndarray:
    """A hash of each row, the same for a narrow sparse table as for its dense form."""
    return np.concatenate([row_hashes(block) for block in in_blocks(X)])
