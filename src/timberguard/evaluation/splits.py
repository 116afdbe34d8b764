"""The seeded, stratified hold-out."""

from typing import Any

import numpy as np
import pandas as pd

from timberguard.encoding import FeatureEncoder, LabelCoding
from timberguard.errors import InputError


def holdout(y: Any, share: float = 0.2, *, seed: int = 0, X: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the rows to keep and of those to hold out, each in rising order.

    Every class keeps at least one row, and holds out at least one if it can spare it. Give `X` to keep
    rows with equal features on one side, so that no held-out row is a copy of a kept one.
    """
    if not 0 < share < 1:
        raise InputError(f"The share of rows to hold out must lie between 0 and 1, not {share!r}.")
    codes = LabelCoding(y).codes
    groups = np.arange(len(codes)) if X is None else _equal_rows(X)
    sizes = np.bincount(groups)
    owner = _rarest_class(groups, codes)
    rng = np.random.default_rng(seed)
    is_held = np.zeros(len(sizes), dtype=bool)
    for code in np.unique(owner):
        # The first group is never offered, so that the class survives.
        members = rng.permutation(np.flatnonzero(owner == code))
        quota = max(1, round(share * sizes[members].sum()))
        is_held[_fill(members[1:], sizes, quota)] = True
    if not is_held.any():
        raise InputError("There are too few distinct rows to hold any out.")
    return np.flatnonzero(~is_held[groups]), np.flatnonzero(is_held[groups])


def _equal_rows(X: Any) -> np.ndarray:
    """A group number for each row, shared by rows with equal features."""
    features = pd.DataFrame(FeatureEncoder().fit_transform(X) + 0.0)  # adding 0.0 turns -0.0 into 0.0
    return pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]


def _rarest_class(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The class under which each group is stratified: the rarest among its rows."""
    by_rarity = np.argsort(np.bincount(codes)[codes], kind="stable")
    _, first = np.unique(groups[by_rarity], return_index=True)
    return codes[by_rarity[first]]


def _fill(offered: np.ndarray, sizes: np.ndarray, quota: int) -> list[int]:
    """Take groups in order, passing over those that overflow the quota. If all do, take the smallest."""
    taken = []
    for group, size in zip(offered.tolist(), sizes[offered].tolist(), strict=True):
        if size <= quota:
            taken.append(group)
            quota -= size
    return taken or offered[np.argsort(sizes[offered], kind="stable")[:1]].tolist()
