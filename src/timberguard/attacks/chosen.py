"""The goal of chosen rows: what counts as success, and how to reach it with no needless flip."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from timberguard.attacks.goals import ChosenRows
from timberguard.attacks.problem import Evaluation, Problem
from timberguard.geometry.bins import column_of
from timberguard.geometry.scaling import min_max_scaler
from timberguard.models.seeds import SEED_LIMIT
from timberguard.threat import NO_FLIPS, Flips

_REFITS_WITHOUT_A_SEED = 3
_BASES = 5  # copies of several neighbours surround a chosen row, so that no split parts it from them all


def with_chosen_rows(problem: Problem, goal: ChosenRows) -> Problem:
    """The problem with the goal's rows, their clean predictions and the answers wanted."""
    X = problem.data.aligned(goal.X)
    clean = problem.answers(NO_FLIPS, X, problem.model_seed)
    classes = np.arange(problem.n_classes)
    if goal.label is not None:
        wanted = np.tile(classes == problem.coding.code_of(goal.label), (len(clean), 1))
    elif len(problem.targets) == 1:
        wanted = np.tile(classes == problem.targets[0], (len(clean), 1))
    else:
        wanted = classes != clean[:, None]
    return replace(problem, chosen=Evaluation(X, clean, wanted.astype(np.int64)))


def succeeds(problem: Problem, flips: Flips) -> bool:
    """Whether, after these flips, every refit of the user's model gives every chosen row an answer wanted."""
    goal, chosen = problem.goal, problem.chosen
    assert isinstance(goal, ChosenRows) and chosen is not None
    refits = goal.refits or (1 if problem.model_seed is None else _REFITS_WITHOUT_A_SEED)
    others = np.random.default_rng(problem.seed).integers(SEED_LIMIT, size=refits - 1).tolist()
    seeds = [problem.model_seed, *others]
    return all(chosen.loss(problem.answers(flips, chosen.X, seed)) == len(chosen.codes) for seed in seeds)


def fewest_flips(problem: Problem, flips: Flips) -> Flips:
    """Gallop and bisect to a prefix that succeeds, then drop needless flips. Without success all stay."""

    def works(kept: np.ndarray) -> bool:
        return succeeds(problem, flips.take(kept))

    order = np.arange(len(flips.rows))
    failed, enough = 0, min(1, len(order))
    while not works(order[:enough]):
        if enough == len(order):
            return replace(flips, success=False)
        failed, enough = enough, min(2 * enough, len(order))
    while enough - failed > 1:
        middle = (failed + enough) // 2
        if works(order[:middle]):
            enough = middle
        else:
            failed = middle

    # Trees are not monotone in the labels: dropping one flip can make another needless. So go round
    # until each flip that is left has been tried since the last drop.
    kept, tried = order[:enough], 0
    while tried < len(kept):
        if works(kept[:-1]):
            kept, tried = kept[:-1], 0
        else:
            kept, tried = np.roll(kept, 1), tried + 1
    return replace(flips.take(np.sort(kept)), success=True)


def near_copies(problem: Problem) -> Flips:
    """Added rows for each chosen row in turn: a row near it, edited to the nearest valid values."""
    assert problem.chosen is not None
    wanted = problem.chosen.cost[:, problem.targets]
    turn, chosen = np.divmod(np.arange(problem.budget), len(wanted))
    codes = problem.targets[wanted.argmax(axis=1)][chosen]
    points, aims = _points(problem)
    rows = np.full(problem.budget, -1)
    for code in np.unique(codes):
        if len(bases := problem.eligible[problem.codes[problem.eligible] != code]):
            search = NearestNeighbors(n_neighbors=min(_BASES, len(bases)), algorithm="brute")
            near = search.fit(points[bases]).kneighbors(aims, return_distance=False)
            rows = np.where(codes == code, bases[near[chosen, turn % near.shape[1]]], rows)
    problem.progress(problem.budget, problem.budget)
    rows, codes, chosen = (each[rows >= 0] for each in (rows, codes, chosen))
    if isinstance(problem.X, pd.Series):
        return Flips(rows, codes, added=True, documents=tuple(problem.chosen.X.iloc[chosen]))
    return Flips(rows, codes, added=True, edits=_edits_towards(problem, rows, chosen))


def _edits_towards(problem: Problem, rows: np.ndarray, chosen: np.ndarray) -> dict[int, np.ndarray]:
    assert problem.chosen is not None
    features, aims = problem.data.features, problem.data.encoder.transform(problem.chosen.X)
    differing = (features[rows] != aims[chosen]).nonzero()[1]
    return {
        column: _nearest_values(column_of(features, column), column_of(aims, column))[chosen]
        for column in np.intersect1d(problem.threat.editable_columns(problem.data), differing).tolist()
    }


def _nearest_values(values: np.ndarray, aims: np.ndarray) -> np.ndarray:
    """For each aim, the position of the nearest value. A gap is nearest to a gap, or else to the median."""
    gaps = np.isnan(values)
    if gaps.all():
        return np.zeros(len(aims), dtype=np.intp)
    for_a_gap = gaps.argmax() if gaps.any() else np.abs(values - np.median(values)).argmin()
    return np.array([for_a_gap if np.isnan(aim) else np.nanargmin(np.abs(values - aim)) for aim in aims])


def distance_to_chosen(problem: Problem) -> np.ndarray:
    """Each eligible row's distance to the nearest chosen row."""
    points, aims = _points(problem)
    return pairwise_distances_argmin_min(points[problem.eligible], aims)[1]


def _points(problem: Problem) -> tuple[Any, Any]:
    """The training rows and the chosen rows, scaled alike."""
    assert problem.chosen is not None
    scaler = min_max_scaler(keep_sparse=True)
    return scaler.fit_transform(problem.X), scaler.transform(problem.chosen.X)
