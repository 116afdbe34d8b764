"""Attacks that study one defense before they strike."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from timberguard.attacks import LeafKernel
from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.defenses.certificates import certify_on
from timberguard.evaluation.defense_list import wraps_a_model
from timberguard.threat import NO_FLIPS, Flips, Threat

MOST_PROBES = 3


class _Aimed(Attack):
    nested = False

    def __init__(self, defense: Any, random_state: Any = 0) -> None:
        self.defense = defense
        self.random_state = random_state


class BlindSpots(_Aimed):
    """LeafKernel, confined to the rows that the defense would not catch."""

    def _choose(self, problem: Problem) -> Flips:
        screen = clone(self.defense).set_params(estimator=DummyClassifier())
        data = replace(problem.data, fit_params={})
        reachable = np.zeros(len(data), dtype=bool)
        reachable[problem.eligible] = True
        if isinstance(screen, HashBagging):
            # Hashing catches nothing, but flips are wasted on members beyond a safe majority.
            parts = screen.fit_on(data).parts_
            reachable &= np.isin(np.arange(len(data)), np.concatenate(parts[: 2 * len(parts) // 3 + 1]))
        else:
            for probe in _probes(problem):
                caught = getattr(screen.fit_on(probe.applied_to(data)), "caught_", np.zeros(len(data), bool))
                reachable[probe.rows] = ~caught[probe.rows]
        if not reachable.any():
            return NO_FLIPS
        threat = Threat(min(problem.budget, int(reachable.sum())), *_direction(problem), reachable)
        attack = LeafKernel(random_state=problem.seed, refits=0)
        found = attack.run_on(problem.model, problem.data, threat, goal=problem.goal)
        return Flips(found.rows, found.codes)


class ExactWorst(_Aimed):
    """The worst flips for one label-free tree, as judged on its own training rows."""

    def _choose(self, problem: Problem) -> Flips:
        data = replace(problem.data, weights=None, fit_params={})
        tree = clone(self.defense).set_params(n_estimators=1).fit_on(data)
        source, target = _direction(problem)
        threat = Threat(problem.budget, source, target, np.isin(np.arange(len(data)), problem.eligible))
        aim = "accuracy" if source is None or problem.goal.metric.name == "accuracy" else f"recall_{source}"  # type: ignore[union-attr]
        return certified_flips(certify_on(tree, data, threat, flips_for=aim)["flips"][0] or {}, problem.data)


def aimed_at(defense: Any, seed: int) -> Attack | None:
    """The attack that knows this defense's weak point, if there is one."""
    if isinstance(defense, CertifiedForest):
        return ExactWorst(defense, seed)
    return BlindSpots(defense, seed) if wraps_a_model(defense) else None


def certified_flips(new_labels: dict[int, Any], data: Any) -> Flips:
    """A certificate's `flips`, which map rows to labels."""
    codes = [data.labels.code_of(label) for label in new_labels.values()]
    return Flips(np.array(list(new_labels), dtype=np.intp), np.array(codes, dtype=np.intp))


def _direction(problem: Problem) -> tuple[Any, Any]:
    return problem.threat.source, problem.threat.target


def _probes(problem: Problem) -> list[Flips]:
    """A few trial runs, in one of which each eligible row is flipped."""
    rng = np.random.default_rng(problem.seed)
    rows = rng.permutation(problem.eligible)
    choices = np.where(problem.allowed(rows), rng.random((len(rows), len(problem.targets))), -1)
    everything = Flips(rows, problem.targets[choices.argmax(axis=1)])
    count = int(np.clip(round(len(rows) / problem.budget), 2, MOST_PROBES))
    return [everything.take(part) for part in np.array_split(np.arange(len(rows)), count)]
