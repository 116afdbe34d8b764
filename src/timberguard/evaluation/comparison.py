"""Which defense to ship: each one against an attacker who knows it, beside no defense and the oracle."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError, check_count
from timberguard.evaluation.adaptive import AdaptiveSearch
from timberguard.evaluation.attack_list import AttackChoice, quick_leaf_kernel, seeded_attacks, shapes
from timberguard.evaluation.cells import CLEAN, Aim, AttackSeries, Point
from timberguard.evaluation.comparison_result import AIMED, OPPOSITE, DefenseComparison
from timberguard.evaluation.defense_list import NO_DEFENSE, DefenseChoice, defense_list
from timberguard.evaluation.experiment import TEST_SIZE, Experiment
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.models.fitting import check_model
from timberguard.runner import Runner
from timberguard.scoring.measure import Measure
from timberguard.threat import Flips, Poisoning, Threat

# A defense that acts on evidence is beaten by leaving less, so the attacker also holds back.
BUDGET_STEPS = (0.1, 0.25, 0.5, 0.7, 1)
_SHAPE_STEPS = (0.5, 1)
_TRIES = 5
_DEPTH, _FINALISTS = 30, 6
_MOST_SOURCES = 3
_QUICK = "without refits"


def compare_defenses(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    test: tuple[Any, Any] | None = None,
    *,
    validation: tuple[Any, Any] | None = None,
    defenses: DefenseChoice = None,
    attacks: AttackChoice = ("random",),
    poisonings: Mapping[str, Poisoning] | None = None,
    metric: Any = "f1",
    refits: int = REFITS,
    tune: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    reporters: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    keep: Collection[Hashable] = (),
    test_size: float = TEST_SIZE,
    cv: Any = None,
    random_state: Any = 0,
    runner: Runner | None = None,
) -> DefenseComparison:
    """Search for the worst attack through every defense, and recommend by that worst case.

    Parameters
    ----------
    model, X, y, threat, test, sample_weight, groups, times, reporters, fit_params, keep, test_size, cv
        As in `damage_curve`. The labels are taken to be clean.
    validation : (X, y), optional
        The rows that choose the attacks and the defense. By default a quarter of the training rows.
    defenses : list of names and estimators, or a dict of estimators, optional
        By default, all of `defense_list.DEFENSE_NAMES` around the model.
    attacks : names and attacks
        To show beside LeafKernel. They join the search too.
    poisonings : dict of Poisoning, optional
        Flips of X that are already known, by name. An attack of that name does not run again.
    metric : name or scikit-learn scorer
        For the source class, or else for the positive one of two classes, or else the mean over the classes.
    refits : int
        The number of seeds, all unknown to the attacks, under which each defense is fitted.
    tune : bool
        Tune KNNSanitizer and HashBagging anew for each attack. This is slow.
    """
    roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
    data = with_guessed_roles(Dataset.of(X, y, **roles, fit_params=fit_params), keep)
    experiment = Experiment.of(
        model,
        data,
        threat,
        test,
        validation=validation,
        test_size=test_size,
        cv=cv,
        random_state=random_state,
    )
    return compare_on(
        experiment, runner or Runner(), defenses, attacks, poisonings or {}, metric, refits, tune
    )


def compare_on(
    experiment: Experiment,
    runner: Runner,
    defenses: DefenseChoice,
    attacks: AttackChoice,
    known: Mapping[str, Poisoning],
    metric: Any,
    refits: int,
    tune: bool,
) -> DefenseComparison:
    check_count("refits", refits)
    measure = experiment.measure(metric)
    experiment = experiment.scored_by([measure.metric])
    trials, threat = Trials(experiment, runner), experiment.threat
    limit = threat.budget_on(experiment.train)
    experiment.check_budget(limit)
    if defenses is not None and not isinstance(defenses, Mapping):
        defenses = ["plain-forest", *([defenses] if isinstance(defenses, str) else defenses)]
    trials.defenses = defense_list(experiment, defenses, measure if tune else None)
    check_model(experiment.model, experiment.train)

    named = seeded_attacks("leaf-kernel", experiment) | seeded_attacks(attacks, experiment)
    own, *others = (Aim(source, target, measure) for source, target in directions(experiment))
    ladder = steps_of(limit, BUDGET_STEPS)
    series = [
        AttackSeries(name, each, own, ladder if each.nested else (limit,))
        for name, each in named.items()
        if name not in known
    ]
    for aim in [own, *others]:
        series.append(AttackSeries("LeafKernel", quick_leaf_kernel(experiment), aim, ladder, _QUICK))
        series += shapes(experiment, aim, steps_of(limit, _SHAPE_STEPS), _TRIES)
    shown = {name: Point(name, own.source, own.target, limit) for name in [*known, *named]}
    trials.poisonings |= {shown[name]: _among_training_rows(known[name], experiment) for name in known}
    if (own.source, own.target) != (None, None):
        shown.setdefault(OPPOSITE, Point("LeafKernel", own.target, own.source, limit, _QUICK))
    with runner:
        trials.clean(refits)
        pool = [*trials.poisonings, *trials.attack(series)]
        if shown["LeafKernel"] not in trials.poisonings:
            raise trials.first_failure()
        shown = {name: point for name, point in shown.items() if point in trials.poisonings}
        return judge(AdaptiveSearch(trials, measure, pool, _DEPTH), shown, refits, _FINALISTS)


def directions(experiment: Experiment) -> list[tuple[Any, Any]]:
    """The threat's source and target, then the other ways in which an attacker could turn."""
    source, target = experiment.threat.source, experiment.threat.target
    if source is not None or target is not None:
        return [(source, target), (target, source)]
    counts = experiment.class_sizes["train_rows"].sort_values(kind="stable")
    return [(None, None), *((label, None) for label in counts.index[counts > 0][:_MOST_SOURCES])]


