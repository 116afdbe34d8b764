"""The attacks that an experiment draws on."""

from collections.abc import Sequence
from typing import Any

from scipy import sparse
from sklearn.base import clone

from timberguard.attacks import (
    Boundary,
    Clustering,
    Entropy,
    Extremes,
    KMedoids,
    Region,
    Timber,
    WholeClasses,
)
from timberguard.attacks.base import Attack
from timberguard.attacks.goals import Goal
from timberguard.attacks.names import attack_named
from timberguard.errors import InputError
from timberguard.evaluation.cells import Series
from timberguard.evaluation.experiment import Experiment
from timberguard.models.seeds import resolve_seed

AttackChoice = str | Attack | Sequence[str | Attack]

BASELINES = ("boundary", "clustering", "k-medoids", "entropy")
_POCKETS = 10


def seeded_attacks(choice: AttackChoice, experiment: Experiment) -> dict[str, Attack]:
    """Checked copies under distinct names. One without a seed gets the experiment's."""
    attacks: dict[str, Attack] = {}
    for each in [choice] if isinstance(choice, str | Attack) else choice:
        if not isinstance(each, str | Attack):
            raise InputError(f"An attack is a name or an object such as LeafKernel(), not {each!r}.")
        attack = attack_named(each).set_params(random_state=None) if isinstance(each, str) else clone(each)
        attack.check_parameters()
        attack.check_threat(experiment.threat)
        attack.random_state = resolve_seed(
            experiment.seed if attack.random_state is None else attack.random_state
        )
        attacks[f"{attack.name} {len(attacks) + 1}" if attack.name in attacks else attack.name] = attack
    return attacks


def is_usable(attack: Attack, experiment: Experiment) -> bool:
    """Whether to run an attack unasked: it must serve the threat, and keep a sparse table sparse."""
    needs_dense = isinstance(attack, Boundary | Clustering | Entropy | KMedoids | Timber)
    is_sparse = sparse.issparse(experiment.data.features)
    return (attack.can_add or not experiment.threat.adds) and not (needs_dense and is_sparse)


def shapes(
    experiment: Experiment, source: Any, target: Any, budgets: tuple[int, ...], goal: Goal, tries: int
) -> list[Series]:
    """Cheap attacks that leave different marks. Regions and rules are drawn at random, `tries` of each."""
    drawn = [experiment.seed + number for number in range(tries)]
    attacks: list[tuple[str, Attack]] = [
        *(("Region", Region(random_state=seed)) for seed in drawn),
        *(("Extremes", Extremes(random_state=seed)) for seed in drawn),
    ]
    if tries > 1:
        attacks.append(("Pockets", Region(pockets=_POCKETS, random_state=experiment.seed)))
        attacks.append(("Boundary", Boundary(random_state=experiment.seed)))
    if source is None and experiment.size.classes > 2:
        attacks.append(("WholeClasses", WholeClasses(random_state=experiment.seed)))
    return [
        Series(name, attack, source, target, budgets, goal, variant=f"seed {attack.random_state}")
        for name, attack in attacks
        if is_usable(attack, experiment)
    ]
