"""Single columns of an encoded table, dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse


def column_of(features: Any, column: int) -> np.ndarray:
    return features[:, [column]].toarray().ravel() if sparse.issparse(features) else features[:, column]
