"""Greedy and GES: one real refit for every candidate in every round."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from timberguard.attacks.problem import Evaluation, Problem, no_progress
from timberguard.attacks.timber.rounds import RoundAttack, Scorer
from timberguard.threat import NO_FLIPS, Flips

_SECONDS_PER_CHUNK = 0.5


class Greedy(RoundAttack):
    """Each round, refit the model once per candidate flip, and make the flip that raises the loss most.

    It is exact for any classifier, and slow: prefer `Timber` or `LeafKernel` beyond a few hundred rows.

    Parameters
    ----------
    early_stopping : bool
        Take the first row, by position, that raises the loss. This is the paper's GES.
    loss_on : "blended" or "train"
        Where the loss is counted if `run` gets no validation set.
    time_limit : float, optional
        After this many seconds, return the flips found so far, marked as incomplete.
    n_jobs : int, optional
        Processes for the refits; -1 for all cores. The result does not depend on it.
    random_state : int, optional
        Seeds the blended rows, and the model if that has no seed. By default, the model's seed.
    """

    @property
    def name(self) -> str:
        return "GES" if self.early_stopping else "Greedy"

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        return budget * n_rows * (n_classes - 1) / n_classes * fit_seconds

    @contextmanager
    def _scorer(self, problem: Problem, evaluation: Evaluation) -> Iterator[Scorer]:
        with Parallel(self.n_jobs) as parallel:
            # The callback stays behind, as it may not survive the trip to a worker.
            yield _RefitScorer(replace(problem, progress=no_progress), evaluation, parallel)


class _RefitScorer(Scorer):
    def __init__(self, problem: Problem, evaluation: Evaluation, parallel: Parallel) -> None:
        self.problem, self.evaluation, self.parallel = problem, evaluation, parallel
        self.workers = effective_n_jobs(parallel.n_jobs)
        self.made = NO_FLIPS
        start = time.perf_counter()
        self.clean_loss = _refit_loss(problem, evaluation, self.made)
        self.refits_per_chunk = 1 + int(_SECONDS_PER_CHUNK / (time.perf_counter() - start))

    def losses(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        shares = np.array_split(np.column_stack([rows, targets]), min(self.workers, len(rows)))
        tasks = (delayed(_losses_after)(self.problem, self.evaluation, self.made, own) for own in shares)
        return np.concatenate(self.parallel(tasks))

    def commit(self, row: int, target: int) -> None:
        self.made = _with_flip(self.made, row, target)

    def chunk_size(self, tried: int, early_stopping: bool) -> int:
        # Early stopping often ends after a few refits, so its chunks start small and grow.
        per_worker = 1 + tried // (4 * self.workers) if early_stopping else self.refits_per_chunk
        return self.workers * min(per_worker, self.refits_per_chunk)


def _with_flip(made: Flips, row: int, target: int) -> Flips:
    return Flips(np.r_[made.rows, row], np.r_[made.codes, target])


def _losses_after(problem: Problem, evaluation: Evaluation, made: Flips, flips: np.ndarray) -> list[int]:
    return [_refit_loss(problem, evaluation, _with_flip(made, row, target)) for row, target in flips]


def _refit_loss(problem: Problem, evaluation: Evaluation, flips: Flips) -> int:
    return evaluation.loss(problem.answers(flips, evaluation.X, problem.model_seed))
