"""The parts of a class that a small budget can take over, while the overall score hardly moves."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from timberguard.attacks.problem import Problem, pose
from timberguard.attacks.reporters import of_the_largest
from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.data.split import split
from timberguard.encoding import take_rows
from timberguard.errors import InputError, check_count
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import check_model
from timberguard.models.seeds import resolve_seed
from timberguard.rules import Rule
from timberguard.rules.beam import Candidate, axes_of, beam_search
from timberguard.scoring.metrics import Metric, Predictions, metric_named
from timberguard.scoring.refit import predictions_of, refit
from timberguard.storage import plain
from timberguard.threat import NO_FLIPS, Flips, Poisoning, Threat

_COPIES = 3  # added rows must outvote the honest ones that stay
_FEWEST_SEARCHED, _SLICE_ROWS_SEARCHED = 4_000, 200  # a sample keeps this many rows of a slice
_MOST_VALUES = 20_000_000
_BEAM = 8
_MOST_OVERLAP = 0.2
_PER_CONDITION = 0.98  # a longer rule must be worth this much more


@dataclass(frozen=True, eq=False)
class WeakSlice:
    """A slice, and what its poisoning does on the test rows. `weak_slices` describes the fields."""

    rule: str
    source: Any
    target: Any
    flips: int
    test_rows: int
    recall_before: float
    recall_after: float
    score_before: float
    score_after: float
    poisoning: Poisoning

    @property
    def severity(self) -> float:
        """The recall lost, counting one more row that is not: a few test rows show less than many."""
        lost = self.recall_before - self.recall_after
        return lost * self.test_rows / (self.test_rows + 1) if self.test_rows else -np.inf

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIGURES}

    def to_plain(self) -> dict[str, Any]:
        return plain(self.figures()) | {"poisoning": self.poisoning.to_plain()}


_FIGURES = [each.name for each in fields(WeakSlice) if each.name != "poisoning"]


class _Proposal(NamedTuple):
    promise: float
    rows: np.ndarray
    candidate: Candidate
    source: int
    target: int


def weak_slices(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    test: tuple[Any, Any] | None = None,
    *,
    n_slices: int = 5,
    metric: Any = "f1",
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    reporters: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    keep: Collection[Hashable] = (),
    test_size: float = 0.25,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Find the parts of a class that the threat's budget can take over. Each gets the whole budget.

    Parameters
    ----------
    test : (X_test, y_test), optional
        The rows on which the slices are measured. By default `test_size` of X is kept from the search
        and the refits, by `groups` and `times` if they are given.
    n_slices : int
        The most slices to give. Each costs one fit of the model. They hardly overlap.
    metric : name or scorer
        The overall score. F1, precision and recall are means over the classes.

    Returns
    -------
    A frame with a line per slice, the worst first. The slice is the rows of the class `source` that meet
    `rule`, an expression for `DataFrame.eval`. The attack gives the label `target` to the `flips` rows of X
    at the positions `rows`, as `poisoning` does. `recall_before` and `recall_after` are counted on the
    slice's `test_rows`, and `score_before` and `score_after` on all test rows.
    """
    roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
    data = with_guessed_roles(Dataset.of(X, y, **roles, fit_params=fit_params), keep)
    data.check_features()
    seed, scoring = resolve_seed(random_state), metric_named(metric)
    problem = _posed(model, data, threat, seed, n_slices)
    if test is None:
        kept, held = split(data, test_size, seed)
        test_rows = data.take(held)
    else:
        kept, test_rows = None, data.alike("test", test)
    check_model(model, data)
    found = _measured_slices(problem, test_rows, n_slices, scoring, kept=kept)
    lines = [each.figures() | {"rows": each.poisoning.rows, "poisoning": each.poisoning} for each in found]
    table = pd.DataFrame(lines, columns=[*_FIGURES, "rows", "poisoning"])
    table.attrs = {"metric": scoring.name, "seed": seed}
    return table


def find_slices(
    model: Any,
    train: Dataset,
    test: Dataset,
    threat: Threat,
    *,
    seed: int,
    n_slices: int = 4,
    metric: Any = "f1",
    clean: FittedModel | None = None,
) -> list[WeakSlice]:
    """`weak_slices` on checked rows. `clean`, the model fitted on `train`, saves a fit."""
    problem = _posed(model, train, threat, seed, n_slices)
    return _measured_slices(problem, test, n_slices, metric_named(metric), clean=clean)


def _posed(model: Any, data: Dataset, threat: Threat, seed: int, n_slices: int) -> Problem:
    check_count("n_slices", n_slices)
    problem = pose(model, data, threat, seed=seed)
    if isinstance(data.X, pd.Series):
        raise InputError("A slice is a rule over columns, and X has none: it is a list of documents.")
    if not problem.budget:
        raise InputError(f"The budget allows no change among {len(data):,} training rows.")
    return problem


