"""How far each attack hurts the user's own model, budget by budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from timberguard.attacks.goals import MetricGoal
from timberguard.attacks.problem import pose
from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.evaluation import planning
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.evaluation.damage_study import AttackChoice, DamageStudy, default_goal
from timberguard.evaluation.scene import Scene
from timberguard.evaluation.splits import holdout
from timberguard.models.fitting import resolve_seed
from timberguard.runner import Runner
from timberguard.threat import Threat


def damage_curve(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    test: tuple[Any, Any] | None = None,
    *,
    budgets: Sequence[float] | None = None,
    attacks: AttackChoice = "strongest",
    goal: MetricGoal | None = None,
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    refits: int = 3,
    effort: float = planning.DEFAULT_EFFORT,
    random_state: Any = 0,
    runner: Runner | None = None,
) -> DamageCurves:
    """Run attacks over a list of budgets, and measure each by refitting the model.

    Parameters
    ----------
    model, X, y, threat, validation, sample_weight
        As in `Attack.run`.
    test : (X_test, y_test), optional
        The rows on which damage is measured, and which nothing else sees. By default, a fifth of X.
    budgets : list of int or float, optional
        By default a tenth, a half and all of the threat's budget.
    attacks : "strongest", a name, an attack, or a list of names and attacks
        "strongest" runs LeafKernel, Random, and as many others as `effort` allows.
    goal : OverallError, ClassRecall or ClassF1, optional
        What the attacks aim at, and are ranked by. By default overall error, except that "strongest"
        with a source class takes that class's F1.
    refits : int
        The number of seeds, all unknown to the attacks, under which the model is refitted.
    effort : float
        The estimated CPU seconds within which "strongest" adds attacks.
    random_state : int or None
        Seeds the hold-outs, the refits, and every attack that has no seed.
    runner : Runner, optional
        Where the cells run. By default, in this process.
    """
    if not isinstance(goal := goal or default_goal(threat, attacks), MetricGoal):
        raise InputError("A damage curve needs the goal OverallError, ClassRecall or ClassF1.")
    seed = resolve_seed(random_state)
    problem = pose(model, Dataset.of(X, y, sample_weight=sample_weight), threat, seed=seed, budget=0)
    scene = Scene(model, X, y, (X, y), threat, goal, validation, problem.data.weights)
    train_rows = np.arange(len(problem.codes))
    if test is None:
        train_rows, test_rows = holdout(y, seed=seed)
        scene = scene.split(train_rows, test_rows)
    else:
        scene = replace(scene, test=test)
    study = DamageStudy(scene, budgets, attacks, refits=refits, effort=effort, seed=seed)
    with runner or Runner() as running:
        study.attack(running)
        study.compare(running)
        return replace(study.measure(running), train_rows=train_rows)
