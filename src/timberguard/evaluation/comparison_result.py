"""What `compare_defenses` returns, and the rule by which it recommends."""

from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.evaluation.defense_list import NO_DEFENSE, ComparedDefense, Recheck, Tuned
from timberguard.models.description import public_name, settings_of
from timberguard.scoring.measure import Measure

OPPOSITE, AIMED = "Opposite", "Aimed"


@dataclass(frozen=True, eq=False, repr=False)
class DefenseComparison:
    """Each defense's scores under each attack, as means over refits.

    Attributes
    ----------
    scores : DataFrame
        A line per `defense` and `attack`: the attack's `shape`, `source` and `flips`, the metrics on the test
        rows with their spread, and for the chosen metric its value on the `validation` rows, the `benefit`
        over no defense (delta-ref), the change from its own clean score (`delta_self`) and the `residual`.
    least_gain : float
        What a defense must add to the worst case on the validation rows to be recommended.
    failures : dict
        The cells that failed, each with the reason. A defense with one is never recommended.
    """

    scores: pd.DataFrame
    _defenses: dict[str, ComparedDefense]
    _measure: Measure
    least_gain: float
    _roles: list[str]
    seed: int
    refit_seeds: list[int]
    failures: dict[str, str]
    _failed_defenses: set[str]

    @property
    def estimators(self) -> dict[str, Any]:
        """The unfitted estimators, by name."""
        return {name: defense.estimator for name, defense in self._defenses.items()}

    @property
    def metric(self) -> str:
        return self._measure.metric.name

    @property
    def title(self) -> str:
        return self._measure.title

    @property
    def positive(self) -> Any:
        """The class that the scores are of, or None for the mean over the classes."""
        return self._measure.label

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line per defense: its test score under each attack, and what the worst of them amounts to."""
        sign, table = self._measure.metric.sign, self._by_attack(self.metric)
        worst, on_validation = (
            (sign * each).min(axis=1, skipna=False) for each in (table, self._by_attack("validation"))
        )
        clean = sign * table[CLEAN.attack]
        table.insert(1, "clean_cost", clean[NO_DEFENSE] - clean)
        return table.assign(
            worst=sign * worst,
            benefit=worst - worst[NO_DEFENSE],
            residual=clean[NO_DEFENSE] - worst,
            validation_worst=sign * on_validation,
        ).reset_index()

    @cached_property
    def worst_attacks(self) -> pd.DataFrame:
        """For each defense, the line of `scores` that holds its worst case."""
        ordered = self.scores.sort_values(
            self.metric, ascending=self._measure.metric.higher_is_better, kind="stable"
        )
        return ordered.drop_duplicates("defense").sort_index().reset_index(drop=True)

    @cached_property
    def recommended(self) -> str | None:
        """The defense with the best worst case on the validation rows, or None if none helps."""
        return self._best([name for name, defense in self._defenses.items() if defense.can_ship])

    @cached_property
    def review(self) -> str | None:
        """The name of the simulated review, if it helps."""
        return self._best([name for name, each in self._defenses.items() if isinstance(each, Recheck)])

    @property
    def code(self) -> str | None:
        """Python that builds the recommended defense around `model`."""
        if self.recommended is None:
            return None
        chosen = self._defenses[self.recommended]
        code = _snippet(self.recommended, chosen.estimator, self.estimators[NO_DEFENSE])
        if isinstance(chosen, Tuned):
            settings = f"metric={self.metric!r}, positive={self.positive!r}"
            tuning = f"defended = tune_defense(defended, X, y, validation, {settings}).best_estimator"
            return f"from timberguard import tune_defense\n{code}\n{tuning}"
        roles = ", ".join(f"{role}=..." for role in self._roles)
        return f"{code}\n# Fit it as it was measured: defended.fit(X, y, {roles})" if roles else code

    @property
    def verdict(self) -> str:
        """The recommendation in words."""
        lines, metric = self.table.set_index("defense"), self.title
        undefended = lines.loc[NO_DEFENSE, "worst"]
        unfinished = ", ".join(lines.index[lines["worst"].isna()])
        if self.recommended is None and unfinished:
            verdict = f"No defense is recommended. The worst case is unknown for: {unfinished}."
        elif self.recommended is None:
            verdict = (
                "No defense helps here: against an attacker who knows it, none improves the worst "
                f"{metric} on the validation rows by {self.least_gain:.3f}. "
                f"Undefended, it is {undefended:.3f} on the test rows."
            )
        else:
            best = lines.loc[self.recommended]
            change = best[CLEAN.attack] - lines.loc[NO_DEFENSE, CLEAN.attack]
            verdict = (
                f"Recommended, by the worst case on the validation rows: {self.recommended}. "
                f"On the test rows its worst {metric} is {best['worst']:.3f}, against {undefended:.3f} "
                f"undefended. On clean labels it changes that score by {change:+.3f}."
            )
            if best["benefit"] <= 0:
                verdict += " The test rows do not bear the choice out."
        if self.review is not None:
            verdict += f" {self.review} by hand, and the worst case is {lines.loc[self.review, 'worst']:.3f}."
        return verdict

    def to_plain(self) -> dict[str, Any]:
        names = ("recommended", "review", "verdict", "code", "metric", "positive", "table", "worst_attacks")
        return {name: getattr(self, name) for name in (*names, "scores")}

    def _best(self, names: list[str]) -> str | None:
        lines = self.table.set_index("defense")
        merit = self._measure.metric.sign * lines["validation_worst"].where(lines["worst"].notna())
        sound = [name for name in names if name not in self._failed_defenses]
        gains = merit[sound] - merit[NO_DEFENSE]
        return gains.idxmax() if gains.max() >= self.least_gain else None

    def _by_attack(self, column: str) -> pd.DataFrame:
        wide = self.scores.pivot(index="defense", columns="attack", values=column)
        order = {"index": self.scores["defense"].unique(), "columns": self.scores["attack"].unique()}
        return wide.reindex(**order).rename_axis(index="defense", columns=None)

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n{self.verdict}"


def _snippet(name: str, defense: Any, model: Any) -> str:
    """A call that builds the defense. The user's own model, and a defense made of others, go by name."""
    module, kind = public_name(type(defense))
    defaults, arguments = signature(type(defense)).parameters, []
    for key, value in defense.get_params(deep=False).items():
        value = value.item() if isinstance(value, np.generic) else value
        if key == "estimator" and settings_of(value) == settings_of(model):
            arguments.append("estimator=model")
        elif key in defaults and repr(value) == repr(defaults[key].default):
            continue
        elif value is None or isinstance(value, str | int | float):
            arguments.append(f"{key}={value!r}")
        else:
            return f"defended = defenses[{name!r}]  # the one that you passed under this name"
    return f"from {module} import {kind}\n\ndefended = {kind}({', '.join(arguments)})"
