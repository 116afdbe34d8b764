"""The arguments of `Attack.run`, checked once and resolved to positions and class codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from timberguard.attacks.goals import ChosenRows, Goal, OverallError
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, LabelCoding, as_table
from timberguard.errors import InputError, check_lengths
from timberguard.models.fitting import fit_model, own_seed
from timberguard.threat import RunRecord, Threat, budget_in_rows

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
class Flips(RunRecord):
    """What an attack hands back: positions and target codes in the order chosen, and its records."""

    rows: np.ndarray
    targets: np.ndarray


NO_FLIPS = Flips(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp))


@dataclass(frozen=True, eq=False)
class Problem:
    """One attack's task. `X` and the rows of an `Evaluation` are raw, as the user's model takes them."""

    model: Any
    X: Any
    coding: LabelCoding
    encoder: FeatureEncoder  # fitted on X; ordinal, and missing values stay
    features: np.ndarray  # X through the encoder
    budget: int
    eligible: np.ndarray  # the rows that may be flipped, in rising order
    targets: np.ndarray  # the classes that they may be given, in rising order
    goal: Goal
    seed: int
    sample_weight: np.ndarray | None = None
    validation: tuple[Any, np.ndarray] | None = None  # raw rows, class codes
    chosen: Evaluation | None = None  # with ChosenRows: its rows, and cost 1 for each answer wanted
    progress: Progress = no_progress

    @property
    def codes(self) -> np.ndarray:
        return self.coding.codes

    @property
    def n_classes(self) -> int:
        return len(self.coding.classes)

    @cached_property
    def scaled(self) -> np.ndarray:
        """The features as points in the unit cube, for methods that measure distances."""
        return self.scaler.transform(self.X)

    @cached_property
    def scaler(self) -> FeatureEncoder:
        return FeatureEncoder(categories="onehot", scale="minmax", impute=True).fit(self.X)

    @cached_property
    def model_seed(self) -> int | None:
        """The seed that makes every refit the same; None if the model's own does that."""
        return None if own_seed(self.model) is not None else self.seed

    def allowed(self, rows: np.ndarray) -> np.ndarray:
        """For each of these rows and each class in `targets`, whether that flip changes the label."""
        return self.codes[rows, None] != self.targets

    def refit_and_predict(self, codes: np.ndarray, X: Any, seed: int | None) -> np.ndarray:
        """The classes that the user's model, refitted on these training codes, gives to the rows X."""
        labels = self.coding.like_y(codes)
        fitted = fit_model(
            self.model, Dataset.of(self.X, labels, sample_weight=self.sample_weight), seed=seed
        )
        return self.coding.encode(fitted.predict(X))

    def evaluation_on(self, X: Any, codes: np.ndarray) -> Evaluation:
        """These rows with the goal's costs, unless the goal brings its own rows."""
        if isinstance(self.goal, ChosenRows):
            assert self.chosen is not None
            return self.chosen
        return Evaluation(X, codes, self.goal.costs(self.coding)[codes])


def pose(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    *,
    seed: int,
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    goal: Goal | None = None,
    budget: int | None = None,
) -> Problem:
    """Check the data, the threat and the goal against each other. `budget` replaces the threat's."""
    if not isinstance(threat, Threat):
        raise InputError(f"threat must be a Threat, such as Threat(budget=0.1), not {type(threat).__name__}.")
    coding, encoder = LabelCoding(y), FeatureEncoder()
    features = encoder.fit_transform(X)
    check_lengths(len(features), len(coding.codes))
    if len(coding.classes) < 2:
        raise InputError(f"All labels are {coding.classes.tolist()[0]!r}: one class is too few to attack.")
    eligible, targets = _freedom(threat, coding)
    budget = budget_in_rows(threat.budget if budget is None else budget, len(features))
    if budget > len(eligible):
        raise InputError(f"The budget of {budget} flips is above the {len(eligible)} eligible rows.")
    problem = Problem(
        model, X, coding, encoder, features, budget, eligible, targets, _checked_goal(goal, coding), seed
    )
    return replace(
        problem,
        sample_weight=None if sample_weight is None else _checked_weights(sample_weight, len(features)),
        validation=None if validation is None else checked_rows("validation", validation, problem),
    )


def aligned_rows(X: Any, problem: Problem) -> Any:
    """Other rows, checked against the training columns and, in a frame, put in their order."""
    problem.encoder.transform(X)
    return problem.encoder.align(X) if as_table(X) is X else X


def checked_rows(name: str, pair: tuple[Any, Any], problem: Problem) -> tuple[Any, np.ndarray]:
    """Other labelled rows, as `aligned_rows` and class codes."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise InputError(f"{name} must be a pair: (X, y).")
    X, codes = aligned_rows(pair[0], problem), problem.coding.encode(pair[1])
    check_lengths(np.shape(X)[0], len(codes), f"The {name} X")
    return X, codes


def _freedom(threat: Threat, coding: LabelCoding) -> tuple[np.ndarray, np.ndarray]:
    """The rows that may be flipped, and the classes that they may be given."""
    is_eligible = threat.reach(len(coding.codes))
    targets = np.arange(len(coding.classes))
    if threat.source is not None:
        source = coding.code_of(threat.source)
        is_eligible &= coding.codes == source
        targets = np.delete(targets, source)
    if threat.target is not None:
        targets = np.array([coding.code_of(threat.target)])
        is_eligible &= coding.codes != targets[0]
    return np.flatnonzero(is_eligible), targets


def _checked_goal(goal: Goal | None, coding: LabelCoding) -> Goal:
    if goal is None:
        return OverallError()
    if not isinstance(goal, Goal):
        raise InputError(f"goal must be an OverallError, ClassRecall, ClassF1 or ChosenRows, not {goal!r}.")
    if not isinstance(goal, ChosenRows):
        goal.costs(coding)  # refuses an unknown class
    return goal


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,) or not (np.isfinite(weights).all() and weights.min() >= 0 < weights.max()):
        raise InputError(f"sample_weight must hold {n_rows} finite weights, none negative and not all 0.")
    return weights
