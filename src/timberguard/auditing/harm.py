"""The audit's queries on its trials: which poisonings to measure, and what the worst of them do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timberguard.auditing.gate import Threshold
from timberguard.auditing.plan import FINALISTS, Plan
from timberguard.auditing.request import classes_judged
from timberguard.evaluation.cells import CLEAN, Point
from timberguard.evaluation.defense_list import NO_DEFENSE
from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import positive_class, rare_class

# A score this many standard deviations from its threshold stays on its side under any seed.
_SAFE_SPREADS = 4


@dataclass(frozen=True, eq=False)
class Harm:
    """The validation rows choose what is measured. The worst case is the worst of all that is."""

    trials: Trials
    plan: Plan
    pool: list[Point]
    measure: Measure

    @classmethod
    def measured(
        cls, trials: Trials, plan: Plan, pool: list[Point], measure: Measure, thresholds: list[Threshold]
    ) -> Self:
        trials.refit([Refit(CLEAN)], REFITS)
        trials.refit(Refit(point, "validation") for point in [CLEAN, *pool])
        harm = cls(trials, plan, pool, _for_the_class_at_stake(measure, trials, pool, plan.budget))
        picks = [point for budget in plan.budgets for point in harm._picks(harm.measure, budget, 1)]
        picks += harm._picks(harm.measure, plan.budget, FINALISTS)
        for threshold in thresholds:
            picks += [
                point for each in harm._by_class(threshold) for point in harm._picks(each, plan.budget, 1)
            ]
        trials.refit(Refit(point) for point in [*plan.measured, *picks] if point in trials.poisonings)
        harm._repeat_seeds(thresholds)
        return harm

    def worst(self, budget: int, measure: Measure | None = None) -> Point | None:
        ranked = self.trials.ranked(self._tested(budget), measure or self.measure)
        return ranked[0].point if ranked else None

    def worst_lines(self) -> list[dict[str, Any]]:
        """A line per budget, for the worst attack within it."""
        trials, metric, label = self.trials, self.measure.metric, self.measure.label
        label = positive_class(trials.experiment.data) if label is None else label
        clean = {f"clean_{name}": value for name, value in trials.summary(Refit(CLEAN), label).items()}
        lines = []
        for budget in self.plan.budgets:
            if (point := self.worst(budget)) is not None:
                line = (
                    self._line(point, label)
                    | clean
                    | {"budget": budget, "share": budget / len(trials.experiment.train)}
                )
                lost = metric.sign * (clean[f"clean_{metric.name}"] - line[metric.name])
                lines.append(line | {"damage": lost, "capped": line["flips"] < point.budget})
        return lines

    def damage_lines(self) -> list[dict[str, Any]]:
        """A line per poisoning and class with test rows. Each source begins with the attack "Clean"."""
        test, points = self.trials.experiment.test, [refit.point for refit in self._tested()]
        return [
            self._line(point, label) | {"source": source}
            for source in dict.fromkeys(point.source for point in points)
            for point in [CLEAN, *(each for each in points if each.source == source)]
            for label in test.classes[test.counts > 0].tolist()
        ]

    def lowest_lines(self, threshold: Threshold) -> list[dict[str, Any]]:
        """The worst score of each class that a threshold speaks for, the clean one included."""
        trials, test, lines = self.trials, self.trials.experiment.test, []
        for measure in self._by_class(threshold):
            name, label = measure.metric.name, measure.label
            for refit in trials.ranked(self._judged(), measure)[:1]:
                line = self._line(refit.point, label)
                lines.append(
                    {key: line[key] for key in ("source", "attack", "flips", "class")}
                    | {"score": line[name], "sd": line[f"{name}_sd"], "se": line[f"{name}_se"]}
                    | {"clean": trials.score(Refit(CLEAN), measure)}
                    | {"test_rows": len(test) if label is None else test.counts[test.labels.code_of(label)]}
                )
        return lines

    def undefined(self, threshold: Threshold) -> list[str]:
        """The scores that are no number after some refit, and so could hide the worst case."""
        refits = [refit for refit in self._judged() if refit in self.trials.table]
        return [
            f"The {measure.title}: it is undefined on the test rows"
            for measure in self._by_class(threshold)
            if not np.isfinite([self.trials.score(refit, measure) for refit in refits]).all()
        ]

    def _judged(self) -> list[Refit]:
        return [Refit(CLEAN), *self._tested(self.plan.budget)]

    def _lowest(self, threshold: Threshold) -> tuple[Point, Measure] | None:
        trials, refits = self.trials, self._judged()
        found = [
            (refit, each) for each in self._by_class(threshold) for refit in trials.ranked(refits, each)[:1]
        ]
        found.sort(key=lambda pair: pair[1].metric.sign * trials.score(*pair))
        return (found[0][0].point, found[0][1]) if found else None

    def _repeat_seeds(self, thresholds: list[Threshold]) -> None:
        """More seeds for the headline, and for a score that its seed could move across a threshold."""
        trials = self.trials

        def spread(measure: Measure) -> float:
            return trials.summary(Refit(CLEAN), measure.label)[f"{measure.metric.name}_sd"]

        if not np.nan_to_num([spread(Measure(metric)) for metric in trials.experiment.metrics]).any():
            return
        repeated: set[Point | None] = {None}
        # A mean over more seeds may hand the lowest place to another poisoning.
        for _ in range(FINALISTS):
            wanted = [self.worst(self.plan.budget)]
            for threshold, found in zip(thresholds, map(self._lowest, thresholds), strict=True):
                if found is not None:
                    distance = abs(trials.score(Refit(found[0]), found[1]) - threshold.limit)
                    wanted += [found[0]] * (distance < _SAFE_SPREADS * max(spread(found[1]), 0.01))
            trials.refit(
                (Refit(point) for point in wanted if point is not None and point not in repeated), REFITS
            )
            repeated.update(wanted)

    def _by_class(self, threshold: Threshold) -> list[Measure]:
        test = self.trials.experiment.test
        labels = classes_judged(threshold.measure, self.trials.experiment)
        tested = [label for label in labels if label is None or test.counts[test.labels.code_of(label)]]
        return [threshold.measure.for_class(label) for label in tested]

    def _picks(self, measure: Measure, budget: int, count: int) -> list[Point]:
        """The worst on the validation rows, and all for which those rows give no score."""
        validated = [Refit(point, "validation") for point in self.pool if point.budget <= budget]
        ranked = self.trials.ranked(validated, measure)
        return [refit.point for refit in validated if refit not in ranked[count:]]

    def _tested(self, budget: float = np.inf) -> list[Refit]:
        refits = (Refit(point, "test", NO_DEFENSE) for point in self.pool if point.budget <= budget)
        return [refit for refit in refits if refit in self.trials.table]

    def _line(self, point: Point, label: Any) -> dict[str, Any]:
        trials = self.trials
        line = {
            "source": point.source,
            "target": point.target,
            "variant": point.variant,
            **trials.line(point),
        }
        seeds = len(trials.table.get(Refit(point), {}))
        return line | {"class": label, "seeds": seeds} | trials.summary(Refit(point), label)


def _for_the_class_at_stake(measure: Measure, trials: Trials, pool: list[Point], budget: int) -> Measure:
    """The class named, else the rare one of two, else the one that loses most in the rehearsals."""
    experiment = trials.experiment
    if measure.label is not None or not measure.metric.per_class:
        return measure
    test_rows = experiment.class_sizes["test_rows"]
    if (rare := rare_class(experiment.data)) is not None and test_rows.loc[[rare]].item():
        return measure.for_class(rare)
    validated = [Refit(point, "validation") for point in pool if point.budget <= budget]

    def loss(each: Measure) -> float:
        scores = [
            trials.score(refit, each)
            for refit in [Refit(CLEAN, "validation"), *trials.ranked(validated, each)[:1]]
        ]
        return np.nan_to_num(each.metric.sign * (scores[0] - scores[-1]))

    steady = test_rows.index[test_rows >= min(FEW_ROWS, test_rows.max())]
    return max((measure.for_class(label) for label in steady), key=loss)
