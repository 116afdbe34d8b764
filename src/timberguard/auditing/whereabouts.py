"""Where in feature space an attack's flips fall."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA

from timberguard.encoding import FeatureEncoder, as_table, take_rows
from timberguard.storage import plain

FLIPPED, SPARED, OTHER = "flipped", "spared", "other"
_MOST_POINTS = 400
_MOST_COMPARED = 5_000
_MOST_SPARSE_COLUMNS = 200
_FEATURES_SHOWN = 5
# The best of many conditions sets any rows apart a little. A pattern must beat that luck.
_LEAST_GAP, _LEAST_ERRORS = 0.2, 4


def whereabouts(X: Any, is_source: np.ndarray, flipped: np.ndarray, seed: int) -> dict[str, Any]:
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
        counts = np.bincount(values.indices, minlength=values.shape[1])
        kept = np.argsort(-counts, kind="stable")[:_MOST_SPARSE_COLUMNS]
        return pd.DataFrame(values[:, kept].toarray(), columns=kept).add_prefix("column ")
    frame = pd.DataFrame(as_table(rows)).reset_index(drop=True)
    return frame if isinstance(rows, pd.DataFrame) else frame.add_prefix("column ")


def _projected(rows: pd.DataFrame, seed: int) -> np.ndarray:
    points = FeatureEncoder(categories="onehot", scale="quantile", impute=True).fit_transform(rows)
    # Two columns of noise, too faint to see, give even a single or constant feature two components.
    faint = np.random.default_rng(seed).normal(scale=1e-6, size=(len(points), 2))
    return PCA(2, random_state=seed).fit_transform(np.hstack([points, faint]))


def _telling_features(rows: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Per feature, the condition that flipped rows meet most often compared with the rest of their class."""
    is_flipped, is_spared = (groups == FLIPPED).to_numpy(), (groups == SPARED).to_numpy()
    if not is_spared.any():
        return pd.DataFrame()
    encoder = FeatureEncoder()
    values, lines = encoder.fit_transform(rows), []
    for position, (name, column) in enumerate(rows.items()):
        is_category = encoder.categorical_[position] or pd.api.types.is_bool_dtype(column)
        options = [
            (str(name), text, holds[is_flipped].mean(), holds[is_spared].mean())
            for text, holds in _conditions(column, values[:, position], is_flipped, is_category)
        ]
        lines.append(max(options, key=lambda option: option[2] - option[3]))
    table = pd.DataFrame(lines, columns=["feature", "condition", FLIPPED, SPARED])
    gap = (table[FLIPPED] - table[SPARED]).nlargest(_FEATURES_SHOWN)
    error = 0.5 * np.sqrt(1 / is_flipped.sum() + 1 / is_spared.sum())
    return table.loc[gap.index[gap >= max(_LEAST_GAP, _LEAST_ERRORS * error)]]


def _conditions(
    column: pd.Series, values: np.ndarray, is_flipped: np.ndarray, is_category: bool
) -> list[tuple[str, np.ndarray]]:
    """Simple tests of one feature, in words and as masks, at values that flipped rows have."""
    conditions = [("is missing", column.isna().to_numpy())]
    known = np.flatnonzero(is_flipped & ~conditions[0][1])
    ranked = known[np.argsort(values[known], kind="stable")]
    for row in ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), 11)).astype(int)]:
        value = column.iloc[row]
        shown = f"{value:.6g}" if isinstance(value, float) else value
        if is_category:
            conditions.append((f"is {shown}", values == values[row]))
        else:
            conditions += [(f"≤ {shown}", values <= values[row]), (f"≥ {shown}", values >= values[row])]
    return conditions
