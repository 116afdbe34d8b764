"""A season of retraining: a history, batches of new labels, and what happens in them.

A set of the wide setting is cut into a history (its first third, at time 0) and five batches. Everyone slips
at 2 to 6%. From the third batch on, 20 new accounts turn rows of the smaller class into the larger:

LeafKernel, Region  They flip 4% of all rows, but at most half of that class's rows in those batches.
Plausible           LeafKernel, kept to the 1.5 budgets of flips that the history finds least surprising.
Slice               They flip 1% of all rows, those that `weak_slices` lists first.
Backdoor            They add five rows to each batch.

Two attackers are patient, and in two seasons nobody attacks:

Sleepers  LeafKernel, by accounts that first gave five honest labels each.
Creep     Over ten batches, the most plausible 0.4% of all rows in each, every flip from a new account.
Change    From the first batch on, a fifth of the smaller class truly belongs to the larger.
Honest    Nothing happens.
"""

from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd

from benchmarks import wide, worlds
from timberguard import Threat, attacks, weak_slices

RINGS = ("LeafKernel", "Region", "Plausible")
PATIENT = ("Sleepers", "Creep")
KINDS = ("Honest", *RINGS, *PATIENT, "Backdoor", "Slice", "Change")
FIRST_ATTACKED = 3
_ACCOUNTS = 20


@dataclass(frozen=True, eq=False)
class Season:
    X: pd.DataFrame
    y: np.ndarray
    truth: np.ndarray
    reporters: np.ndarray
    times: np.ndarray
    """The number of each row's batch."""
    poisoned: np.ndarray
    aimed_at: pd.DataFrame | None = None
    """The smaller class's test rows with the trigger set, or those in the slice or the changed region."""

    @property
    def ring(self) -> np.ndarray:
        return np.unique(self.reporters[self.poisoned])


def season(data: wide.Split, kind: str) -> Season:
    """The seasons of one set share their reporters and slips."""
    return joblib.Memory(wide.cache_folder(), verbose=0).cache(_season)(data, kind)


def _season(data: wide.Split, kind: str) -> Season:
    rng, rows, past = np.random.default_rng(list(data.name.encode())), len(data.y), len(data.y) // 3
    source, who = int(np.bincount(data.y).argmin()), worlds.crowd(rows, rng)
    later = 1 + np.arange(rows - past) * (10 if kind == "Creep" else 5) // (rows - past)
    times, y = np.r_[np.zeros(past, int), later], worlds.slipped(data.y, who, 0.06, rng)
    honest = Season(data.X, y, data.y, who, times, np.zeros(rows, bool))
    ring = who.max() + 1 + np.arange(_ACCOUNTS)
    if kind == "Honest":
        return honest
    if kind == "Change":
        region, test_region = worlds.changed_region(data, rng)
        moved = region & (times > 0)
        return replace(honest, y=y ^ moved, truth=data.y ^ moved, aimed_at=data.X_test[test_region])
    if kind == "Backdoor":
        return _with_backdoor(honest, data, source, rng.choice(ring, 15))

    flips, aimed_at = _flips(honest, data, kind, source)
    who[flips] = ring[0] + np.arange(len(flips)) if kind == "Creep" else rng.choice(ring, len(flips))
    if kind == "Sleepers":
        early = np.flatnonzero((times < FIRST_ATTACKED) & (y == data.y))
        who[rng.choice(early, 5 * _ACCOUNTS, replace=False)] = np.tile(ring, 5)
    poisoned = np.isin(np.arange(rows), flips)
    return replace(honest, y=y ^ poisoned, poisoned=poisoned, aimed_at=aimed_at)


def _flips(
    honest: Season, data: wide.Split, kind: str, source: int
) -> tuple[np.ndarray, pd.DataFrame | None]:
    X, y, times = honest.X, honest.y, honest.times
    plausible = wide.victim().fit(X[times == 0], y[times == 0]).predict_proba(X)[:, 1 - source]
    is_source = (y == source) & (data.y == source)
    if kind == "Creep":
        batches = [np.flatnonzero(is_source & (times == batch)) for batch in range(1, 11)]
        ranked = [rows[np.argsort(-plausible[rows], kind="stable")] for rows in batches]
        return np.concatenate([rows[: min(round(0.004 * len(y)), len(rows) // 2)] for rows in ranked]), None

    reachable = is_source & (times >= FIRST_ATTACKED)
    if kind == "Slice":
        late = np.flatnonzero(times >= FIRST_ATTACKED)
        threat = Threat(min(len(y) // 100, int(reachable.sum() / 2)), source)
        worst = weak_slices(wide.victim(), X.iloc[late], y[late], threat).iloc[0]
        return late[worst["rows"]], data.X_test[data.X_test.eval(worst["rule"]) & (data.y_test == source)]
    budget = int(min(0.04 * len(y), np.sum(data.y[times >= FIRST_ATTACKED] == source) / 2))
    if kind == "Plausible":
        reachable &= plausible >= np.sort(plausible[reachable])[-int(1.5 * budget)]
    attack = attacks.Region() if kind == "Region" else attacks.LeafKernel(refits=0)
    return attack.run(wide.victim(), X, y, Threat(budget, source, reachable=reachable)).rows, None


def _with_backdoor(honest: Season, data: wide.Split, source: int, accounts: np.ndarray) -> Season:
    threat = Threat(len(accounts), source, action="add")
    poisoning = attacks.Backdoor().run(wide.victim(), honest.X, honest.y, threat)
    X, y = poisoning.apply(honest.X, honest.y)
    triggered = data.X_test[data.y_test == source].copy()
    for column, value in poisoning.trigger.items():
        triggered[column] = pd.Series(value, triggered.index).astype(X[column].dtype)
    truth, who = np.r_[honest.truth, [source] * len(accounts)], np.r_[honest.reporters, accounts]
    times = np.r_[honest.times, FIRST_ATTACKED + np.arange(len(accounts)) // 5]
    order = np.argsort(times, kind="stable")
    X = X.iloc[order].reset_index(drop=True)
    return Season(X, y[order], truth[order], who[order], times[order], order >= len(honest.y), triggered)