def steps_of(limit: int, shares: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(sorted({max(1, int(share * limit)) for share in shares}))


def judge(
    search: AdaptiveSearch, shown: Mapping[str, Point], refits: int, finalists: int
) -> DefenseComparison:
    """Measure on the test rows the attacks to be `shown`, and those that the search puts first."""
    trials, measure = search.trials, search.measure
    faced = search.run()
    leading = {name: [Refit(point, "test", name) for point in faced[name][:finalists]] for name in faced}
    trials.refit(refit for some in leading.values() for refit in some)
    points = {name: {CLEAN.attack: CLEAN, **shown} for name in faced}
    for name, some in leading.items():
        if ranked := trials.ranked(some, measure):
            points[name][AIMED] = ranked[0].point
    trials.refit([Refit(point, "validation", name) for name in points for point in points[name].values()])
    trials.refit([Refit(point, "test", name) for name in points for point in points[name].values()], refits)

    lines = []
    for name in points:
        validated = trials.ranked([Refit(point, "validation", name) for point in faced[name]], measure)
        for attack in [CLEAN.attack, *shown, AIMED]:
            line: dict[str, Any] = {"defense": name, "attack": attack}
            if (point := points[name].get(attack)) is not None:
                held_out = validated[0] if attack == AIMED and validated else Refit(point, "validation", name)
                line |= {"shape": point.attack, "source": point.source, "flips": trials.line(point)["flips"]}
                line |= trials.summary(Refit(point, "test", name), measure.label)
                line["validation"] = trials.score(held_out, measure)
            lines.append(line)
    experiment = trials.experiment
    scores = pd.DataFrame(lines).assign(
        source=pd.Series([line.get("source") for line in lines], dtype=object)
    )
    return DefenseComparison(
        _with_differences(scores, measure),
        trials.defenses,
        measure,
        search.least_gain,
        [role for role in ("reporters", "times") if getattr(experiment.data, role) is not None],
        experiment.seed,
        experiment.refit_seeds(refits),
        trials.failures,
        trials.failed_defenses,
    )


def _with_differences(scores: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """The risk paper's delta-ref (`benefit`) and delta-self. Positive is better for every metric."""
    merit = measure.metric.sign * scores[measure.metric.name]
    undefended = merit.where(scores["defense"] == NO_DEFENSE).groupby(scores["attack"]).transform("max")
    clean = merit.where(scores["attack"] == CLEAN.attack).groupby(scores["defense"]).transform("max")
    return scores.assign(benefit=merit - undefended, delta_self=merit - clean, residual=merit[0] - merit)


def _among_training_rows(poisoning: Poisoning, experiment: Experiment) -> Poisoning:
    """Those of a poisoning's changes that fall on the training rows, numbered among them."""
    data, kept = experiment.data, experiment.split.kept
    if len(poisoning.labels) - poisoning.added * len(poisoning) != len(data):
        raise InputError(f"The poisoning by {poisoning.attack} was not made for these {len(data)} rows.")
    flips = Flips(poisoning.rows, poisoning.codes, added=poisoning.added, edits=poisoning.edits)
    is_usable = np.all([np.isin(rows, kept) for rows in (flips.rows, *flips.edits.values())], axis=0)
    flips = flips.take(np.flatnonzero(is_usable))
    edits = {column: kept.searchsorted(donors) for column, donors in flips.edits.items()}
    flips = replace(flips, rows=kept.searchsorted(flips.rows), edits=edits)
    return Poisoning.of(
        flips, experiment.train, attack=poisoning.attack, budget=len(flips), seed=poisoning.seed
    )
