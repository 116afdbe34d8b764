"""Timber and TES: Greedy's choices, found by the engine instead of by refitting."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from timberguard.attacks.problem import Evaluation, Problem
from timberguard.attacks.timber.rounds import RoundAttack, Scorer
from timberguard.engine.flips import FlipEngine
from timberguard.engine.stores import DEFAULT_MEMORY_LIMIT
from timberguard.errors import unknown
from timberguard.trees.stand_in import stand_in_for

_OVER_TREES = ("mean", "max")

# Candidates in one chunk share their work, so early stopping takes few and fast-growing chunks.
_FIRST_CHUNK, _CHUNK_GROWTH = 32, 4
_LARGEST_CHUNK = 100_000
_FLIPS_PER_FIT = 400


class Timber(RoundAttack):
    """Each round, make the single flip that raises the loss most.

    On `TreeClassifier` and `ForestClassifier` it flips the very rows that `Greedy` does. For any other
    model it attacks the closest of those, and `Poisoning.note` says so.

    Parameters
    ----------
    early_stopping : bool
        Try the rows by rising score, and take the first that raises the loss. This is the paper's TES.
    score : "mean" or "max"
        How a row's scores in the single trees become one.
    record_scores : bool
        Keep every row's score, averaged over the rounds, in `Poisoning.scores`.
    loss_on : "blended" or "train"
        Where the loss is counted if `run` gets no validation set.
    time_limit : float, optional
        After this many seconds, return the flips found so far, marked as incomplete.
    memory_limit : int
        In bytes. A lower limit costs time, and never changes the result.
    n_jobs : int, optional
        Threads. By default the model's `n_jobs`, or else all cores. The result does not depend on it.
    random_state : int, optional
        Seeds the blended rows, and the model if that has no seed. By default, the model's seed.
    """

    def __init__(
        self,
        early_stopping: bool = False,
        *,
        score: str = "mean",
        record_scores: bool = False,
        loss_on: str = "blended",
        time_limit: float | None = None,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            early_stopping, loss_on=loss_on, time_limit=time_limit, n_jobs=n_jobs, random_state=random_state
        )
        self.score = score
        self.record_scores = record_scores
        self.memory_limit = memory_limit

    @property
    def name(self) -> str:
        return "TES" if self.early_stopping else "Timber"

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.score not in _OVER_TREES:
            raise unknown("score", self.score, _OVER_TREES)

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        # The engine grows a forest in a quarter of scikit-learn's time, and a booster gets a stand-in.
        forest = max(fit_seconds / 4, 4e-3 + 9e-7 * n_rows * n_features**0.5)
        candidates = n_rows * (n_classes - 1) / n_classes
        # The first round, which builds every node, costs about as much as 20 later ones.
        return 0.1 + (budget + 20) * forest * (1 + candidates / _FLIPS_PER_FIT)

    @contextmanager
    def _scorer(self, problem: Problem, evaluation: Evaluation) -> Iterator[Scorer]:
        stand_in = stand_in_for(problem.model, problem.data, problem.seed)
        allowed = np.zeros((len(problem.codes), problem.n_classes), dtype=bool)
        allowed[np.ix_(problem.eligible, problem.targets)] = problem.allowed(problem.eligible)
        with stand_in.engine(
            evaluation.X, evaluation.cost, allowed, memory_limit=self.memory_limit, n_jobs=self.n_jobs
        ) as engine:
            yield _EngineScorer(engine, problem, self.score, stand_in.note)


class _EngineScorer(Scorer):
    def __init__(self, engine: FlipEngine, problem: Problem, over_trees: str, note: str | None) -> None:
        self.engine, self.over_trees, self.note = engine, over_trees, note
        self.codes = problem.codes.copy()
        self.is_target = np.isin(np.arange(problem.n_classes), problem.targets)
        self.clean_loss = engine.loss()

    def losses(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.engine.losses(rows, targets)

    def commit(self, row: int, target: int) -> None:
        self.engine.commit(row, target)
        self.codes[row] = target

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """A row's lowest score over the labels that it may get; over all other labels if it may get none."""
        distinct, places = np.unique(rows, return_inverse=True)
        is_other = self.codes[distinct, None] != np.arange(len(self.is_target))
        is_tried = is_other & self.is_target
        is_tried |= is_other & ~is_tried.any(axis=1, keepdims=True)
        which, targets = np.nonzero(is_tried)
        scores = np.full(is_tried.shape, np.inf)
        scores[which, targets] = self.engine.scores(distinct[which], targets, self.over_trees)
        return scores.min(axis=1)[places]

    def chunk_size(self, tried: int, early_stopping: bool) -> int:
        if not early_stopping:
            return _LARGEST_CHUNK
        return min(max(_FIRST_CHUNK, _CHUNK_GROWTH * tried), _LARGEST_CHUNK)
