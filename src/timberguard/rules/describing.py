"""A short rule for a set of rows, grown greedily: each condition is the one that raises its F1 most."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype
from scipy import sparse
from scipy.stats import hypergeom

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, as_table, take_rows
from timberguard.encoding.prose import is_prose
from timberguard.rules import Condition, Rule
from timberguard.rules.search import Cut, best_cut
from timberguard.rules.words import AnyWord, Words

_MOST_CONDITIONS = 3
_LEAST_SHARE = 0.5
_LEAST_GAIN = 0.03
"""Of F1: what a further condition must add, to be worth reading."""
_MOST_CHANCE = 1e-3
"""Over all columns. It is strict, since each column offers many cuts."""
_MOST_ROWS = 5_000
_MOST_SPARSE_COLUMNS = 200


@dataclass(frozen=True)
class Description:
    rule: Rule
    share: float
    """Of the described rows, those that meet the rule: more than half."""

    def phrase(self) -> str:
        return coverage_phrase(str(self.rule), self.share)


def coverage_phrase(rule: str, share: float) -> str:
    """As in "82% of them where amount > 3". It rounds down, so that "all" means all."""
    return f"{'all' if share == 1 else f'{math.floor(round(100 * share, 6))}%'} of them where {rule}"


def rule_details(description: Description | None) -> dict[str, Any]:
    """A description as a result stores it."""
    if description is None:
        return {"rule": None, "rule_share": None}
    return {"rule": str(description.rule), "rule_share": description.share}


def describe(
    data: Dataset, rows: NDArray[np.bool_], among: NDArray[np.bool_] | None = None
) -> Description | None:
    """The rule of up to three conditions that best picks the `rows` out of those `among` (default: all).

    None if no rule that covers most of the rows does better than taking them all.
    """
    if not rows.any():
        return None
    others = ~rows if among is None else among & ~rows
    sample, weights = _sample(rows, others)
    X = take_rows(data.X, sample)
    if X.ndim == 1 and not is_string_dtype(X.dropna()):
        return None  # Documents that are dicts have no columns for a rule to name.
    rule = _grow(as_table(X) if X.ndim == 1 else X, weights * rows[sample], weights * ~rows[sample])
    share = float(rule.mask(take_rows(data.X, rows)).mean())
    return Description(rule, share) if rule.conditions and share > _LEAST_SHARE else None


def _grow(X: Any, hits: np.ndarray, misses: np.ndarray) -> Rule:
    """Each row has a weight among the wanted rows (`hits`) or among the others (`misses`)."""
    positions, values, categorical = _columns(X, hits > 0)
    prose = {
        position: Words.of(text)
        for position in np.compress(categorical, positions).tolist()
        if is_prose(text := pd.DataFrame(X).iloc[:, position])
    }

    def f1(true_positives: Any, false_positives: Any) -> Any:
        return 2 * true_positives / (hits.sum() + true_positives + false_positives)

    def quality(true_positives: Any, false_positives: Any) -> Any:
        return np.where(true_positives > _LEAST_SHARE * hits.sum(), f1(true_positives, false_positives), 0)

    conditions: list[Condition] = []
    met = np.ones(len(hits), dtype=bool)
    for _ in range(_MOST_CONDITIONS):
        found: list[tuple[float, Cut | AnyWord]] = []
        for position, column, is_category in zip(positions, values[met].T, categorical, strict=True):
            if position in prose:
                cut = prose[position].best(position, hits * met, misses * met, f1, _LEAST_GAIN)
                found.append((float(quality(cut.true_positives, cut.false_positives)), cut))
            else:
                found.append(best_cut(position, column, is_category, hits[met], misses[met], quality))
        score, best = max(found, key=lambda each: each[0])
        if score < f1(hits[met].sum(), misses[met].sum()) + _LEAST_GAIN:
            break
        condition = best.condition(X)
        kept = met & condition.mask(X)
        if _chance(hits > 0, met, kept) * len(positions) > _MOST_CHANCE:
            break
        conditions.append(condition)
        met = kept
    return Rule(tuple(conditions))


def _chance(wanted: NDArray[np.bool_], met: NDArray[np.bool_], kept: NDArray[np.bool_]) -> float:
    """That as many wanted rows are kept at random (Fisher's exact test)."""
    return hypergeom.sf(wanted[kept].sum() - 1, met.sum(), wanted[met].sum(), kept.sum())


def _sample(*sides: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Evenly spaced rows of each side, and how many rows each stands for."""
    steps = [-(-max(side.sum(), 1) // _MOST_ROWS) for side in sides]
    parts = [np.flatnonzero(side)[::step] for side, step in zip(sides, steps, strict=True)]
    return np.concatenate(parts), np.repeat(np.array(steps, float), [len(part) for part in parts])


def _columns(X: Any, wanted: NDArray[np.bool_]) -> tuple[list[int], np.ndarray, NDArray[np.bool_]]:
    """The columns to try, in an order that does not depend on the table's: positions, values and kinds."""
    if sparse.issparse(X):
        filled = np.asarray((X[wanted] != 0).sum(axis=0)).ravel()
        order = np.argsort(-filled, kind="stable")[:_MOST_SPARSE_COLUMNS]
        return order.tolist(), X[:, order].toarray(), np.zeros(len(order), dtype=bool)
    encoder = FeatureEncoder()
    values = encoder.fit_transform(X)
    order = np.argsort(X.columns.map(str) if isinstance(X, pd.DataFrame) else np.arange(X.shape[1]))
    return order.tolist(), values[:, order], encoder.categorical_[order]
