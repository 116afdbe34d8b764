"""The arguments of `Attack.run`, checked once and resolved to positions and class codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from timberguard.attacks.goals import ChosenRows, Goal, OverallError, Slice, error_costs
from timberguard.data import Dataset
from timberguard.encoding import LabelCoding
from timberguard.errors import InputError
from timberguard.geometry.scaling import unit_features
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model
from timberguard.models.seeds import own_seed
from timberguard.threat import Flips, Poisoning, Threat

Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    pass


class Evaluation(NamedTuple):
    """Rows on which a loss is counted: predicting class c for row i adds `cost[i, c]`."""

    X: Any
    codes: np.ndarray
    cost: np.ndarray

    def loss(self, predicted: np.ndarray) -> int:
        return int(self.cost[np.arange(len(predicted)), predicted].sum())


@dataclass(frozen=True, eq=False)
class Problem:
    """One attack's task. `X` and the rows of an `Evaluation` are raw, as the user's model takes them."""

    model: Any
    data: Dataset
    threat: Threat
    budget: int
    eligible: np.ndarray  # the rows that may be flipped or copied, in rising order
    targets: np.ndarray  # the classes that they may be given, in rising order
    goal: Goal
    seed: int
    validation: Dataset | None = None
    chosen: Evaluation | None = None  # with ChosenRows: its rows, and cost 1 for each answer wanted
    progress: Progress = no_progress

    @property
    def X(self) -> Any:
        return self.data.X

    @property
    def coding(self) -> LabelCoding:
        return self.data.labels

    @property
    def codes(self) -> np.ndarray:
        return self.data.codes

    @property
    def n_classes(self) -> int:
        return len(self.data.classes)

    @cached_property
    def scaled(self) -> np.ndarray:
        """The features as points in the unit cube, for methods that measure distances."""
        return unit_features(self.X)

    @cached_property
    def model_seed(self) -> int | None:
        """The seed that makes every refit the same; None if the model's own does that."""
        return None if own_seed(self.model) is not None else self.seed

    def within(self, budget: int) -> "Problem":
        """The same task with another budget."""
        return replace(self, budget=budget, threat=replace(self.threat, budget=budget))

    def on_rows(self, rows: np.ndarray) -> "Problem":
        """The same task on some of the training rows, given in rising order. The budget stays."""
        eligible = np.flatnonzero(np.isin(rows, self.eligible))
        return replace(self, data=self.data.take(rows), threat=self.threat.on_rows(rows), eligible=eligible)

    def allowed(self, rows: np.ndarray) -> np.ndarray:
        """For each of these rows and each class in `targets`, whether that flip changes the label."""
        return self.codes[rows, None] != self.targets

    def refit(self, flips: Flips, seed: int | None) -> FittedModel:
        """The user's model, fitted after these changes."""
        return fit_model(self.model, flips.applied_to(self.data), seed=seed)

    def answers(self, flips: Flips, X: Any, seed: int | None) -> np.ndarray:
        """The classes that the user's model, fitted after these changes, gives to the rows X."""
        return self.refit(flips, seed).predict_codes(X)

    def poisoning(self, flips: Flips, attack: str) -> Poisoning:
        """The changes in the user's own labels, once it is certain that the threat allows them."""
        if (breach := self.threat.breach(flips, self.data)) is not None:
            raise RuntimeError(f"{attack} chose changes that the threat does not allow: {breach}.")
        flips = replace(flips, added=self.threat.adds, reporters=self.threat.reporters_of(flips, self.data))
        return Poisoning.of(flips, self.data, attack=attack, budget=self.budget, seed=self.seed)

    def evaluation_on(self, X: Any, codes: np.ndarray) -> Evaluation:
        """These rows with the goal's costs, unless the goal brings its own rows."""
        if isinstance(self.goal, ChosenRows):
            assert self.chosen is not None
            return self.chosen
        cost = error_costs(self.goal, self.coding)[codes]
        return Evaluation(X, codes, cost * self.goal.counted_rows(X)[:, None])


def pose(
    model: Any,
    data: Dataset,
    threat: Threat,
    *,
    seed: int,
    validation: Dataset | None = None,
    goal: Goal | None = None,
) -> Problem:
    """Check the data, the threat and the goal against each other."""
    if not isinstance(threat, Threat):
        raise InputError(f"threat must be a Threat, such as Threat(budget=0.1), not {type(threat).__name__}.")
    if len(data.classes) < 2:
        raise InputError(f"All labels are {data.classes.tolist()[0]!r}: one class is too few to attack.")
    eligible, targets, n_rows = threat.eligible(data), threat.targets(data), threat.budget_on(data)
    threat.editable_columns(data)  # refuses an unknown column
    if threat.reporters is not None:
        threat.owners(len(data))  # refuses too few ids
    if n_rows and threat.adds and not len(eligible):
        raise InputError("No row is eligible, so there is none to copy.")
    if n_rows > len(eligible) and not threat.adds and threat.compromised is None:
        raise InputError(f"The budget of {n_rows} flips is above the {len(eligible)} eligible rows.")
    goal = _checked(goal, data, threat)
    return Problem(model, data, threat, n_rows, eligible, targets, goal, seed, validation)


def _checked(goal: Goal | None, data: Dataset, threat: Threat) -> Goal:
    if goal is None:
        return OverallError()
    if not isinstance(goal, Goal):
        raise InputError(f"goal must be one of those in timberguard.attacks, such as ClassF1, not {goal!r}.")
    if isinstance(goal, Slice):
        goal = goal if goal.label is not None else Slice(goal.rule, threat.source)
        if not goal.counted_rows(data.X).any():
            raise InputError(f"No training row meets the rule {goal.rule!r}.")
    if isinstance(goal, ChosenRows) or goal.label is None:
        return goal
    data.labels.code_of(goal.label)  # refuses an unknown class
    return goal if goal.metric.per_class else goal.for_class(None)
