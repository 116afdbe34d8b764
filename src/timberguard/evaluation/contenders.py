"""What can be trained on poisoned rows: the user's model, a defense, or the model after a review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from timberguard.data import Dataset
from timberguard.defenses import CertifiedForest, HashBagging, KNNSanitizer, LabelRepair, RiskEnsemble
from timberguard.defenses.base import Defense
from timberguard.diagnostics.scan import review_seconds, simulate_review
from timberguard.errors import InputError, unknown
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.measure import Measure
from timberguard.evaluation.tuning import PAPER_GRIDS, best_setting
from timberguard.models.cost import Size, fit_seconds
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model, unfitted
from timberguard.models.stand_in import closest_forest

NO_DEFENSE, ORACLE = "No defense", "Oracle"
RECHECKED = 100
DEFENSE_NAMES = {
    "plain-forest": "Plain forest",
    "label-repair": "LabelRepair",
    "label-repair-any": "LabelRepair, any direction",
    "knn-sanitizer": "KNNSanitizer",
    "hash-bagging": "HashBagging",
    "risk-ensemble": "RiskEnsemble",
    "certified-forest": "CertifiedForest",
    "re-check": f"Re-check {RECHECKED} labels",
}
_REHEARSED_TREES = 30

DefenseChoice = str | Sequence[Any] | Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Contender:
    """An estimator, fitted on the rows as the attack left them."""

    estimator: Any
    can_ship = True

    def fit(
        self, poisoned: Dataset, truth: NDArray[np.intp], seed: int | None, experiment: Experiment
    ) -> FittedModel:
        """`truth` holds each row's class before the attack, which only a simulated person may look at."""
        # Their certificates assume an attacker who knows the seed, and so does the attack aimed at them.
        is_known = isinstance(self.estimator, CertifiedForest | HashBagging)
        seed = None if is_known and self.estimator.random_state is not None else seed
        return fit_model(self.estimator, poisoned, seed=seed, validation=experiment.validation)

    def cost(self, size: Size) -> float:
        return fit_seconds(self.estimator, size)

    def quicker(self, data: Dataset) -> Self:
        """For rehearsals: with our own small forest in place of scikit-learn's, where that is a likeness."""
        is_plain = data.weights is None and not data.fit_params and not sparse.issparse(data.features)
        return replace(self, estimator=_quicker(self.estimator)) if is_plain else self


class Oracle(Contender):
    """The model without exactly the poisoned rows."""

    can_ship = False

    def fit(self, poisoned: Dataset, truth: NDArray[np.intp], *rest: Any) -> FittedModel:
        return super().fit(poisoned.take(poisoned.codes == truth), truth, *rest)


@dataclass(frozen=True, eq=False)
class Recheck(Contender):
    """The model after a review, with the given labels as the reviewer."""

    answers: int = RECHECKED
    can_ship = False

    def fit(
        self, poisoned: Dataset, truth: NDArray[np.intp], seed: int | None, experiment: Experiment
    ) -> FittedModel:
        review = simulate_review(poisoned, truth, self.answers, seed=experiment.seed)
        return super().fit(review.result.repaired(), truth, seed, experiment)

    def cost(self, size: Size) -> float:
        return super().cost(size) + review_seconds(size, self.answers)


@dataclass(frozen=True, eq=False)
class Tuned(Contender):
    """A defense whose grid is searched anew after each attack."""

    measure: Measure

    def fit(
        self, poisoned: Dataset, truth: NDArray[np.intp], seed: int | None, experiment: Experiment
    ) -> FittedModel:
        setting, _ = best_setting(self.estimator, poisoned, experiment.validation, self.measure)
        return Contender(clone(self.estimator).set_params(**setting)).fit(poisoned, truth, seed, experiment)


def line_up(
    experiment: Experiment, defenses: DefenseChoice, tune: Measure | None = None
) -> dict[str, Contender]:
    """The contenders by name, between no defense and the oracle."""
    choices: Any = (
        DEFENSE_NAMES if defenses is None else [defenses] if isinstance(defenses, str) else defenses
    )
    is_named = isinstance(defenses, Mapping)
    contenders = {NO_DEFENSE: Contender(experiment.model)}
    for choice in dict.fromkeys(choices):
        if isinstance(choice, str) and not is_named:
            contenders |= _built(choice, experiment)
            continue
        name, defense = (choice, choices[choice]) if is_named else (type(choice).__name__, choice)
        if not hasattr(defense, "get_params") or isinstance(defense, type):
            raise InputError(f"A defense is a name or an estimator, not {defense!r}.")
        contenders[f"{name} {len(contenders)}" if name in (*contenders, ORACLE) else name] = Contender(
            unfitted(defense)
        )
    if tune is not None:
        tunable = {name: each for name, each in contenders.items() if type(each.estimator) in PAPER_GRIDS}
        contenders |= {name: Tuned(each.estimator, tune) for name, each in tunable.items()}
    return contenders | {ORACLE: Oracle(experiment.model)}


def wraps_a_model(estimator: Any) -> bool:
    return isinstance(estimator, Defense) and hasattr(estimator, "estimator")


def _built(name: str, experiment: Experiment) -> dict[str, Contender]:
    model, threat, seed = experiment.model, experiment.threat, experiment.seed
    spelled = name.strip().lower().replace("-", "").replace("_", "")
    stem, _, count = spelled.partition(":")
    if stem == "recheck" and (not count or (count.isdecimal() and int(count))):
        answers = int(count or RECHECKED)
        return {f"Re-check {answers} labels": Recheck(model, answers)}
    key = ({key.replace("-", ""): key for key in DEFENSE_NAMES} | {"knn": "knn-sanitizer"}).get(spelled)
    if key is None:
        raise unknown("defense", name, [*DEFENSE_NAMES, "re-check:N"])
    if threat.source is None and threat.target is None:
        key = key.removesuffix("-any")
    estimators = {
        "plain-forest": RandomForestClassifier(random_state=seed),
        "label-repair": LabelRepair(model, source=threat.source, target=threat.target, random_state=seed),
        "label-repair-any": LabelRepair(model, random_state=seed),
        "knn-sanitizer": KNNSanitizer(model),
        "hash-bagging": HashBagging(model, random_state=seed),
        "risk-ensemble": RiskEnsemble(model, random_state=seed),
        "certified-forest": CertifiedForest(random_state=seed),
    }
    return {DEFENSE_NAMES[key]: Contender(estimators[key])}


def _quicker(estimator: Any) -> Any:
    if wraps_a_model(estimator):
        return clone(estimator).set_params(estimator=_quicker(estimator.estimator))
    if type(estimator) not in (RandomForestClassifier, ExtraTreesClassifier):
        return estimator
    trees = min(estimator.n_estimators, _REHEARSED_TREES)
    if type(estimator) is RandomForestClassifier and estimator.class_weight is None:
        return closest_forest(estimator).set_params(n_estimators=trees)
    return clone(estimator).set_params(n_estimators=trees)
