"""The units of work. Each takes the splits by name, and returns plain data."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from timberguard.attacks import Entropy, Greedy, KMedoids, Timber
from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Evaluation, Problem
from timberguard.attacks.timber.rounds import Scorer
from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.evaluation.tuning import PAPER_GRIDS, tune_defense
from timberguard.studies.datasets import ATTACKED_CLASS, PaperSplit, forest_parameters, paper_scores
from timberguard.threat import Poisoning, Threat
from timberguard.trees.forest import ForestClassifier, TreeClassifier

Splits = Mapping[str, PaperSplit]

SHARES = [percent / 100 for percent in range(11)]
SCORE_LEVELS = [step / 20 for step in range(21)]
_TIMED_REFITS = 10


class GESByEngine(Timber):
    """GES's flips without its refits: TES, with the rows tried by position."""

    @contextmanager
    def _scorer(self, problem: Problem, evaluation: Evaluation) -> Iterator[Scorer]:
        with super()._scorer(problem, evaluation) as scorer:
            scorer.scores = lambda rows: None  # type: ignore[method-assign]
            yield scorer


ATTACKS: dict[str, Attack] = {
    "Timber": Timber(loss_on="train", record_scores=True, n_jobs=1),
    "GES": GESByEngine(early_stopping=True, loss_on="train", n_jobs=1),
    "TES": Timber(early_stopping=True, loss_on="train", record_scores=True, n_jobs=1),
    "Entropy": Entropy(),
    "K-Medoids": KMedoids(),
}

DEFENSES = {"kNN": KNNSanitizer, "bagging": HashBagging}


class Victim(NamedTuple):
    dataset: str
    kind: str
    """Either "forest", or "tree": a single tree of the same depth that sees all features."""
    n_trees: int
    depth: int
    seed: int

    def model(self) -> Any:
        if self.kind == "tree":
            return TreeClassifier(criterion="entropy", max_depth=self.depth, random_state=self.seed)
        forest = ForestClassifier(**forest_parameters(self.dataset), random_state=self.seed)
        return forest.set_params(n_estimators=self.n_trees, max_depth=self.depth)


def validate_forests(splits: Splits, victims: list[Victim]) -> list[float]:
    """Each forest's accuracy on a fifth of the training rows, when fitted on the rest."""
    X, _, y, _ = splits[victims[0].dataset]
    kept, held = _holdout(y, seed=victims[0].seed)
    return [victim.model().fit(X[kept], y[kept]).score(X[held], y[held]) for victim in victims]


def run_attack(splits: Splits, victim: Victim, attack: str) -> dict[str, Any]:
    """The flips at 10%, their CPU time, and the test scores at each share up to that."""
    data, model = splits[victim.dataset], victim.model()
    chosen = clone(ATTACKS[attack]).set_params(random_state=victim.seed)
    if isinstance(chosen, Timber):  # Compiling the engine is no part of an attack's time.
        chosen.run(model, data.X_train[:100], data.y_train[:100], Threat(2))
    poisoning, seconds = _timed(chosen, model, data)
    result = {
        "rows": poisoning.rows,
        "seconds": seconds,
        "curve": [_test_scores(model, data, poisoning.labels_at(share)) for share in SHARES],
    }
    if poisoning.scores is not None:
        result["score_shares"] = [(poisoning.scores <= level).mean() for level in SCORE_LEVELS]
    if poisoning.losses is not None:
        result["refits"] = refits_needed(poisoning, data.y_train, early_stopping=attack == "GES")
    return result


def refits_needed(poisoning: Poisoning, y: np.ndarray, *, early_stopping: bool) -> int:
    """How many models Greedy, or GES, fits on its way to these flips."""
    candidates = np.flatnonzero(y == ATTACKED_CLASS).tolist()
    raised = np.diff(np.r_[poisoning.clean_loss, poisoning.losses]) > 0
    refits = 0
    for row, loss_rose in zip(poisoning.rows, raised, strict=True):
        refits += candidates.index(row) + 1 if early_stopping and loss_rose else len(candidates)
        candidates.remove(row)
    return refits


def time_refits(
    splits: Splits, victim: Victim, early_stopping: bool, refits: int, allowance: float
) -> dict[str, Any]:
    """Greedy's or GES's CPU time: of a full run if that fits the allowance, else from a sample of refits."""
    data, model = splits[victim.dataset], victim.model()
    X, y = data.X_train, data.y_train
    clone(model).fit(X, y).predict(X)  # loads the engine
    start = time.process_time()
    for row in np.flatnonzero(y == ATTACKED_CLASS)[:_TIMED_REFITS]:
        clone(model).fit(X, _flipped(y, [row])).predict(X)
    estimate = (time.process_time() - start) / _TIMED_REFITS * refits
    if estimate > allowance:
        return {"seconds": estimate, "rows": None}
    poisoning, seconds = _timed(Greedy(early_stopping, loss_on="train"), model, data)
    return {"seconds": seconds, "rows": poisoning.rows}


def run_defense(splits: Splits, victim: Victim, rows: list[int], defense: str, quick: bool) -> dict[str, Any]:
    """Tune on a fifth of the training rows, with their clean labels; then fit on all the poisoned rows."""
    data, model = splits[victim.dataset], DEFENSES[defense](victim.model())
    if isinstance(model, HashBagging):
        model.random_state = victim.seed
    X, poisoned = data.X_train, _flipped(data.y_train, rows)
    kept, held = _holdout(data.y_train, seed=victim.seed)
    grid = {name: values[:2] if quick else values for name, values in PAPER_GRIDS[type(model)].items()}
    validation = X[held], data.y_train[held]
    tuned = tune_defense(model, X[kept], poisoned[kept], validation, grid=grid, positive=ATTACKED_CLASS)
    model.set_params(**tuned.best_params)
    return {"parameters": tuned.best_params, **_test_scores(model, data, poisoned)}


def _holdout(y: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the rows to keep and of the paper's validation rows, a stratified fifth."""
    rng = np.random.default_rng(seed)
    is_held = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        members = rng.permutation(np.flatnonzero(y == label))
        # The first row is never offered, so that the class survives.
        is_held[members[1 : 1 + max(1, round(0.2 * len(members)))]] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _timed(attack: Attack, model: Any, data: PaperSplit) -> tuple[Poisoning, float]:
    start = time.process_time()
    poisoning = attack.run(model, data.X_train, data.y_train, Threat(SHARES[-1], source=ATTACKED_CLASS))
    return poisoning, time.process_time() - start


def _flipped(y: np.ndarray, rows: list[int]) -> np.ndarray:
    labels = y.copy()
    labels[rows] = 1 - ATTACKED_CLASS
    return labels


def _test_scores(model: Any, data: PaperSplit, labels: np.ndarray) -> dict[str, float]:
    predicted = clone(model).fit(data.X_train, labels).predict(data.X_test)
    return paper_scores(data.y_test, predicted)
