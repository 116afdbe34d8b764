"""The round loop that Timber and Greedy share. They differ only in how they score a flip."""

import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from timberguard.attacks.base import Attack, check_jobs
from timberguard.attacks.chosen import distance_to_chosen, succeeds
from timberguard.attacks.problem import Evaluation, Problem
from timberguard.errors import InputError, unknown
from timberguard.geometry.blending import blended_rows
from timberguard.models.seeds import seed_following
from timberguard.threat import Flips

LOSS_ROWS = ("blended", "train")


class Scorer(ABC):
    """The loss of a model on fixed evaluation rows, as its training labels change."""

    clean_loss: int
    #: Passed on to `Poisoning.note`.
    note: str | None = None

    @abstractmethod
    def losses(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each i, the loss if `rows[i]` alone were given the class `targets[i]`. Rows may repeat."""

    @abstractmethod
    def commit(self, row: int, target: int) -> None:
        """Make a flip for good."""

    def scores(self, rows: np.ndarray) -> np.ndarray | None:
        """The paper's score of these rows, or None if there is none. Early stopping tries low ones first."""
        return None

    @abstractmethod
    def chunk_size(self, tried: int, early_stopping: bool) -> int:
        """How many flips to pass to `losses` next, `tried` flips into a round. No result depends on it."""


class RoundAttack(Attack):
    """Each round makes the single flip that raises the loss most. A subclass supplies the `Scorer`."""

    #: A subclass whose scorer has scores may make this a parameter.
    record_scores: bool = False

    def __init__(
        self,
        early_stopping: bool = False,
        *,
        loss_on: str = "blended",
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.early_stopping = early_stopping
        self.loss_on = loss_on
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    @abstractmethod
    def _scorer(self, problem: Problem, evaluation: Evaluation) -> AbstractContextManager[Scorer]:
        """The scorer on the clean labels, and whatever threads or processes it holds."""

    def check_parameters(self) -> None:
        if self.loss_on not in LOSS_ROWS:
            raise unknown("loss_on", self.loss_on, LOSS_ROWS)
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise InputError(f"time_limit is a number of seconds, not {self.time_limit!r}.")
        check_jobs(self.n_jobs)

    def _resolve_seed(self, model: Any) -> int:
        """Without a seed of its own the attack follows the model's, so a seeded model repeats the run."""
        return seed_following(model, self.random_state)

    def _choose(self, problem: Problem) -> Flips:
        rounds = _Rounds(problem, self)
        try:
            with suppress(_OutOfTime), self._scorer(problem, self._evaluation(problem)) as scorer:
                rounds.run(scorer)
        except KeyboardInterrupt:
            return rounds.flips(interrupted=True)
        return rounds.flips(interrupted=False)

    def _evaluation(self, problem: Problem) -> Evaluation:
        if problem.chosen is not None:
            return problem.chosen
        if problem.validation is not None:
            return problem.evaluation_on(problem.validation.X, problem.validation.codes)
        X = problem.X if self.loss_on == "train" else blended_rows(problem.X, problem.codes, problem.seed)
        return problem.evaluation_on(X, problem.codes)


class _OutOfTime(Exception):
    pass


class _Flip(NamedTuple):
    row: int
    target: int
    loss: int


class _Rounds:
    """The state of one run. It is consistent after every statement, since Ctrl-C can come at any."""

    def __init__(self, problem: Problem, attack: RoundAttack) -> None:
        self.problem = problem
        self.early_stopping = attack.early_stopping
        self.record_scores = attack.record_scores
        self.deadline = time.monotonic() + (np.inf if attack.time_limit is None else attack.time_limit)
        self.made: list[_Flip] = []
        self.complete = False
        self.clean_loss: int | None = None
        self.note: str | None = None
        self.score_sum: tuple[np.ndarray | float, int] = 0.0, 0  # and the number of rounds summed

    def run(self, scorer: Scorer) -> None:
        problem = self.problem
        self.clean_loss, self.note = int(scorer.clean_loss), scorer.note
        rows, targets = self._candidates()
        while len(self.made) < problem.budget and not self._has_succeeded():
            flip = self._best_flip(scorer, rows, targets)
            self.made.append(flip)
            scorer.commit(flip.row, flip.target)
            remains = rows != flip.row
            rows, targets = rows[remains], targets[remains]
            problem.progress(len(self.made), problem.budget)
        self.complete = True

    def flips(self, *, interrupted: bool) -> Flips:
        rows, targets, losses = self._columns()
        total, count = self.score_sum
        return Flips(
            rows,
            targets,
            complete=self.complete,
            interrupted=interrupted,
            clean_loss=self.clean_loss,
            losses=losses,
            scores=np.asarray(total) / count if count else None,
            note=self.note,
        )

    def _columns(self) -> np.ndarray:
        return np.array(self.made, dtype=np.intp).reshape(-1, 3).T.copy()

    def _candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Every allowed (row, target), in the order that breaks ties: by position, then by class."""
        rows = self.problem.eligible
        if self.problem.chosen is not None:
            # Few flips change a count over few rows, so most rounds are ties. Let the nearest row win.
            rows = rows[np.argsort(distance_to_chosen(self.problem), kind="stable")]
        which_row, which_target = np.nonzero(self.problem.allowed(rows))
        return rows[which_row], self.problem.targets[which_target]

    def _has_succeeded(self) -> bool:
        chosen = self.problem.chosen
        if chosen is None or not self.made:
            return False
        # A stand-in's loss says little about the user's model, so then every round is checked by a refit.
        may_succeed = self.note is not None or self.made[-1].loss == len(chosen.codes)
        return may_succeed and succeeds(self.problem, Flips(*self._columns()[:2]))

    def _best_flip(self, scorer: Scorer, rows: np.ndarray, targets: np.ndarray) -> _Flip:
        order = self._order(scorer, rows)
        loss = self.made[-1].loss if self.made else scorer.clean_loss
        losses = np.empty(len(rows), dtype=np.int64)
        tried = 0
        while tried < len(order):
            if time.monotonic() >= self.deadline:
                raise _OutOfTime
            chunk = order[tried : tried + scorer.chunk_size(tried, self.early_stopping)]
            tried += len(chunk)
            losses[chunk] = scorer.losses(rows[chunk], targets[chunk])
            if self.early_stopping and len(raising := chunk[losses[chunk] > loss]):
                # Stop at the first row that raises the loss, and give it its best target.
                own = np.flatnonzero(rows == rows[raising[0]])
                if own[-1] not in chunk:
                    losses[own] = scorer.losses(rows[own], targets[own])
                best = own[losses[own].argmax()]
                return _Flip(int(rows[best]), int(targets[best]), int(losses[best]))
        best = losses.argmax()
        return _Flip(int(rows[best]), int(targets[best]), int(losses[best]))

    def _order(self, scorer: Scorer, rows: np.ndarray) -> np.ndarray:
        """The order in which to try the candidates."""
        scores = None
        if self.record_scores:
            every_score = scorer.scores(np.arange(len(self.problem.codes)))
            assert every_score is not None
            total, count = self.score_sum
            self.score_sum = total + every_score, count + 1
            scores = every_score[rows]
        elif self.early_stopping:
            scores = scorer.scores(rows)
        if self.early_stopping and scores is not None:
            return np.argsort(scores, kind="stable")
        return np.arange(len(rows))
