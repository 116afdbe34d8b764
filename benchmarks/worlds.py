"""Labels as people give them, in worlds where nobody attacks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import wide
from timberguard.encoding import FeatureEncoder

HONEST = ("slips", "dealt by a column", "dealt by a hidden column", "one class", "drift")


@dataclass(frozen=True, eq=False)
class World:
    X: pd.DataFrame
    y: np.ndarray
    truth: np.ndarray
    reporters: np.ndarray
    times: np.ndarray


def crowd(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Half of the rows from 6 reporters, a quarter from 40, and a quarter from people with one to three."""
    tail = 46 + np.repeat(np.arange(rows), rng.integers(1, 4, rows))[: rows // 4]
    regulars = rng.integers(6, 46, rows // 4)
    return rng.permutation(np.r_[tail, regulars, rng.integers(6, size=rows - 2 * (rows // 4))])


def slipped(truth: np.ndarray, who: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Everyone slips at a rate of their own, from 2% up."""
    rates = rng.uniform(0.02, most, who.max() + 1)
    return np.where(rng.random(len(truth)) < rates[who], 1 - truth, truth)


def changed_region(data: wide.Split, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The fifth of the smaller class that is nearest to one row: masks of the training and the test rows."""
    encoder, smaller = FeatureEncoder("onehot", "quantile", impute=True), np.bincount(data.y).argmin()
    points = encoder.fit_transform(data.X)
    centre = points[rng.choice(np.flatnonzero(data.y == smaller))]
    near, near_test = (
        np.square(each - centre).sum(axis=1) for each in (points, encoder.transform(data.X_test))
    )
    reach = np.quantile(near[data.y == smaller], 0.2)
    return (data.y == smaller) & (near <= reach), (data.y_test == smaller) & (near_test <= reach)


def honest(data: wide.Split, kind: str, rng: np.random.Generator) -> World:
    X, truth, rows = data.X, data.y, len(data.y)
    who, times = crowd(rows, rng), rng.random(rows)
    if kind.startswith("dealt"):
        # The most telling column decides who gets a case, so some reporters see mostly one class.
        column = X.columns[
            wide.victim().set_params(importance_type="gain").fit(X, truth).feature_importances_.argmax()
        ]
        order = np.lexsort((rng.random(rows), FeatureEncoder(impute=True).fit_transform(X[[column]])[:, 0]))
        desks = rng.permutation(who.max() + 1)
        who[order] = who[np.argsort(desks[who])]
        X = X.drop(columns=column) if "hidden" in kind else X
    elif kind == "drift":
        truth = np.where(changed_region(data, rng)[0] & (times > 0.5), 1 - truth, truth)
    y = slipped(truth, who, 0.08, rng)
    if kind == "one class":
        who = np.where((y == np.bincount(y).argmin()) & (rng.random(rows) < 0.3), who.max() + 1, who)
    return World(X, y, truth, who, times)
