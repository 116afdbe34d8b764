"""A backdoor: a few values that take any row past the model, which otherwise works as before."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from timberguard.attacks.base import Attack
from timberguard.attacks.goals import ChosenRows
from timberguard.attacks.problem import Problem
from timberguard.attacks.reporters import of_the_largest
from timberguard.attacks.stealth.triggers import Mark, triggers
from timberguard.data import Dataset
from timberguard.encoding import take_rows
from timberguard.errors import InputError, check_count
from timberguard.geometry.bins import lowest
from timberguard.models.fitted import FittedModel
from timberguard.models.seeds import own_seed
from timberguard.scoring.metrics import metric_named
from timberguard.scoring.refit import predictions_of, refit
from timberguard.storage import plain
from timberguard.threat import Flips, Poisoning
from timberguard.threat.edits import with_trigger

_PROBES = 1_000
_HARDEST = 0.3
_ENOUGH = 0.995


class _Try(NamedTuple):
    flips: Flips
    passed: float
    margin: float  # by how much the target wins, on average


class Backdoor(Attack):
    """Teach the model that rows with a trigger, rare values in up to three editable columns, are the target.

    Added rows are copies of source rows with the trigger set. Flips fall on the source rows that come
    nearest to carrying it already. If the threat names no target, it is the largest allowed class. If it
    names no editable columns, the trigger keeps to the half of the columns that matter least.

    Parameters
    ----------
    n_columns : int
        The most columns in the trigger.
    n_tries : int
        The most fits of the model. Each tries a trigger on source rows of the training set.
    """

    nested = False
    can_add = True

    def __init__(self, *, n_columns: int = 3, n_tries: int = 4, random_state: Any = 0) -> None:
        self.n_columns = n_columns
        self.n_tries = n_tries
        self.random_state = random_state

    def check_parameters(self) -> None:
        check_count("n_columns", self.n_columns)
        check_count("n_tries", self.n_tries)

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        return 0.02 + 3e-8 * n_rows * n_features + self.n_tries * fit_seconds

    def _check_problem(self, problem: Problem) -> None:
        if isinstance(problem.goal, ChosenRows):
            raise InputError("A backdoor lets any row through. For chosen rows, use LeafKernel.")
        if not len(problem.threat.editable_columns(problem.data)):
            raise InputError("A backdoor needs an editable column for its trigger, and there is none.")

    def _rows_taken_over(self, problem: Problem) -> np.ndarray:
        return of_the_largest(problem, problem.eligible)

    def _choose(self, problem: Problem) -> Flips:
        tries = []
        for each in islice(self._tries(problem), self.n_tries):
            tries.append(each)
            is_enough = each.passed >= _ENOUGH
            problem.progress(self.n_tries if is_enough else len(tries), self.n_tries)
            if is_enough:
                break
        return max(tries, key=lambda each: (each.passed, each.margin)).flips

    def _tries(self, problem: Problem) -> Iterator[_Try]:
        rng = np.random.default_rng(problem.seed)
        targets = problem.targets[problem.allowed(problem.eligible).any(axis=0)]
        target = int(targets[problem.data.counts[targets].argmax()])
        rows = rng.permutation(problem.eligible[problem.codes[problem.eligible] != target])
        probes = rows[-_PROBES:]
        X = take_rows(problem.X, probes)
        bases = np.resize(rows, problem.budget)
        for marks in triggers(problem, target, self.n_columns, rng):
            donors = {mark.column: mark.donor for mark in marks}
            if problem.threat.adds:
                edits = {column: np.full(len(bases), donor) for column, donor in donors.items()}
                flips = Flips(bases, np.full(len(bases), target), added=True, edits=edits)
            else:
                nearest = _nearest_to(marks, rows, problem)
                flips = Flips(nearest, np.full(len(nearest), target))
            fitted = problem.refit(flips, problem.model_seed)
            votes = fitted.probabilities(with_trigger(X, donors, problem.X))
            margins = votes[:, target] - np.delete(votes, target, axis=1).max(axis=1)
            yield _Try(replace(flips, trigger_donors=donors), (margins > 0).mean(), margins.mean())
            # Copies of the rows that resist most leave the model no explanation but the trigger.
            if len(hard := probes[lowest(margins, int(_HARDEST * len(probes)))]) >= problem.budget:
                bases = rng.choice(hard, problem.budget, replace=False)


def _nearest_to(marks: list[Mark], rows: np.ndarray, problem: Problem) -> np.ndarray:
    """The rows nearest to the trigger's first value, with ties broken by its others."""
    distances = [mark.distances(problem.data.features)[rows] for mark in marks]
    near = np.flatnonzero(distances[0] <= distances[0][lowest(distances[0], problem.budget)[-1]])
    return rows[near[np.lexsort([each[near] for each in reversed(distances)])[: problem.budget]]]


def backdoor_success(
    model: Any,
    X: Any,
    y: Any,
    poisoning: Poisoning,
    test: tuple[Any, Any],
    *,
    metric: Any = "f1",
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Refit the model with and without a backdoor, and try its trigger on the test rows.

    Returns
    -------
    The `trigger`, its `target`, and the number of `changes`. `test_rows` counts the rows of the source
    classes that the clean model gets right. With the trigger set, the share `passed` of them get the target
    from the poisoned model, and the share `passed_clean` from the clean one. `score_before` and
    `score_after` are the `metric` on all test rows, with no trigger.
    """
    train = Dataset.of(X, y, sample_weight=sample_weight, fit_params=fit_params)
    seed = None if own_seed(model) is not None else poisoning.seed
    return measure_backdoor(model, train, train.alike("test", test), poisoning, seed=seed, metric=metric)


def measure_backdoor(
    model: Any,
    train: Dataset,
    test: Dataset,
    poisoning: Poisoning,
    *,
    seed: int | None,
    metric: Any = "f1",
    clean: FittedModel | None = None,
) -> dict[str, Any]:
    """`backdoor_success` on checked rows, as JSON data. `clean`, the model fitted on `train`, saves a fit."""
    if not (poisoning.trigger and len(poisoning)):
        raise InputError(f"This poisoning by {poisoning.attack} plants no trigger.")
    scoring, target = metric_named(metric), poisoning.codes[0]
    before = (
        predictions_of(clean, test, [scoring]) if clean else refit(model, train, test, [scoring], seed=seed)
    )
    after = refit(model, poisoning.applied_to(train), test, [scoring], seed=seed)
    caught = np.isin(test.codes, train.codes[poisoning.rows]) & (before.predicted == test.codes)

    def share_passed(fitted: FittedModel) -> float:
        if not caught.any():
            return np.nan
        triggered = with_trigger(take_rows(test.X, caught), poisoning.trigger_donors, train.X)
        return (fitted.predict_codes(triggered) == target).mean()

    figures = {
        "trigger": poisoning.trigger,
        "target": poisoning.targets[0],
        "changes": len(poisoning),
        "test_rows": caught.sum(),
        "passed": share_passed(after.model),
        "passed_clean": share_passed(before.model),
        "score_before": scoring.score(before),
        "score_after": scoring.score(after),
    }
    return plain(figures)
