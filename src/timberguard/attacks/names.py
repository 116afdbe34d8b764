"""The attacks by the names that the command line knows."""

from typing import Any

from timberguard import attacks
from timberguard.attacks.base import Attack
from timberguard.errors import unknown

_BY_NAME: dict[str, tuple[str, dict[str, Any]]] = {
    "leaf-kernel": ("LeafKernel", {}),
    "timber": ("Timber", {}),
    "tes": ("Timber", {"early_stopping": True}),
    "greedy": ("Greedy", {}),
    "ges": ("Greedy", {"early_stopping": True}),
    "random": ("Random", {}),
    "entropy": ("Entropy", {}),
    "k-medoids": ("KMedoids", {}),
    "boundary": ("Boundary", {}),
    "clustering": ("Clustering", {}),
    "region": ("Region", {}),
    "extremes": ("Extremes", {}),
    "whole-classes": ("WholeClasses", {}),
    "backdoor": ("Backdoor", {}),
}
ATTACK_NAMES = tuple(_BY_NAME)


def attack_named(name: str) -> Attack:
    """The attack of this name, in any case and with or without hyphens."""
    known = {known.replace("-", ""): recipe for known, recipe in _BY_NAME.items()}
    recipe = known.get(name.lower().replace("-", "").replace("_", ""))
    if recipe is None:
        raise unknown("attack", name, ["strongest", *_BY_NAME])
    return getattr(attacks, recipe[0])(**recipe[1])
