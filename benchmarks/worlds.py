"""Labels as people give them: honest worlds in which nobody attacks, and a season in which a ring does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import cross_val_predict

from benchmarks import wide
from timberguard import Threat, attacks
from timberguard.encoding import FeatureEncoder

HONEST = ("slips", "dealt by a column", "dealt by a hidden column", "one class", "drift")
RINGS = ("LeafKernel", "Region", "Plausible")
_RING_ACCOUNTS = 20
_BATCHES, _FIRST_ATTACKED = 5, 3


@dataclass(frozen=True, eq=False)
class World:
    X: pd.DataFrame
    y: np.ndarray
    truth: np.ndarray
    reporters: np.ndarray
    times: np.ndarray
    ring: tuple[int, ...] = ()


def crowd(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Half of the rows from 6 reporters, a quarter from 40, and a quarter from people with one to three."""
    tail = 46 + np.repeat(np.arange(rows), rng.integers(1, 4, rows))[: rows // 4]
    regulars = rng.integers(6, 46, rows // 4)
    return rng.permutation(np.r_[tail, regulars, rng.integers(6, size=rows - 2 * (rows // 4))])


def slipped(truth: np.ndarray, who: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Everyone slips at a rate of their own, from 2% up."""
    rates = rng.uniform(0.02, most, who.max() + 1)
    return np.where(rng.random(len(truth)) < rates[who], 1 - truth, truth)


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
        points = FeatureEncoder("onehot", "quantile", impute=True).fit_transform(X)
        smaller = np.flatnonzero(truth == np.bincount(truth).argmin())
        distances = np.square(points[smaller] - points[rng.choice(smaller)]).sum(axis=1)
        moved = np.isin(np.arange(rows), smaller[rankdata(distances) <= len(smaller) / 5]) & (times > 0.5)
        truth = np.where(moved, 1 - truth, truth)
    y = slipped(truth, who, 0.08, rng)
    if kind == "one class":
        who = np.where((y == np.bincount(y).argmin()) & (rng.random(rows) < 0.3), who.max() + 1, who)
    return World(X, y, truth, who, times)


def season(data: wide.Split, attack: str, source: int, rng: np.random.Generator) -> World:
    """A third of the rows is history (time 0). Five batches follow, and new accounts flip from the third."""
    rows = len(data.y)
    times = np.r_[np.zeros(rows // 3, int), 1 + np.arange(rows - rows // 3) * _BATCHES // (rows - rows // 3)]
    who = crowd(rows, rng)
    y = slipped(data.y, who, 0.06, rng)
    reachable = (times >= _FIRST_ATTACKED) & (y == source) & (data.y == source)
    budget = int(min(0.04 * rows, np.bincount(data.y[times >= _FIRST_ATTACKED]).min() / 2))
    if attack == "Plausible":
        others = cross_val_predict(wide.victim(), data.X, y, cv=3, method="predict_proba")[:, 1 - source]
        reachable &= others >= np.sort(others[reachable])[-int(1.5 * budget)]
    kind = attacks.Region(random_state=0) if attack == "Region" else attacks.LeafKernel(refits=0)
    flips = kind.run(wide.victim(), data.X, y, Threat(budget, source, reachable=reachable)).rows
    ring = who.max() + 1 + np.arange(_RING_ACCOUNTS)
    y[flips], who[flips] = 1 - source, rng.choice(ring, len(flips))
    return World(data.X, y, data.y, who, times, tuple(np.unique(who[flips]).tolist()))
