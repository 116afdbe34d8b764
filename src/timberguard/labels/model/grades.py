"""Classes that are grades on a scale, where a label is wrong by degrees."""

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.labels.model.confusion import summing


def grade_distances(data: Dataset, expected: np.ndarray) -> np.ndarray | None:
    """(class, class), in steps of the scale. None if the classes are no grades.

    An ordered Categorical says that they are. Numbers may be mere codes, so they count only if labels that
    differ from the `expected` ones stray less than half as far beyond the next grade as chance would have it.
    """
    if len(data.classes) < 3:
        return None
    dtype = getattr(data.y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        ranks = dtype.categories.get_indexer(data.classes)
        return np.abs(np.subtract.outer(ranks, ranks)).astype(float)
    if data.classes.dtype.kind not in "iuf":
        return None

    values = data.classes.astype(float)
    distances = np.abs(np.subtract.outer(values, values)) / np.diff(values).min()
    found = summing(data.codes, np.ones(len(data)), len(values)) @ expected
    by_chance = np.outer(found.sum(axis=1), found.sum(axis=0))
    beyond, usual = (np.average(distances - 1, weights=each * (distances > 0)) for each in (found, by_chance))
    return distances if beyond < usual / 2 else None
