"""Where in feature space an attack's flips fall."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA

from timberguard.encoding import FeatureEncoder, as_table, take_rows
from timberguard.geometry.bins import filled_columns
from timberguard.results.parts import FLIPPED, OTHER, SPARED
from timberguard.rules import Condition
from timberguard.rules.search import best_cut
from timberguard.storage import plain

_MOST_POINTS = 400
_MOST_COMPARED = 5_000
_MOST_SPARSE_COLUMNS = 200
_FEATURES_SHOWN = 5
# The best of many conditions sets any rows apart a little. A pattern must beat that luck.
_LEAST_GAP, _LEAST_ERRORS = 0.2, 4


def flip_locations(X: Any, is_source: np.ndarray, flipped: np.ndarray, seed: int) -> dict[str, Any]:
    """A map of a sample of the rows, and the features that set the flipped rows apart within their class."""
    group = np.where(is_source, SPARED, OTHER).astype(object)
    group[flipped] = FLIPPED
    shuffled = pd.Series(group).sample(frac=1, random_state=seed)
    sample = shuffled.groupby(shuffled).head(_MOST_COMPARED)
    rows = _as_frame(take_rows(X, sample.index))
    groups = sample.reset_index(drop=True)
    drawn = groups.groupby(groups).cumcount() < _MOST_POINTS
    points = pd.DataFrame(_projected(rows[drawn], seed), columns=["x", "y"]).round(3)
    return {
        "points": plain(points.assign(group=groups[drawn].to_numpy())),
        "features": [] if X.ndim == 1 else plain(_telling_features(rows, groups)),
    }


def _as_frame(rows: Any) -> pd.DataFrame:
    """Of a sparse matrix, or of the words in documents, only the commonest columns."""
    if rows.ndim == 1 or sparse.issparse(rows):
        values = FeatureEncoder(keep_sparse=True).fit_transform(rows)
        kept = filled_columns(values, _MOST_SPARSE_COLUMNS)
        return pd.DataFrame(values[:, kept].toarray(), columns=kept).add_prefix("column ")
    frame = pd.DataFrame(as_table(rows)).reset_index(drop=True)
    return frame if isinstance(rows, pd.DataFrame) else frame.add_prefix("column ")


def _projected(rows: pd.DataFrame, seed: int) -> np.ndarray:
    points = FeatureEncoder(categories="onehot", scale="quantile", impute=True).fit_transform(rows)
    # Two columns of noise, too faint to see, give even a single or constant feature two components.
    faint = np.random.default_rng(seed).normal(scale=1e-6, size=(len(points), 2))
    return PCA(2, random_state=seed).fit_transform(np.hstack([points, faint]))


def _telling_features(rows: pd.DataFrame, groups: pd.Series) -> list[dict[str, Any]]:
    """Per feature, the condition with the widest gap between the flipped rows' share and the spared rows'."""
    rows, is_flipped = rows[groups != OTHER], (groups[groups != OTHER] == FLIPPED).to_numpy()
    n_flipped, n_spared = is_flipped.sum(), (~is_flipped).sum()
    if not (n_flipped and n_spared):
        return []

    def gap(flipped: np.ndarray, spared: np.ndarray) -> np.ndarray:
        return flipped / n_flipped - spared / n_spared

    encoder = FeatureEncoder()
    found = [
        best_cut(position, values, encoder.categorical_[position], is_flipped, ~is_flipped, gap)
        for position, values in enumerate(encoder.fit_transform(rows).T)
    ]
    standard_error = 0.5 * np.sqrt(1 / n_flipped + 1 / n_spared)
    lines = []
    for width, cut in sorted(found, key=lambda each: -each[0])[:_FEATURES_SHOWN]:
        if width >= max(_LEAST_GAP, _LEAST_ERRORS * standard_error):
            condition = cut.condition(rows)
            met = condition.mask(rows)
            shares = {FLIPPED: met[is_flipped].mean(), SPARED: met[~is_flipped].mean()}
            words = _in_words(condition, rows.iloc[:, cut.axis.column])
            lines.append({"feature": str(condition.column), "condition": words, **shares})
    return lines


def _in_words(condition: Condition, column: pd.Series) -> str:
    if condition.operator in ("missing", "present"):
        return f"is {condition.operator}"
    if condition.operator == "in":
        return "is " + " or ".join(map(str, condition.value))
    if pd.api.types.is_bool_dtype(column):
        return f"is {condition.operator == '>'}"
    return f"{condition.operator.replace('<=', '≤')} {condition.value}"
