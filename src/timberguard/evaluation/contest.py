"""Run the cells of a comparison of defenses, and gather their scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from timberguard.attacks.base import Attack
from timberguard.defenses import CertifiedForest
from timberguard.errors import InputError
from timberguard.evaluation.comparison_result import AIMED, CLEAN, OPPOSITE
from timberguard.evaluation.contenders import NO_DEFENSE, ORACLE
from timberguard.evaluation.deltas import delta
from timberguard.evaluation.scenarios import (
    NO_FLIPS,
    Arena,
    FlipLists,
    blind_spot_cell,
    confined_attack_cell,
    fit_cell,
    worst_case_cell,
)
from timberguard.evaluation.scores import summarize
from timberguard.runner import Cell, Runner

LEAF_KERNEL = "LeafKernel"


class Contest:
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

        strongest, threat = attacks[LEAF_KERNEL], self.arena.scene.threat
        common = {name: self._attack_cell(name, each) for name, each in attacks.items() if name not in known}
        if OPPOSITE not in known and (threat.source is not None or threat.target is not None):
            common[OPPOSITE] = self._attack_cell(OPPOSITE, strongest, opposite=True)
        aimed = {
            (name, AIMED): self._attack_cell(f"The attack aimed at {name}", strongest, rows)
            for name, rows in avoided.items()
            if rows
        }
        aimed |= {
            (name, AIMED): Cell(f"The attack aimed at {name}", worst_case_cell, aim | {"defense": contender})
            for name, contender in self.contenders.items()
            if isinstance(contender, CertifiedForest)
        }
        found = self._run({**common, **aimed}, runner)
        faced = {CLEAN: NO_FLIPS, **known} | {name: found[name] for name in common if found[name] is not None}
        if LEAF_KERNEL not in faced:
            raise InputError(f"{LEAF_KERNEL} failed: {self.failures[LEAF_KERNEL]}")
        flips: dict[tuple[str, str], FlipLists | None] = {}
        for name in self.contenders:
            flips |= {(name, attack): each for attack, each in faced.items()}
            # Against a contender that catches nothing, the plain attack is the aimed one.
            was_probed = avoided.get(name, []) is not None
            flips[name, AIMED] = found.get((name, AIMED), faced[LEAF_KERNEL]) if was_probed else None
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
        if attack == AIMED and isinstance(self.contenders[name], CertifiedForest):
            seed = self.seed  # its attacker knows the leaves, as the certificate assumes
        # The runner does equal work once, and on clean labels the oracle is the undefended model.
        filtered = name == ORACLE and bool(flips["rows"])
        arguments = {"model": self.contenders[name], "flips": flips, "filtered": filtered, "tune": tune}
        return Cell(f"{name} under {attack}", fit_cell, arguments | {"seed": seed})

    def _run(self, cells: Mapping[Any, Cell], runner: Runner) -> dict[Any, Any]:
        outcomes = runner.run(cells.values(), self.arena)
        self.failures |= {outcome.name: outcome.error for outcome in outcomes if outcome.error is not None}
        return {key: outcome.value for key, outcome in zip(cells, outcomes, strict=True)}


def _with_differences(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    is_undefended, is_clean = scores["defense"] == NO_DEFENSE, scores["attack"] == CLEAN
    return scores.assign(
        benefit=delta(scores, metric, is_undefended, ["attack"]),
        delta_self=delta(scores, metric, is_clean, ["defense"]),
        residual=scores.loc[is_undefended & is_clean, metric].item() - scores[metric],
    )