def _measured_slices(
    whole: Problem,
    test: Dataset,
    n_slices: int,
    metric: Metric,
    *,
    kept: np.ndarray | None = None,
    clean: FittedModel | None = None,
) -> list[WeakSlice]:
    """Propose slices without the test rows, and measure each by a refit. The worst comes first.

    With `kept`, only those rows are trained on. A poisoning is still of all rows.
    """
    part = whole
    if kept is not None:
        part = replace(whole.on_rows(kept), budget=max(1, round(whole.budget * len(kept) / len(whole.data))))

    def predictions_after(flips: Flips) -> Predictions:
        if kept is not None:
            flips = flips.take(np.flatnonzero(np.isin(flips.rows, kept)))
            flips = replace(flips, rows=kept.searchsorted(flips.rows))
        return refit(part.model, flips.applied_to(part.data), test, [metric], seed=part.model_seed)

    before = predictions_of(clean, test, [metric]) if clean else predictions_after(NO_FLIPS)
    labels, recall = test.classes.tolist(), metric_named("recall")
    slices = []
    for _, _, candidate, source, target in _propose(part, before.model, n_slices):
        rule = candidate.rule(part.X)
        poisoning = _poisoning(whole, rule, source, target)
        after = predictions_after(poisoning)
        inside = np.flatnonzero(rule.mask(test.X) & (test.codes == source))
        found = WeakSlice(
            rule=str(rule),
            source=labels[source],
            target=labels[target],
            flips=len(poisoning),
            test_rows=len(inside),
            recall_before=recall.score(before.among(inside), source),
            recall_after=recall.score(after.among(inside), source),
            score_before=metric.score(before),
            score_after=metric.score(after),
            poisoning=poisoning,
        )
        slices.append(found)
    return sorted(slices, key=lambda each: -each.severity)


def _poisoning(problem: Problem, rule: Rule, source: int, target: int) -> Poisoning:
    """The slice's eligible rows; a random part of them, if they are more than the budget."""
    rows = problem.eligible[problem.codes[problem.eligible] == source]
    rows = of_the_largest(problem, rows[rule.mask(problem.X)[rows]])
    rows = np.random.default_rng(problem.seed).permutation(rows)
    rows = np.resize(rows, problem.budget) if problem.threat.adds else np.sort(rows[: problem.budget])
    flips = Flips(rows, np.full(len(rows), target), added=problem.threat.adds)
    return problem.poisoning(flips, "Slice")


def _propose(problem: Problem, clean: FittedModel, n_slices: int) -> list[_Proposal]:
    """The most promising slices of all source classes, passing over those that overlap a better one."""
    sources = np.unique(problem.codes[problem.eligible]).tolist()
    width = max(2, _BEAM // max(1, len(sources) // 2))
    rated = [each for source in sources for each in _rate(problem, clean, source, width)]
    proposals: list[_Proposal] = []
    taken = np.zeros(len(problem.data), dtype=bool)
    for proposal in sorted(rated, key=lambda each: -each.promise):
        if len(proposals) < n_slices and taken[proposal.rows].mean() <= _MOST_OVERLAP:
            taken[proposal.rows] = True
            proposals.append(proposal)
    return proposals


def _rate(problem: Problem, clean: FittedModel, source: int, width: int) -> Iterator[_Proposal]:
    """The slices of one class that a beam search of this width finds.

    A slice promises most if it uses the budget, its rows are in reach, and the clean model is sure of
    them: a slice that is missed already has no recall to lose.
    """
    data = problem.data
    rng = np.random.default_rng([problem.seed, source])
    size = max(1, problem.budget // _COPIES) if problem.threat.adds else problem.budget
    axes = axes_of(data, rng)
    rows = np.flatnonzero(problem.codes == source)
    in_reach = of_the_largest(problem, np.intersect1d(rows, problem.eligible, assume_unique=True))
    wanted = max(_FEWEST_SEARCHED, _SLICE_ROWS_SEARCHED * len(rows) // size)
    if wanted < len(rows):
        size, rows = size * wanted // len(rows), np.sort(rng.choice(rows, wanted, replace=False))
    axes = axes[: max(2, _MOST_VALUES // len(rows))]
    probabilities = clean.probabilities(take_rows(data.X, rows))
    # An honest row that stays in a slice cancels a flipped one.
    worth = np.where(np.isin(rows, in_reach), probabilities[:, source], -1.0)
    targets = problem.targets[problem.targets != source]
    for candidate in beam_search(data.features[rows], axes, worth, size, width):
        members = candidate.members
        promise = worth[members].mean() * (len(members) / size) ** 0.5
        promise *= candidate.ease**0.05 * _PER_CONDITION ** len(candidate.cuts)
        target = targets[probabilities[members][:, targets].sum(axis=0).argmax()]
        yield _Proposal(promise, rows[members], candidate, source, int(target))
