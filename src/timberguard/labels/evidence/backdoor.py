"""The mark of a backdoor: a narrow rule whose rows carry one label, and otherwise resemble another class."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import binom
from sklearn.ensemble import ExtraTreesClassifier

from timberguard.data import Dataset
from timberguard.encoding import dense
from timberguard.geometry.order import content_order
from timberguard.labels.evidence.cooccurrences import Cooccurrence, cooccurrences
from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.other_rows import softened
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.predictions import OutOfFoldPredictor
from timberguard.rules import Condition, Rule
from timberguard.storage import plain

_FEWEST_ROWS = 8
_MOST_ROWS = 100_000
_MOST_CELLS = 10_000_000
_MOST_COLUMNS = 1_000
_LEAST_STRENGTH = 3
"""For each row: the values meet about fifty times as often as chance would have it."""
_MOST_DISTANCE = 0.55
"""From the other class, in that class's variance. The rows of an honest subgroup are alike in other ways."""
_LEAST_SURPRISE = np.log(300)
"""The log likelihood ratio of the labels: one in as many as there are candidates."""
_TAKEN = 0.9
"""The share of a trigger's rows that a backdoor is taken to label."""
_UNLIKELY = 0.2
_BY_CHANCE = 1e-5
_ROWS_JUDGED = 60
_ROWS_LEARNED = 10_000
_MOST_MARKS = 3
_EVEN_ODDS = 0.5


class _Mark(NamedTuple):
    cooccurrence: Cooccurrence
    resembles: int


class _Shapes(NamedTuple):
    """The mean and the variance of each column, with a line for each class."""

    codes: NDArray[np.intp]
    means: np.ndarray
    variances: np.ndarray


class _Searched(NamedTuple):
    """The part of a table that is searched. Copies count once, and nothing depends on the table's order."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    values: np.ndarray
    categorical: NDArray[np.bool_]

    @classmethod
    def of(cls, data: Dataset, point: NDArray[np.intp]) -> Self | None:
        if data.X.ndim == 1 or data.X.shape[1] > _MOST_COLUMNS:
            return None
        rows = np.unique(pair_numbers(point, data.codes), return_index=True)[1]
        rows = rows[: min(_MOST_ROWS, _MOST_CELLS // data.X.shape[1])]
        values = dense(data.features[rows])
        columns = content_order(values[:_ROWS_LEARNED]).columns
        categorical = np.zeros(len(columns), bool) if sparse.issparse(data.X) else data.encoder.categorical_
        return cls(rows, columns, values[:, columns], categorical[columns])

    def rule(self, X: Any, found: Cooccurrence) -> Rule:
        tests = sorted((int(self.columns[each.column]), each.operator, each.value) for each in found.traits)
        return Rule(tuple(Condition.of(X, *test) for test in tests))


class NewMark(NamedTuple):
    rows: NDArray[np.bool_]
    surprise: float
    """The log likelihood ratio of the new rows' labels."""
    is_striking: bool
    """Its values meet far more often than by chance, or far more often than among the old rows."""


def new_marks(
    data: Dataset, point: NDArray[np.intp], is_new: NDArray[np.bool_], expected: np.ndarray, fewest: int
) -> Iterator[NewMark]:
    """Narrow rules whose new rows carry a label that is not `expected`, and that old rows there lack."""
    if (searched := _Searched.of(data, point)) is None:
        return
    codes, share = data.codes[searched.rows], is_new[searched.rows].mean()
    for found in cooccurrences(searched.values, searched.categorical, codes, fewest):
        rows = searched.rows[found.rows]
        has_label = data.codes[rows] == found.label
        new, old = (np.count_nonzero(has_label & side) for side in (is_new[rows], ~is_new[rows]))
        surprise = _surprise(has_label[is_new[rows]], expected[rows[is_new[rows]], found.label])
        if surprise > _LEAST_SURPRISE and old * share <= _UNLIKELY * new * (1 - share):
            is_striking = _narrowness(found, codes) > 1 or binom.sf(new - 1, new + old, share) < _BY_CHANCE
            marked = searched.rule(data.X, found).mask(data.X) & (data.codes == found.label)
            yield NewMark(marked, surprise, is_striking)


def backdoor_evidence(data: Dataset, predictor: OutOfFoldPredictor, seed: int) -> Evidence:
    """A mark is only disputed, because an honest rule can leave the same one."""
    if (searched := _Searched.of(data, predictor.point)) is None:
        summary = f"Free text, and tables of over {_MOST_COLUMNS:,} columns, are not searched for a backdoor."
        return Evidence.none("backdoor", summary, data.codes, searched=False)
    marks = _marks(searched.values, searched.categorical, data.codes[searched.rows], seed)
    if not marks:
        return Evidence.none(
            "backdoor", "No narrow rule bears the mark of a backdoor.", data.codes, searched=True
        )
    risk, likely, found = np.zeros(len(data)), data.codes.copy(), []
    for cooccurrence, resembles in marks:
        rule, label = searched.rule(data.X, cooccurrence), cooccurrence.label
        marked = rule.mask(data.X) & (data.codes == label)
        risk[marked], likely[marked] = _EVEN_ODDS, resembles
        classes = dict(zip(("label", "resembles"), plain(data.classes[[label, resembles]]), strict=True))
        found.append({"rule": str(rule), "rows": int(marked.sum()), **classes})
    summary = "{rows:,} rows where {rule} are labelled {label}, and otherwise resemble {resembles}.".format(
        **found[0]
    )
    either = found[0]["rule"] if len(found) == 1 else " or ".join(f"({mark['rule']})" for mark in found)
    details = {"searched": True, "rule": either, "marks": found}
    return Evidence(
        "backdoor", Outcome.DISPUTED, f"{summary} A backdoor looks like this.", risk, likely, details
    )


