"""The audit's queries on its trials: which poisonings to measure, and what the worst of them do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from timberguard.auditing.plan import FINALISTS, Plan
from timberguard.auditing.request import classes_judged
from timberguard.auditing.thresholds import Threshold
from timberguard.evaluation.cells import CLEAN, Point
from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.results.parts import AttackScores, LowestScore, ReportedMeasure, WorstCase
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import positive_class, rare_class

# A score this many standard deviations from its threshold stays on its side under any seed.
_SAFE_SPREADS = 4
_LEAST_SPREAD = 0.01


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
        """Rank the pool by validation fits, and refit the planned and the worst poisonings in full."""
        trials.refit([Refit(CLEAN)], REFITS)
        trials.refit(Refit(point, "validation") for point in [CLEAN, *pool])
        harm = cls(trials, plan, pool, _for_the_class_at_stake(measure, trials, pool, plan.budget))
        picks = [point for budget in plan.budgets for point in harm._picks(harm.measure, budget, 1)]
        picks += harm._picks(harm.measure, plan.budget, FINALISTS)
        for threshold in thresholds:
            for each in harm._by_class(threshold):
                picks += harm._picks(each, plan.budget, 1)
        trials.refit(Refit(point) for point in [*plan.measured, *picks] if point in trials.poisonings)
        harm._repeat_seeds(thresholds)
        return harm

    def worst(self, budget: int) -> Point | None:
        ranked = self.trials.ranked(self._tested(budget), self.measure)
        return ranked[0].point if ranked else None

    def reported_measure(self) -> ReportedMeasure:
        metric, label = self.measure.metric, self.measure.label
        return ReportedMeasure(
            metric=metric.name, title=metric.title, label=label, higher_is_better=metric.higher_is_better
        )

    def worst_cases(self) -> list[WorstCase]:
        """A line per budget, for the worst attack within it."""
        experiment, metric = self.trials.experiment, self.measure.metric
        label = positive_class(experiment.data) if self.measure.label is None else self.measure.label
        clean = self.trials.summary(Refit(CLEAN), label)
        cases = []
        for budget in self.plan.budgets:
            if (point := self.worst(budget)) is not None:
                line = dict(self._scores(point, label))
                line |= {"budget": budget, "share": budget / len(experiment.train)}
                line |= {f"clean_{name}": value for name, value in clean.items()}
                line["damage"] = metric.sign * (clean[metric.name] - line[metric.name])
                line["capped"] = line["flips"] < point.budget
                cases.append(WorstCase(**line))
        return cases

    def all_scores(self) -> list[AttackScores]:
        """A line per poisoning and class with test rows. Each source begins with the attack "Clean"."""
        test = self.trials.experiment.test
        labels = test.classes[test.counts > 0].tolist()
        by_source: dict[Any, list[Point]] = {}
        for refit in self._tested():
            by_source.setdefault(refit.point.source, [CLEAN]).append(refit.point)
        return [
            self._scores(point, label).model_copy(update={"source": source})
            for source, points in by_source.items()
            for point in points
            for label in labels
        ]

    def lowest_scores(self, threshold: Threshold) -> list[LowestScore]:
        """The worst score of each class that a threshold speaks for, the clean one included."""
        test = self.trials.experiment.test
        lowest = []
        for refit, measure in self._lowest_refits(threshold):
            name, label = measure.metric.name, measure.label
            line = self._scores(refit.point, label)
            lowest.append(
                LowestScore(
                    source=line.source,
                    attack=line.attack,
                    flips=line.flips,
                    label=label,
                    score=line.score(name),
                    clean=self.trials.score(Refit(CLEAN), measure),
                    sd=line.spread(name),
                    se=line.error(name),
                    test_rows=len(test) if label is None else int(test.counts[test.labels.code_of(label)]),
                )
            )
        return lowest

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

    def _lowest_refits(self, threshold: Threshold) -> list[tuple[Refit, Measure]]:
        rankings = [(self.trials.ranked(self._judged(), each), each) for each in self._by_class(threshold)]
        return [(ranked[0], measure) for ranked, measure in rankings if ranked]

    def _repeat_seeds(self, thresholds: list[Threshold]) -> None:
        """More seeds for the headline, and for a score that its seed could move across a threshold."""
        spreads = [self._spread(Measure(metric)) for metric in self.trials.experiment.metrics]
        if not np.nan_to_num(spreads).any():
            return
        repeated: set[Point] = set()
        # A mean over more seeds may hand the lowest place to another poisoning.
        for _ in range(FINALISTS):
            wanted = [self.worst(self.plan.budget), *map(self._close_call, thresholds)]
            points = [point for point in wanted if point is not None and point not in repeated]
            self.trials.refit(map(Refit, points), REFITS)
            repeated.update(points)

    def _close_call(self, threshold: Threshold) -> Point | None:
        """The poisoning with the lowest score, if another seed could move that across the threshold."""
        if not (found := self._lowest_refits(threshold)):
            return None
        refit, measure = min(found, key=lambda pair: threshold.measure.metric.sign * self.trials.score(*pair))
        distance = abs(self.trials.score(refit, measure) - threshold.limit)
        return refit.point if distance < _SAFE_SPREADS * max(self._spread(measure), _LEAST_SPREAD) else None

    def _spread(self, measure: Measure) -> float:
        return self._scores(CLEAN, measure.label).spread(measure.metric.name)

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
        refits = (Refit(point) for point in self.pool if point.budget <= budget)
        return [refit for refit in refits if refit in self.trials.table]

    def _scores(self, point: Point, label: Any) -> AttackScores:
        line = {"source": point.source, "target": point.target, "variant": point.variant}
        line |= self.trials.line(point)
        line["seeds"] = len(self.trials.table.get(Refit(point), {}))
        line |= self.trials.summary(Refit(point), label)
        return AttackScores(label=label, **line)


def _for_the_class_at_stake(measure: Measure, trials: Trials, pool: list[Point], budget: int) -> Measure:
    """The class named, else the rare one of two, else the one that loses most on the validation rows."""
    experiment = trials.experiment
    if measure.label is not None or not measure.metric.per_class:
        return measure
    test_rows = experiment.class_sizes["test_rows"]
    if (rare := rare_class(experiment.data)) is not None and test_rows.loc[[rare]].item():
        return measure.for_class(rare)
    validated = [Refit(point, "validation") for point in pool if point.budget <= budget]

    def loss(each: Measure) -> float:
        clean = Refit(CLEAN, "validation")
        worst = next(iter(trials.ranked(validated, each)), clean)
        return np.nan_to_num(each.metric.sign * (trials.score(clean, each) - trials.score(worst, each)))

    steady = test_rows.index[test_rows >= min(FEW_ROWS, test_rows.max())]
    return max((measure.for_class(label) for label in steady), key=loss)
