"""Which attacks to run: their names, and what each costs.

Costs are rough CPU seconds on one server core, worked out from the size of the task and never from the
clock, so that the same call runs the same attacks on any machine.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import entropy

from timberguard.attacks.base import Attack
from timberguard.attacks.names import ATTACK_NAMES as ATTACK_NAMES
from timberguard.attacks.names import attack_named as attack_named
from timberguard.models.fitting import final_step

ALWAYS = ("leaf-kernel", "random")
IF_AFFORDABLE = ("timber", "boundary", "clustering", "k-medoids", "entropy")
DEFAULT_EFFORT = 120.0
_ROWS_FOR_BITS = 2_000


class Size(NamedTuple):
    """What a cost depends on, beside the model."""

    rows: int
    features: int
    classes: int = 2
    bits: float = 6.0  # a feature's mean entropy: trees sort few distinct values much faster than many

    @classmethod
    def of(cls, features: np.ndarray, n_classes: int) -> "Size":
        """The size of an encoded table."""
        sample = features[:: math.ceil(len(features) / _ROWS_FOR_BITS)]
        bits = [entropy(np.unique(column, return_counts=True)[1], base=2) for column in sample.T]
        return cls(len(features), len(bits), n_classes, round(float(np.mean(bits)), 2))


def refit_seconds(model: Any, size: Size) -> float:
    """The cost of one fit of the model."""
    last = final_step(model)
    settings = last.get_params()
    library = type(last).__module__.partition(".")[0]
    is_boosted = library in ("xgboost", "lightgbm") or "learning_rate" in settings
    trees = settings.get("n_estimators") or (settings.get("max_iter") or 100 if is_boosted else 1)
    if is_boosted and "min_samples_split" not in settings:  # it searches histograms, not sorted values
        trees *= 1 if size.classes == 2 else size.classes
        return trees * (5e-4 + size.features * (2e-5 + 4e-9 * size.rows))
    if is_boosted and size.classes > 2:
        trees *= size.classes
    looked_at = _features_per_split(settings.get("max_features"), size.features)
    depth = min(settings.get("max_depth") or math.inf, 1.5 * math.log2(size.rows))
    per_tree, per_value = 8e-4, 3.5e-9 + 1.2e-9 * size.bits
    if not settings.get("bootstrap"):
        per_value *= 1.5
    if library == "timberguard":
        per_tree, per_value = 1e-4, per_value / 4
    return 2e-3 + trees * (per_tree + per_value * size.rows * looked_at * depth)


def attack_seconds(attack: Attack, model: Any, size: Size, *, budget: int, candidates: int) -> float:
    """The cost of one run. `candidates` is the number of eligible rows times their possible targets."""
    return attack.cost(size.rows, size.features, size.classes, budget, refit_seconds(model, size))


def plan(costs: dict[str, float], effort: float) -> list[str]:
    """The names in `ALWAYS`, and then, in the order of `costs`, each that still fits into the effort."""
    planned = list(ALWAYS)
    for name, cost in costs.items():
        if name not in planned and cost + sum(costs[other] for other in planned) <= effort:
            planned.append(name)
    return planned


def _features_per_split(max_features: Any, n_features: int) -> float:
    if isinstance(max_features, str):
        return math.sqrt(n_features)
    if isinstance(max_features, float):
        return max_features * n_features
    return max_features or n_features
