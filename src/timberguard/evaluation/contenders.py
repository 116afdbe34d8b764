"""Who takes part in a comparison of defenses, and what each costs to fit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

from timberguard.defenses import CertifiedForest, HashBagging, KNNSanitizer, LabelRepair, RiskEnsemble
from timberguard.defenses.base import Defense
from timberguard.errors import InputError, unknown
from timberguard.evaluation.planning import Size, refit_seconds
from timberguard.threat import Threat

NO_DEFENSE, PLAIN_FOREST, ORACLE = "No defense", "Plain forest", "Oracle"
DEFENSE_NAMES = {
    "label-repair": "LabelRepair",
    "label-repair-any": "LabelRepair, any direction",
    "knn-sanitizer": "KNNSanitizer",
    "hash-bagging": "HashBagging",
    "risk-ensemble": "RiskEnsemble",
    "certified-forest": "CertifiedForest",
}

DefenseChoice = str | Sequence[Any] | Mapping[str, Any] | None


def line_up(model: Any, threat: Threat, defenses: DefenseChoice, seed: int) -> dict[str, Any]:
    """The unfitted contenders by name: the model, a plain forest, the defenses, and the oracle's model."""
    if isinstance(defenses, Mapping):
        named = list(defenses.items())
    else:
        choices = DEFENSE_NAMES if defenses is None else [defenses] if isinstance(defenses, str) else defenses
        keys = dict.fromkeys(_key(each, threat) if isinstance(each, str) else each for each in choices)
        named = [
            (DEFENSE_NAMES[each], _built(each, model, threat, seed))
            if isinstance(each, str)
            else (type(each).__name__, each)
            for each in keys
        ]
    contenders = {NO_DEFENSE: model, PLAIN_FOREST: RandomForestClassifier(random_state=seed)}
    for number, (name, defense) in enumerate(named, start=1):
        if not hasattr(defense, "get_params") or isinstance(defense, type):
            raise InputError(f"A defense is a name or an estimator, not {defense!r}.")
        contenders[f"{name} {number}" if name in (*contenders, ORACLE) else name] = defense
    return {name: clone(each) for name, each in (contenders | {ORACLE: model}).items()}


def wraps_a_model(contender: Any) -> bool:
    return isinstance(contender, Defense) and hasattr(contender, "estimator")


def python_code(contender: Any, model: Any) -> str:
    """The lines that build a contender, in which `model` stands for the user's own."""
    kind = type(contender)
    if wraps_a_model(contender) and repr(contender.estimator) == repr(model):
        contender = clone(contender).set_params(estimator=...)
    package = kind.__module__.partition("._")[0]
    if package.startswith("timberguard.defenses"):
        package = "timberguard.defenses"
    with config_context(print_changed_only=True):
        call = repr(contender).replace("estimator=Ellipsis", "model")
    return f"from {package} import {kind.__name__}\n\ndefended = {call}"


def fit_seconds(contender: Any, size: Size) -> float:
    """Rough CPU seconds for one fit, from the size of the task and never from the clock."""
    if isinstance(contender, CertifiedForest):
        return 0.02 + 4e-7 * size.rows * size.features
    if not isinstance(contender, HashBagging | KNNSanitizer | LabelRepair | RiskEnsemble):
        return refit_seconds(contender, size)
    members = getattr(contender, "n_estimators", 1) or 15
    part = size._replace(rows=max(2, size.rows // members))
    return screening_seconds(contender, size) + members * refit_seconds(contender._base_model(), part)


def screening_seconds(contender: Any, size: Size) -> float:
    """The part of `fit_seconds` in which a defense looks at the labels."""
    neighbours = size.rows * min(size.rows, 10_000) * (3e-9 + 6e-11 * size.features)
    if isinstance(contender, LabelRepair):
        return 0.1 + neighbours + 1e-5 * size.rows * math.sqrt(size.features)
    if isinstance(contender, RiskEnsemble):
        return 0.02 + neighbours + 2e-7 * size.rows * size.features * size.classes
    return 0.01 + neighbours if isinstance(contender, KNNSanitizer) else 0.0


def _key(name: str, threat: Threat) -> str:
    known = {key.replace("-", ""): key for key in DEFENSE_NAMES} | {"knn": "knn-sanitizer"}
    key = known.get(name.strip().lower().replace("-", "").replace("_", ""))
    if key is None:
        raise unknown("defense", name, DEFENSE_NAMES)
    has_direction = threat.source is not None or threat.target is not None
    return key if has_direction else key.removesuffix("-any")


def _built(key: str, model: Any, threat: Threat, seed: int) -> Any:
    return {
        "label-repair": LabelRepair(model, source=threat.source, target=threat.target, random_state=seed),
        "label-repair-any": LabelRepair(model, random_state=seed),
        "knn-sanitizer": KNNSanitizer(model),
        "hash-bagging": HashBagging(model, random_state=seed),
        "risk-ensemble": RiskEnsemble(model, random_state=seed),
        "certified-forest": CertifiedForest(random_state=seed),
    }[key]
