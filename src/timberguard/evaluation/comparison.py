"""Which defense to ship: each one under each attack, beside no defense, a plain forest and the oracle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from timberguard.attacks import LeafKernel, OverallError
from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem, pose
from timberguard.data import Dataset
from timberguard.errors import InputError, check_count, unknown
from timberguard.evaluation import contenders as entrants
from timberguard.evaluation.comparison_result import DefenseComparison
from timberguard.evaluation.contenders import NO_DEFENSE, DefenseChoice
from timberguard.evaluation.contest import Contest
from timberguard.evaluation.planning import Size, attack_named, attack_seconds
from timberguard.evaluation.scenarios import (
    MOST_PROBES,
    Arena,
    FlipLists,
)
from timberguard.evaluation.scene import Scene
from timberguard.evaluation.scores import METRICS, victim_seeds
from timberguard.evaluation.splits import holdout
from timberguard.evaluation.tuning import PAPER_GRIDS
from timberguard.models.fitting import check_model, resolve_seed
from timberguard.runner import Runner
from timberguard.threat import Poisoning, Threat, budget_in_rows

_LEAST_GAIN = 0.01


def compare_defenses(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    test: tuple[Any, Any] | None = None,
    *,
    validation: tuple[Any, Any] | None = None,
    defenses: DefenseChoice = None,
    attacks: str | Attack | Sequence[str | Attack] = ("random",),
    poisonings: Mapping[str, Poisoning] | None = None,
    metric: str = "f1",
    refits: int = 3,
    tune: bool = False,
    sample_weight: Any = None,
    random_state: Any = 0,
    runner: Runner | None = None,
) -> DefenseComparison:
    """Attack the training labels, fit every defense on the result, and recommend by the worst case.

    Parameters
    ----------
    model, X, y, threat, sample_weight
        As in `Attack.run`. The labels are taken to be clean.
    test, validation : (X, y), optional
        The rows that are reported on, and those that choose. By default each is a fifth of the rows left.
    defenses : list of names and estimators, or a dict of estimators, optional
        By default, all of `contenders.DEFENSE_NAMES` around the model.
    attacks : names and attacks
        To run beside LeafKernel, which always runs: plain, the opposite way, and aimed at each defense.
    poisonings : dict of Poisoning, optional
        Flips of X that are already known, by name. An attack of that name does not run again.
    metric : "f1", "accuracy", "precision" or "recall"
        Of the source class, or else of the second of two classes, or else the mean over the classes.
    refits : int
        The number of seeds, all unknown to the attacks, under which each contender is fitted.
    tune : bool
        Tune KNNSanitizer and HashBagging on the validation rows, for each attack. This is slow.
    """
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    check_count("refits", refits)
    seed = resolve_seed(random_state)
    problem = pose(model, Dataset.of(X, y, sample_weight=sample_weight), threat, seed=seed)
    check_model(model, Dataset.of(X, y, sample_weight=sample_weight))
    contenders = entrants.line_up(model, threat, defenses, seed)
    arena, train_rows = _arena(problem, replace(threat, budget=problem.budget), test, validation, metric)
    budget = budget_in_rows(threat.budget, len(train_rows))
    if budget == 0:
        raise InputError(f"The budget allows no flip among {len(train_rows):,} training rows.")
    known = {name: _flips_among(each, problem, train_rows) for name, each in (poisonings or {}).items()}

    contest, seeds = Contest(arena, contenders, budget, seed), victim_seeds(seed, refits)
    tuned = [name for name, each in contenders.items() if tune and type(each) in PAPER_GRIDS]
    named_attacks = _named(attacks, seed)
    with runner or Runner() as running:
        scores = contest.score(contest.attack(named_attacks, known, running), seeds, tuned, running)
    # A gain below the standard error of a share of the validation rows may well be luck.
    least_gain = max(_LEAST_GAIN, 0.5 / len(arena.validation[1]) ** 0.5)
    return DefenseComparison(
        scores, contenders, metric, arena.positive, least_gain, tuned, seed, seeds, contest.failures
    )


def comparison_seconds(
    model: Any,
    size: Size,
    threat: Threat,
    defenses: DefenseChoice = None,
    *,
    refits: int = 3,
    n_attacks: int = 2,
) -> dict[str, float]:
    """Rough CPU seconds that each contender adds to a comparison, with `n_attacks` counting LeafKernel.

    No defense also bears the cost of the plain and the opposite LeafKernel. Tuning is not counted.
    """
    one_attack = attack_seconds(LeafKernel(), model, size, budget=1, candidates=1)
    costs = {}
    for name, contender in entrants.line_up(model, threat, defenses, 0).items():
        is_aimed_at = entrants.wraps_a_model(contender)
        aiming = one_attack + MOST_PROBES * entrants.screening_seconds(contender, size) if is_aimed_at else 0
        costs[name] = aiming + refits * (n_attacks + 2 + is_aimed_at) * entrants.fit_seconds(contender, size)
    costs[NO_DEFENSE] += 2 * one_attack
    return costs


def _arena(
    problem: Problem, threat: Threat, test: Any, validation: Any, metric: str
) -> tuple[Arena, np.ndarray]:
    """Hold out the test and validation rows that are not given. Also gives the rows left to train on."""
    y = problem.coding.decode(problem.codes)
    scene = Scene(
        clone(problem.model), problem.X, y, test, threat, OverallError(), None, problem.data.weights
    )
    train_rows, judges = np.arange(len(y)), []
    for name, given in {"test": test, "validation": validation}.items():
        if given is None:
            kept, held = holdout(scene.y, seed=problem.seed, X=scene.X if name == "validation" else None)
            scene, train_rows = scene.split(kept, held), train_rows[kept]
            judges.append(scene.test)
        else:
            judge = problem.data.alike(name, given)
            judges.append((judge.X, problem.coding.decode(judge.codes)))
    classes = problem.coding.classes.tolist()
    positive = threat.source if threat.source is not None or len(classes) > 2 else classes[1]
    return Arena(replace(scene, test=judges[0]), judges[1], metric, positive), train_rows


def _named(attacks: str | Attack | Sequence[str | Attack], seed: int) -> dict[str, Attack]:
    """Seeded copies under their names, LeafKernel first."""
    chosen = [attacks] if isinstance(attacks, str | Attack) else attacks
    copies = [
        LeafKernel(),
        *(attack_named(each) if isinstance(each, str) else clone(each) for each in chosen),
    ]
    for attack in copies:
        attack.random_state = resolve_seed(seed if attack.random_state is None else attack.random_state)
    return {attack.name: attack for attack in copies}


def _flips_among(poisoning: Poisoning, problem: Problem, train_rows: np.ndarray) -> FlipLists:
    """Those of a poisoning's flips that fall on the training rows, numbered among them."""
    codes = problem.coding.encode(poisoning.labels)
    if len(codes) != len(problem.codes):
        raise InputError(
            f"A poisoning by {poisoning.attack} has {len(codes)} labels, but y has {len(problem.codes)}."
        )
    rows = np.flatnonzero(codes[train_rows] != problem.codes[train_rows])
    return {"rows": rows.tolist(), "targets": codes[train_rows][rows].tolist()}
