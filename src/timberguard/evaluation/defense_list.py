"""The defenses that are compared: the user's model, a defense, or the model after a review."""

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
from timberguard.errors import InputError, unknown
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.tuning import PAPER_GRIDS, best_setting
from timberguard.models.cost import Size, fit_seconds
from timberguard.models.fitting import unfitted
from timberguard.reviewing.simulation import review_seconds, simulate_review
from timberguard.scoring.measure import Measure
from timberguard.trees.stand_in import closest_forest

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
_VALIDATION_TREES = 30

Codes = NDArray[np.intp]
DefenseChoice = str | Sequence[Any] | Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class ComparedDefense:
    """One line of a comparison: an estimator, and what is done before it is fitted."""

    estimator: Any

    can_ship = True

    def prepare(self, poisoned: Dataset, truth: Codes, experiment: Experiment) -> tuple[Any, Dataset]:
        """What to fit, and on which rows. Only a simulated person may look at the `truth`."""
        return self.estimator, poisoned

    def cost(self, size: Size) -> float:
        return fit_seconds(self.estimator, size)

    def quicker(self, data: Dataset) -> Self:
        """For validation fits: with our own small forest in place of scikit-learn's, if they are alike."""
        is_plain = data.weights is None and not data.fit_params and not sparse.issparse(data.features)
        return replace(self, estimator=_quicker(self.estimator)) if is_plain else self


class OracleDefense(ComparedDefense):
    """The model without exactly the poisoned rows."""

    can_ship = False

    def prepare(self, poisoned: Dataset, truth: Codes, experiment: Experiment) -> tuple[Any, Dataset]:
        return self.estimator, poisoned.take(poisoned.codes == truth)


@dataclass(frozen=True, eq=False)
class Recheck(ComparedDefense):
    """The model after a review, with the given labels as the reviewer."""

    answers: int = RECHECKED

    can_ship = False

    def prepare(self, poisoned: Dataset, truth: Codes, experiment: Experiment) -> tuple[Any, Dataset]:
        review = simulate_review(poisoned, truth, self.answers, seed=experiment.seed)
        return self.estimator, review.result.repaired()

    def cost(self, size: Size) -> float:
        return super().cost(size) + review_seconds(size, self.answers)


@dataclass(frozen=True, eq=False)
class Tuned(ComparedDefense):
    """A defense whose grid is searched anew after each attack."""

    measure: Measure

    def prepare(self, poisoned: Dataset, truth: Codes, experiment: Experiment) -> tuple[Any, Dataset]:
        setting, _ = best_setting(self.estimator, poisoned, experiment.given_validation, self.measure)
        return clone(self.estimator).set_params(**setting), poisoned


def defense_list(
    experiment: Experiment, choice: DefenseChoice, tune: Measure | None = None
) -> dict[str, ComparedDefense]:
    """The chosen defenses by name, between no defense and the oracle."""
    if isinstance(choice, Mapping):
        wanted = list(choice.items())
    else:
        listed = DEFENSE_NAMES if choice is None else [choice] if isinstance(choice, str) else choice
        wanted = [(type(each).__name__, each) for each in dict.fromkeys(listed)]

    defenses = {NO_DEFENSE: ComparedDefense(experiment.model)}
    for name, each in wanted:
        if isinstance(each, str) and not isinstance(choice, Mapping):
            defenses |= _built(each, experiment)
        elif hasattr(each, "get_params") and not isinstance(each, type):
            is_taken = name in (*defenses, ORACLE)
            defenses[f"{name} {len(defenses)}" if is_taken else name] = ComparedDefense(unfitted(each))
        else:
            raise InputError(f"A defense is a name or an estimator, not {each!r}.")
    for name, defense in defenses.items():
        if tune is not None and type(defense.estimator) in PAPER_GRIDS:
            defenses[name] = Tuned(defense.estimator, tune)
    return defenses | {ORACLE: OracleDefense(experiment.model)}


def wraps_a_model(estimator: Any) -> bool:
    return isinstance(estimator, Defense) and hasattr(estimator, "estimator")


def _built(name: str, experiment: Experiment) -> dict[str, ComparedDefense]:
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
    return {DEFENSE_NAMES[key]: ComparedDefense(estimators[key])}


def _quicker(estimator: Any) -> Any:
    if wraps_a_model(estimator):
        return clone(estimator).set_params(estimator=_quicker(estimator.estimator))
    if type(estimator) not in (RandomForestClassifier, ExtraTreesClassifier):
        return estimator
    trees = min(estimator.n_estimators, _VALIDATION_TREES)
    if type(estimator) is RandomForestClassifier and estimator.class_weight is None:
        return closest_forest(estimator).set_params(n_estimators=trees)
    return clone(estimator).set_params(n_estimators=trees)
