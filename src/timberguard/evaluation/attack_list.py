"""The one list of attacks, from which damage curves, comparisons and audits all draw."""

from collections.abc import Iterable, Sequence

from scipy import sparse
from sklearn.base import clone

from timberguard.attacks import Boundary, Extremes, LeafKernel, Region, WholeClasses
from timberguard.attacks.base import Attack
from timberguard.attacks.names import attack_named
from timberguard.errors import InputError
from timberguard.evaluation.cells import Aim, AttackSeries
from timberguard.evaluation.experiment import Experiment
from timberguard.models.seeds import resolve_seed

AttackChoice = str | Attack | Sequence[str | Attack]

ALWAYS = ("leaf-kernel", "random")
SHAPES = ("region", "extremes", "whole-classes")
BASELINES = ("clustering", "k-medoids", "entropy")
ALL_ATTACKS = (*ALWAYS, *SHAPES, "timber", "boundary", *BASELINES)
"""In the order in which they are worth their cost."""

_NEED_DENSE_ROWS = {"timber", "boundary", *BASELINES}
_POCKETS = 10


def usable(names: Iterable[str], experiment: Experiment, source: object = None) -> list[str]:
    """Those that may run unasked. They serve the threat, and keep a sparse table sparse."""
    ruled_out = set(_NEED_DENSE_ROWS) if sparse.issparse(experiment.data.features) else set()
    if source is not None or experiment.size.classes == 2:
        ruled_out.add("whole-classes")
    adds = experiment.threat.adds
    return [name for name in names if name not in ruled_out and (attack_named(name).can_add or not adds)]


def seeded_attacks(choice: AttackChoice, experiment: Experiment) -> dict[str, Attack]:
    """Checked copies under distinct names. One without a seed gets the experiment's."""
    attacks: dict[str, Attack] = {}
    for each in [choice] if isinstance(choice, str | Attack) else choice:
        if not isinstance(each, str | Attack):
            raise InputError(f"An attack is a name or an object such as LeafKernel(), not {each!r}.")
        attack = attack_named(each).set_params(random_state=None) if isinstance(each, str) else clone(each)
        attack.check_parameters()
        attack.check_threat(experiment.threat)
        seed = experiment.seed if attack.random_state is None else attack.random_state
        attack.random_state = resolve_seed(seed)
        name = f"{attack.name} {len(attacks) + 1}" if attack.name in attacks else attack.name
        attacks[name] = attack
    return attacks


def quick_leaf_kernel(experiment: Experiment) -> Attack:
    """Without refits of its own, for a search that compares its poisonings by refitting anyway."""
    return LeafKernel(random_state=experiment.seed, refits=0)


def shapes(experiment: Experiment, aim: Aim, budgets: tuple[int, ...], tries: int) -> list[AttackSeries]:
    """Cheap attacks that leave different marks. Regions and rules are drawn at random, `tries` of each."""
    seed, allowed = experiment.seed, usable([*SHAPES, "boundary"], experiment, aim.source)
    attacks: list[tuple[str, Attack]] = []
    if "region" in allowed:
        attacks += [("Region", Region(random_state=seed + number)) for number in range(tries)]
    if "extremes" in allowed:
        attacks += [("Extremes", Extremes(random_state=seed + number)) for number in range(tries)]
    if "region" in allowed and tries > 1:
        attacks.append(("Pockets", Region(pockets=_POCKETS, random_state=seed)))
    if "boundary" in allowed and tries > 1:
        attacks.append(("Boundary", Boundary(random_state=seed)))
    if "whole-classes" in allowed:
        attacks.append(("WholeClasses", WholeClasses(random_state=seed)))
    return [AttackSeries(name, each, aim, budgets, f"seed {each.random_state}") for name, each in attacks]
