"""Labels that come as a column per annotator."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data.dataset import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError


def labelled_rows(X: Any, y: Any, keep: Collection[Hashable] = (), **roles: Any) -> Dataset:
    """The rows that a scan or a review is given, checked, and with their roles guessed.

    A frame `y` with a column per annotator gives a row per vote, item by item. Each keeps its item's index.
    """
    if not (isinstance(y, pd.DataFrame) and y.shape[1] > 1):
        return with_guessed_roles(Dataset.of(X, y, **roles), keep)
    if roles.get("reporters") is not None:
        raise InputError("y has a column per annotator, so leave reporters out.")
    if y.isin([0, 1]).all(axis=None) and (y.sum(axis=1) == 1).all():
        raise InputError("y looks one-hot. Give one label per row, such as y.idxmax(axis=1).")
    if roles.get("groups") is None:
        roles["groups"] = np.arange(len(y))
    # The columns are judged while each item is there once. Later an id would repeat, like a feature.
    items = with_guessed_roles(Dataset.of(X, pd.Series(0, y.index), **roles), keep)
    rows, columns = np.nonzero(y.notna().to_numpy())
    labels = pd.Series(y.to_numpy(object)[rows, columns], y.index[rows]).infer_objects()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():  # A gap turns whole numbers into floats.
        labels = labels.astype(int)
    part = items.take(rows)
    votes = Dataset.of(part.X, labels, reporters=y.columns[columns])
    return replace(part, labels=votes.labels, reporters=votes.reporters)