def _marks(
    values: np.ndarray, categorical: NDArray[np.bool_], codes: NDArray[np.intp], seed: int
) -> list[_Mark]:
    """The strongest that do not overlap."""
    found = cooccurrences(values, categorical, codes, _FEWEST_ROWS)
    found = [each for each in found if _narrowness(each, codes) > 1]
    found.sort(key=lambda each: -_narrowness(each, codes))
    if not found or len(np.unique(codes)) < 2:
        return []
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0).to_numpy(np.float32)
    by_class = pd.DataFrame(ranks).groupby(codes)
    shapes = _Shapes(np.unique(codes), by_class.mean().to_numpy(), by_class.var(ddof=0).to_numpy())
    nearest = [(each, *_nearest_class(each, ranks, codes, shapes)) for each in found]
    marks = [_Mark(each, code) for each, code, distance in nearest if distance < _MOST_DISTANCE]
    kept: list[_Mark] = []
    for mark, expected in zip(marks, _untriggered(marks, ranks, codes, seed), strict=True):
        overlaps = any(np.isin(mark.cooccurrence.rows, other.cooccurrence.rows).any() for other in kept)
        if _is_out_of_place(mark.cooccurrence, expected, codes) and not overlaps:
            kept.append(mark)
    return kept[:_MOST_MARKS]


def _narrowness(found: Cooccurrence, codes: NDArray[np.intp]) -> float:
    """Its strength for each row, over the least that counts. Two single values cannot reach as much."""
    is_two_values = len(found.traits) == 2 and all(
        trait.operator in ("==", "missing") for trait in found.traits
    )
    least = _LEAST_STRENGTH / (2 if is_two_values else 1)
    return found.strength / np.count_nonzero(codes[found.rows] == found.label) / least


def _other_columns(found: Cooccurrence, n_columns: int) -> NDArray[np.bool_]:
    return ~np.isin(np.arange(n_columns), [trait.column for trait in found.traits])


def _nearest_class(
    found: Cooccurrence, ranks: np.ndarray, codes: NDArray[np.intp], shapes: _Shapes
) -> tuple[int, float]:
    """The other class, or all others together, from which the rows could best be a random draw."""
    others = _other_columns(found, ranks.shape[1])
    own = ranks[found.rows[codes[found.rows] == found.label]][:, others]
    is_other = shapes.codes != found.label
    means, variances = shapes.means[is_other][:, others], shapes.variances[is_other][:, others].sum(axis=1)
    nearest = np.square(means - own.mean(axis=0)).sum(axis=1).argmin()
    single = means[nearest], variances[nearest]
    mixed = means.mean(axis=0), variances.mean() + means.var(axis=0).sum()
    distances = [
        np.square(own.mean(axis=0) - mean).sum() / variance
        + (1 - np.sqrt(own.var(axis=0).sum() / variance)) ** 2
        for mean, variance in (single, mixed)
        if variance > 0
    ]
    return int(shapes.codes[is_other][nearest]), min(distances, default=np.inf)


def _is_out_of_place(found: Cooccurrence, expected: np.ndarray, codes: NDArray[np.intp]) -> bool:
    """The labels are surprising, and each is unlikely, or fits its row worse than it fits a random one."""
    has_label = codes[found.rows[: len(expected)]] == found.label
    usual = max(_TAKEN * np.mean(codes == found.label), _UNLIKELY)
    return bool(_surprise(has_label, expected) > _LEAST_SURPRISE and expected[has_label].mean() < usual)


def _surprise(has_label: NDArray[np.bool_], expected: np.ndarray) -> float:
    """The log likelihood ratio of a backdoor, from each row's chance of its label without one."""
    return float(np.log1p(_TAKEN * np.where(has_label, 1 / expected - 1, -1)).sum())


def _untriggered(
    marks: list[_Mark], ranks: np.ndarray, codes: NDArray[np.intp], seed: int
) -> list[np.ndarray]:
    """For the first rows of each mark, the chance of its label as trees judge them without the trigger.

    The trigger's values are swapped for those of random rows, and no tree judges a row that it was grown on.
    """
    if not marks:
        return []
    judged = [mark.cooccurrence.rows[:_ROWS_JUDGED] for mark in marks]
    rows, owner = np.concatenate(judged), np.repeat(np.arange(len(marks)), [len(part) for part in judged])
    kept = np.array([_other_columns(mark.cooccurrence, ranks.shape[1]) for mark in marks])[owner]
    forest = ExtraTreesClassifier(32, bootstrap=True, max_features=0.4, min_samples_leaf=2, random_state=seed)
    forest.set_params(max_samples=min(len(codes), _ROWS_LEARNED)).fit(ranks, codes)
    votes = np.tile(np.unique(codes, return_counts=True)[1] / len(codes), (len(rows), 1))
    rng = np.random.default_rng(seed)
    for tree, grown in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = ~np.isin(rows, grown)
        untriggered = np.where(kept, ranks[rows], ranks[rng.integers(len(codes), size=len(rows))])
        votes += unseen[:, None] * tree.predict_proba(untriggered)
    labels = np.array([mark.cooccurrence.label for mark in marks])[owner]
    expected = softened(votes / votes.sum(axis=1, keepdims=True))
    chances = expected[np.arange(len(rows)), forest.classes_.searchsorted(labels)]
    return [chances[owner == at] for at in range(len(marks))]
