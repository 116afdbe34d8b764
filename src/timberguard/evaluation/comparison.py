"""Which defense to ship: each one under each attack, beside no defense, a plain forest and the oracle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from timberguard.attacks import LeafKernel, OverallError
from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem, checked_rows, pose
from timberguard.errors import InputError, check_count, unknown
from timberguard.evaluation import contenders as entrants
from timberguard.evaluation.comparison_result import AIMED, CLEAN, OPPOSITE, DefenseComparison
from timberguard.evaluation.contenders import NO_DEFENSE, ORACLE, DefenseChoice
from timberguard.evaluation.deltas import delta
from timberguard.evaluation.planning import Size, attack_named, attack_seconds
from timberguard.evaluation.scenarios import (
    MOST_PROBES,
    NO_FLIPS,
    Arena,
    FlipLists,
    blind_spot_cell,
    confined_attack_cell,
    fit_cell,
)
from timberguard.evaluation.scene import Scene
from timberguard.evaluation.scores import METRICS, summarize, victim_seeds
from timberguard.evaluation.splits import holdout
from timberguard.evaluation.tuning import PAPER_GRIDS
from timberguard.models.fitting import check_model, resolve_seed
from timberguard.runner import Cell, Runner
from timberguard.threat import Poisoning, Threat, budget_in_rows

_LEAF_KERNEL = "LeafKernel"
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
    problem = pose(model, X, y, threat, seed=seed, sample_weight=sample_weight)
    check_model(model, X, y, sample_weight=sample_weight)
    contenders = entrants.line_up(model, threat, defenses, seed)
    arena, train_rows = _arena(problem, replace(threat, budget=problem.budget), test, validation, metric)
    budget = budget_in_rows(threat.budget, len(train_rows))
    if budget == 0:
        raise InputError(f"The budget allows no flip among {len(train_rows):,} training rows.")
    known = {name: _flips_among(each, problem, train_rows) for name, each in (poisonings or {}).items()}

    contest, seeds = _Contest(arena, contenders, budget, seed), victim_seeds(seed, refits)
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


class _Contest:
    """The steps of a comparison. A cell that fails is noted in `failures`, and leaves a gap."""

    def __init__(self, arena: Arena, contenders: dict[str, Any], budget: int, seed: int) -> None:
        self.arena, self.contenders, self.budget, self.seed = arena, contenders, budget, seed
        self.failures: dict[str, str] = {}

    def attack(
        self, attacks: dict[str, Attack], known: dict[str, FlipLists], runner: Runner
    ) -> dict[tuple[str, str], FlipLists | None]:
        """The flips that each contender faces under each attack."""
        aim = {"budget": self.budget, "seed": self.seed}
        probes = {
            name: Cell(f"Probing {name}", blind_spot_cell, aim | {"defense": contender})
            for name, contender in self.contenders.items()
            if name not in (NO_DEFENSE, ORACLE)
        }
        avoided = self._run(probes, runner)

        strongest, threat = attacks[_LEAF_KERNEL], self.arena.scene.threat
        common = {name: self._attack_cell(name, each) for name, each in attacks.items() if name not in known}
        if OPPOSITE not in known and (threat.source is not None or threat.target is not None):
            common[OPPOSITE] = self._attack_cell(OPPOSITE, strongest, opposite=True)
        aimed = {
            (name, AIMED): self._attack_cell(f"The attack aimed at {name}", strongest, rows)
            for name, rows in avoided.items()
            if rows
        }
        found = self._run({**common, **aimed}, runner)
        faced = {CLEAN: NO_FLIPS, **known} | {name: found[name] for name in common if found[name] is not None}
        if _LEAF_KERNEL not in faced:
            raise InputError(f"{_LEAF_KERNEL} failed: {self.failures[_LEAF_KERNEL]}")
        flips: dict[tuple[str, str], FlipLists | None] = {}
        for name in self.contenders:
            flips |= {(name, attack): each for attack, each in faced.items()}
            # Against a contender that catches nothing, the plain attack is the aimed one.
            was_probed = avoided.get(name, []) is not None
            flips[name, AIMED] = found.get((name, AIMED), faced[_LEAF_KERNEL]) if was_probed else None
        return flips

    def score(
        self,
        faced: dict[tuple[str, str], FlipLists | None],
        seeds: list[int],
        tuned: list[str],
        runner: Runner,
    ) -> pd.DataFrame:
        cells = {
            (name, attack, seed): self._fit_cell(name, attack, flips, seed, name in tuned)
            for (name, attack), flips in faced.items()
            for seed in seeds
            if flips is not None
        }
        values, metric, lines = self._run(cells, runner), self.arena.metric, []
        for (name, attack), flips in faced.items():
            line: dict[str, Any] = {"defense": name, "attack": attack}
            runs: list[Any] = [values.get((name, attack, seed)) for seed in seeds]
            if flips is not None and all(runs):
                line |= {"flips": len(flips["rows"]), **summarize([run["test"] for run in runs])}
                line["validation"] = np.mean([run["validation"][metric] for run in runs])
            elif name == NO_DEFENSE:
                cell = cells[name, attack, seeds[runs.index(None)]]
                raise InputError(f"{cell.name} failed: {self.failures[cell.name]}")
            lines.append(line)
        return _with_differences(pd.DataFrame(lines), metric)

    def _attack_cell(
        self, name: str, attack: Attack, avoided: Sequence[int] = (), opposite: bool = False
    ) -> Cell:
        arguments = {"attack": attack, "budget": self.budget, "avoided": list(avoided), "opposite": opposite}
        return Cell(name, confined_attack_cell, arguments)

    def _fit_cell(self, name: str, attack: str, flips: FlipLists, seed: int, tune: bool) -> Cell:
        # The runner does equal work once, and on clean labels the oracle is the undefended model.
        filtered = name == ORACLE and bool(flips["rows"])
        arguments = {"model": self.contenders[name], "flips": flips, "filtered": filtered, "tune": tune}
        return Cell(f"{name} under {attack}", fit_cell, arguments | {"seed": seed})

    def _run(self, cells: Mapping[Any, Cell], runner: Runner) -> dict[Any, Any]:
        outcomes = runner.run(cells.values(), self.arena)
        self.failures |= {outcome.name: outcome.error for outcome in outcomes if outcome.error is not None}
        return {key: outcome.value for key, outcome in zip(cells, outcomes, strict=True)}


def _arena(
    problem: Problem, threat: Threat, test: Any, validation: Any, metric: str
) -> tuple[Arena, np.ndarray]:
    """Hold out the test and validation rows that are not given. Also gives the rows left to train on."""
    y = problem.coding.decode(problem.codes)
    scene = Scene(
        clone(problem.model), problem.X, y, test, threat, OverallError(), None, problem.sample_weight
    )
    train_rows, judges = np.arange(len(y)), []
    for name, given in {"test": test, "validation": validation}.items():
        if given is None:
            kept, held = holdout(scene.y, seed=problem.seed, X=scene.X if name == "validation" else None)
            scene, train_rows = scene.split(kept, held), train_rows[kept]
            judges.append(scene.test)
        else:
            rows, codes = checked_rows(name, given, problem)
            judges.append((rows, problem.coding.decode(codes)))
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


def _with_differences(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    is_undefended, is_clean = scores["defense"] == NO_DEFENSE, scores["attack"] == CLEAN
    return scores.assign(
        benefit=delta(scores, metric, is_undefended, ["attack"]),
        delta_self=delta(scores, metric, is_clean, ["defense"]),
        residual=scores.loc[is_undefended & is_clean, metric].item() - scores[metric],
    )
