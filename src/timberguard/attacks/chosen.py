"""The goal of chosen rows: what counts as success, and how to reach it with no needless flip."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from timberguard.attacks.goals import ChosenRows
from timberguard.attacks.problem import Evaluation, Flips, Problem, aligned_rows
from timberguard.models.fitting import SEED_LIMIT

_REFITS_WITHOUT_A_SEED = 3


def with_chosen_rows(problem: Problem, goal: ChosenRows) -> Problem:
    """The problem with the goal's rows, their clean predictions and the answers wanted."""
    X = aligned_rows(goal.X, problem)
    clean = problem.refit_and_predict(problem.codes, X, problem.model_seed)
    classes = np.arange(problem.n_classes)
    if goal.label is not None:
        wanted = np.tile(classes == problem.coding.code_of(goal.label), (len(clean), 1))
    elif len(problem.targets) == 1:
        wanted = np.tile(classes == problem.targets[0], (len(clean), 1))
    else:
        wanted = classes != clean[:, None]
    return replace(problem, chosen=Evaluation(X, clean, wanted.astype(np.int64)))


def succeeds(problem: Problem, rows: np.ndarray, targets: np.ndarray) -> bool:
    """Whether, after these flips, every refit of the user's model gives every chosen row an answer wanted."""
    goal, chosen = problem.goal, problem.chosen
    assert isinstance(goal, ChosenRows) and chosen is not None
    refits = goal.refits or (1 if problem.model_seed is None else _REFITS_WITHOUT_A_SEED)
    seeds = [
        problem.model_seed,
        *np.random.default_rng(problem.seed).integers(SEED_LIMIT, size=refits - 1).tolist(),
    ]
    codes = problem.coding.flipped(rows, targets)
    return all(
        chosen.loss(problem.refit_and_predict(codes, chosen.X, seed)) == len(chosen.codes) for seed in seeds
    )


def fewest_flips(problem: Problem, flips: Flips) -> Flips:
    """Cut the flips at success and drop the needless ones. Without success they all stay."""

    def works(kept: np.ndarray) -> bool:
        return succeeds(problem, flips.rows[kept], flips.targets[kept])

    order = np.arange(len(flips.rows))
    failed, enough = 0, min(1, len(order))
    while not works(order[:enough]):
        if enough == len(order):
            return replace(flips, success=False)
        failed, enough = enough, min(2 * enough, len(order))
    while enough - failed > 1:
        middle = (failed + enough) // 2
        failed, enough = (failed, middle) if works(order[:middle]) else (middle, enough)

    # Trees are not monotone in the labels: dropping one flip can make another needless. So go round
    # until each flip that is left has been tried since the last drop.
    kept, tried = order[:enough], 0
    while tried < len(kept):
        kept, tried = (kept[:-1], 0) if works(kept[:-1]) else (np.roll(kept, 1), tried + 1)
    kept = np.sort(kept)
    losses = (
        flips.losses[kept] if flips.losses is not None and np.array_equal(kept, order[: len(kept)]) else None
    )
    return replace(flips, rows=flips.rows[kept], targets=flips.targets[kept], losses=losses, success=True)


def distance_to_chosen(problem: Problem) -> np.ndarray:
    """Each eligible row's distance to the nearest chosen row."""
    assert problem.chosen is not None
    chosen = problem.scaler.transform(problem.chosen.X)
    return pairwise_distances_argmin_min(problem.scaled[problem.eligible], chosen)[1]
