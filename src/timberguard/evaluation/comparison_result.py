"""What `compare_defenses` returns, and the rule by which it recommends."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from timberguard.evaluation.contenders import NO_DEFENSE, ORACLE, python_code

CLEAN, OPPOSITE, AIMED = "Clean", "Opposite", "Aimed"


@dataclass(frozen=True, eq=False, repr=False)
class DefenseComparison:
    """Each contender's scores under each attack, as means over refits.

    Attributes
    ----------
    scores : DataFrame
        A line per `defense` and `attack`: its `flips`, the four metrics on the test rows with their spread,
        and for the chosen metric its value on the `validation` rows, the `benefit` over no defense
        (delta-ref), the change from its own clean score (`delta_self`) and the `residual` damage.
    contenders : dict
        The unfitted estimators, by name.
    metric, positive
        The metric compared; the class of f1, precision and recall (None: the mean over classes).
    least_gain : float
        What a defense must add to the worst case on the validation rows to be recommended.
    failures : dict
        The cells that failed, each with the reason. A defense with one is never recommended.
    """

    scores: pd.DataFrame
    contenders: dict[str, Any]
    metric: str
    positive: Any
    least_gain: float
    tuned: list[str]
    seed: int
    refit_seeds: list[int]
    failures: dict[str, str]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line per defense: its test score under each attack, and what the worst of them amounts to."""
        table, validation = self._by_attack(self.metric), self._by_attack("validation")
        clean, worst = table.loc[NO_DEFENSE, CLEAN], table.min(axis=1, skipna=False)
        table.insert(1, "clean_cost", clean - table[CLEAN])
        return table.assign(
            worst=worst,
            benefit=worst - worst[NO_DEFENSE],
            residual=clean - worst,
            validation_worst=validation.min(axis=1, skipna=False),
        ).reset_index()

    @cached_property
    def recommended(self) -> str | None:
        """The defense with the best worst case on the validation rows, or None if none helps."""
        worst = self.table.set_index("defense")["validation_worst"].drop(ORACLE)
        return worst.idxmax() if worst.max() - worst[NO_DEFENSE] >= self.least_gain else None

    @property
    def code(self) -> str | None:
        """Python that builds the recommended defense around `model`."""
        if self.recommended is None:
            return None
        code = python_code(self.contenders[self.recommended], self.contenders[NO_DEFENSE])
        if self.recommended not in self.tuned:
            return code
        settings = f"metric={self.metric!r}, positive={self.positive!r}"
        tuning = f"defended = tune_defense(defended, X, y, validation, {settings}).best_estimator"
        return f"from timberguard import tune_defense\n{code}\n{tuning}"

    @property
    def verdict(self) -> str:
        """The recommendation in words."""
        lines, metric = self.table.set_index("defense"), "F1" if self.metric == "f1" else self.metric
        undefended = lines.loc[NO_DEFENSE, "worst"]
        if self.recommended is None:
            return (
                f"No defense helps here: none raises the worst-case {metric} on the validation rows by "
                f"{self.least_gain:.3f}. Undefended, it is {undefended:.3f} on the test rows."
            )
        best = lines.loc[self.recommended]
        doubt = "" if best["benefit"] > 0 else " The test rows do not bear the choice out."
        return (
            f"Recommended, by the worst case on the validation rows: {self.recommended}. "
            f"On the test rows its worst {metric} is {best['worst']:.3f}, against {undefended:.3f} "
            f"undefended. On clean labels it changes {metric} by {0 - best['clean_cost']:+.3f}.{doubt}"
        )

    def _by_attack(self, column: str) -> pd.DataFrame:
        wide = self.scores.pivot(index="defense", columns="attack", values=column)
        order = {"index": self.scores["defense"].unique(), "columns": self.scores["attack"].unique()}
        return wide.reindex(**order).rename_axis(index="defense", columns=None)

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n{self.verdict}"
