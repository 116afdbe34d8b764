"""Stand-ins for unseen rows, made from the training rows.

Unpruned trees memorise, so on the training rows themselves every flip costs exactly one error. A blend
of two neighbours of one class is new to the trees, yet very likely of that class.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.encoding import as_table
from timberguard.geometry.neighbours import nearest_neighbours
from timberguard.geometry.scaling import unit_features

_NEIGHBOURS = 10


def blended_rows(X: Any, codes: np.ndarray, seed: int) -> Any:
    """X with a random half of each row's values taken from one of its 10 nearest rows of the same class.

    Row i of the result has the class `codes[i]`. Values are copied, never averaged, so categories, gaps
    and dtypes stay valid. The only row of a class stays as it is.
    """
    table = as_table(X)
    rng = np.random.default_rng(seed)
    n_rows, n_columns = table.shape
    partners = _partners(unit_features(table), codes, rng)
    # With an odd number of columns, a coin decides who gives the last one.
    borrowed = np.arange(n_columns) < (n_columns + rng.integers(2, size=(n_rows, 1))) // 2
    donors = np.where(rng.permuted(borrowed, axis=1), partners[:, None], np.arange(n_rows)[:, None])
    if isinstance(table, pd.DataFrame):
        columns = [table.iloc[donors[:, at], at].reset_index(drop=True) for at in range(n_columns)]
        return pd.concat(columns, axis=1).set_axis(table.columns, axis=1)
    blend = np.take_along_axis(table, donors, axis=0)
    return type(X)(blend) if sparse.issparse(X) else blend


def _partners(points: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    partners = np.arange(len(points))
    for code in np.flatnonzero(np.bincount(codes) > 1):
        members = np.flatnonzero(codes == code)
        near = nearest_neighbours(points[members], _NEIGHBOURS).rows
        partners[members] = members[near[np.arange(len(near)), rng.integers(near.shape[1], size=len(near))]]
    return partners
