"""Whose labels disagree with everybody else's?"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError
from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.misreports import Reports
from timberguard.labels.evidence.other_rows import coverage, pair_numbers, softened, with_votes
from timberguard.labels.predictions import OutOfFoldPredictor
from timberguard.models.seeds import resolve_seed
from timberguard.storage import plain

_FALSE_ACCUSATIONS = 0.05
"""A bound on the share of tables in which any honest reporter is accused."""
_ROUNDS = 4
_DOUBTED = 0.3
"""The share of reporters whose rows are left out of training, so that colluders lose their support."""
_FEWEST = 3
"""Of two reporters who disagree, either may be right."""
_BELOW_ANY_REPAIR = 0.3
_MOST_LISTED = 200
_MOST_NAMED = 5


@dataclass(frozen=True)
class Ratings:
    table: pd.DataFrame
    """A line per reporter, the worst first."""
    risk: NDArray[np.float64]
    likely: NDArray[np.intp]
    of_accused: NDArray[np.bool_]


def rate_reporters(
    X: Any,
    y: Any,
    reporters: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    keep: Collection[Hashable] = (),
    random_state: Any = 0,
) -> pd.DataFrame:
    """Rate how far each reporter's labels disagree with what other reporters say of similar rows.

    Parameters
    ----------
    X, y : the rows and their labels
    reporters : who gave each label. Rows without an id serve as others, and are not rated.
    groups : ids, optional
        The item that each row is about, if items have several labels. Default: identical rows are one item.
    keep : column names, optional
        As in `scan`.

    Returns
    -------
    DataFrame indexed by reporter, the worst first
        `rows`; `disagreement`, the share of them to which others would give another label, beside the
        share `expected` on such rows; `estimated_wrong` labels, mostly from `source` to `target`;
        `evidence`, a log likelihood ratio; `score` (high is bad); and `accused`, if the evidence exceeds
        `attrs["threshold"]`. An accusation shows disagreement. It does not show intent.
    """
    if reporters is None:
        raise InputError("reporters must say who gave each label.")
    data = Dataset.of(X, y, reporters=reporters, groups=groups)
    data = with_guessed_roles(data, keep).without_role_columns()
    if pd.isna(data.reporters).all():
        raise InputError("reporters holds no id.")
    return rate(
        data, OutOfFoldPredictor(data.X, data.codes, len(data.classes), resolve_seed(random_state))
    ).table


def reporter_evidence(data: Dataset, predictor: OutOfFoldPredictor) -> Evidence:
    if pd.isna(data.reporters).all():
        return Evidence.none("reporters", "No row names its reporter.", data.codes, reporters=[], accused=[])
    ratings = rate(data, predictor)
    table = ratings.table
    accused = table[table["accused"]]
    details = {
        "count": len(table),
        "accused": plain(accused.index),
        "threshold": plain(table.attrs["threshold"]),
        "false_alarm_rate": _FALSE_ACCUSATIONS,
        "reporters": plain(table.head(max(_MOST_LISTED, len(accused))).reset_index()),
    }
    outcome = Outcome.POISONED if len(accused) else Outcome.NO_EVIDENCE
    rows = ratings.risk, ratings.likely
    return Evidence("reporters", outcome, _summary(table, accused), *rows, details, ratings.of_accused, table)


class _Hearing(NamedTuple):
    """What the others expect of each row's label, and of the classes."""

    expected: NDArray[np.float64]
    balance: NDArray[np.float64]


class _Crowd:
    """The reporters of a table, numbered. Rows without an id share a last number, which is not rated."""

    def __init__(self, data: Dataset, predictor: OutOfFoldPredictor) -> None:
        self.ids, self.who = _numbered(data.reporters)
        self.is_rated = np.arange(self.who.max() + 1) < len(self.ids)
        self._codes, self._predictor, self._item = data.codes, predictor, _items(data, predictor)

    def hear(self, without: NDArray[np.bool_]) -> _Hearing:
        """Each row is judged without these reporters, and without its own."""
        codes, who, predictor, others = self._codes, self.who, self._predictor, ~without[self.who]
        expected = predictor.predict(
            codes, training=others, apart=np.where(self.is_rated[who], who, predictor.point)
        )
        counts = np.bincount(codes[others], minlength=predictor.n_classes) + 1
        voted = with_votes(expected, codes, self._item, who, others)
        return _Hearing(softened(voted), counts / (counts.sum() + 1))


def rate(data: Dataset, predictor: OutOfFoldPredictor) -> Ratings:
    crowd = _Crowd(data, predictor)
    codes, who, is_rated = data.codes, crowd.who, crowd.is_rated
    reports = Reports(codes, who, len(data.classes))
    repeats = pair_numbers(pair_numbers(predictor.point, codes), who)
    weights = 1 / np.bincount(repeats)[repeats]  # The same label for the same row is one statement.
    threshold = float(np.log(len(crowd.ids) / _FALSE_ACCUSATIONS)) if len(is_rated) >= _FEWEST else np.inf
    doubted, covered = np.zeros(len(is_rated), dtype=bool), np.ones(len(codes))
    for _ in range(_ROUNDS):
        case = reports.case(*(hearing := crowd.hear(doubted)), weights)
        before, doubted = doubted, _most_doubted(case.surprise, is_rated)
        if (before == doubted).all():
            break
    if (is_rated & (case.evidence > threshold)).any():
        # Leaving out all who lean one way tilts the rest, so those with no evidence against them return.
        hearing = crowd.hear(doubted & (case.evidence > 0))
        rows = np.flatnonzero((is_rated & (reports.case(*hearing, weights).evidence > threshold))[who])
        if len(rows):
            covered[rows] = coverage(predictor, who, rows)  # Where nobody else labels, nobody disagrees.
        case = reports.case(*hearing, weights * covered)
    accused = is_rated & (case.evidence > threshold)
    truth = reports.flips(hearing.expected, weights * covered)
    truth[np.arange(len(codes)), codes] = 0
    guilt = np.where(accused, 1, expit(case.evidence - np.log(len(crowd.ids))) * is_rated)
    risk, likely = truth.sum(axis=1) * covered * guilt[who], truth.argmax(axis=1)
    table = _tabulate(data, who, hearing.expected, risk, likely).assign(evidence=case.evidence)
    # Evidence comes first. Where there is none, surprise and then disagreement order the reporters.
    strength = np.minimum(case.surprise, np.logaddexp(case.evidence, 0) + threshold / 3)
    table = table.assign(score=np.logaddexp(strength, 0) + table["disagreement"], accused=accused)
    table = (
        table[is_rated].set_axis(crowd.ids).sort_values(["accused", "score"], ascending=False, kind="stable")
    )
    table.attrs = {"threshold": threshold, "false_alarm_rate": _FALSE_ACCUSATIONS}
    return Ratings(table, np.where(accused[who], risk, risk.clip(0, _BELOW_ANY_REPAIR)), likely, accused[who])


def _numbered(reporters: Any) -> tuple[pd.Index, NDArray[np.intp]]:
    """The ids, the largest first, and each row's number among them. Rows without one come last, together."""
    seen, ids = pd.factorize(reporters)
    order = np.lexsort((ids.astype(str), -np.bincount(seen[seen >= 0])))
    return pd.Index(ids[order], name="reporter").infer_objects(), np.append(np.argsort(order), len(ids))[seen]


def _items(data: Dataset, predictor: OutOfFoldPredictor) -> NDArray[np.intp]:
    if data.groups is None:
        return predictor.point
    groups = pd.factorize(data.groups)[0]
    return np.where(groups < 0, predictor.point, len(predictor.points) + groups)


def _most_doubted(surprise: np.ndarray, is_rated: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The worst few and all who look likelier to flip than not, but fewer than half."""
    ranked = np.argsort(-np.where(is_rated, surprise, -np.inf), kind="stable")
    count = max(int(_DOUBTED * len(ranked)), np.count_nonzero(is_rated & (surprise > np.log(1 / _DOUBTED))))
    return np.isin(np.arange(len(ranked)), ranked[: min(count, (len(ranked) - 1) // 2)])


def _tabulate(
    data: Dataset, who: NDArray[np.intp], expected: np.ndarray, risk: np.ndarray, likely: NDArray[np.intp]
) -> pd.DataFrame:
    sizes, wrong = np.bincount(who), np.bincount(who, risk)
    flows = pd.DataFrame({"who": who, "source": likely, "target": data.codes, "chance": risk})
    flows = flows.groupby(["who", "source", "target"], as_index=False).sum()
    main = flows.sort_values(["who", "chance"], kind="stable").drop_duplicates("who", keep="last")
    direction = {
        end: pd.Series(data.labels.decode(main[end]).tolist(), dtype=object).where(wrong >= 0.5, None)
        for end in ("source", "target")
    }
    return pd.DataFrame(
        {
            "rows": sizes,
            "disagreement": 1 - np.bincount(who, expected[np.arange(len(who)), data.codes]) / sizes,
            "expected": 1 - np.bincount(who, np.square(expected).sum(axis=1)) / sizes,
            "estimated_wrong": wrong.round().astype(int),
            **direction,
        }
    )


def _summary(table: pd.DataFrame, accused: pd.DataFrame) -> str:
    if np.isinf(table.attrs["threshold"]):
        return f"It takes {_FEWEST} reporters to tell which of them disagrees with the others."
    if accused.empty:
        return f"None of the {len(table):,} reporters disagrees with the others by more than chance."
    names = ", ".join(map(str, accused.index[:_MOST_NAMED])) + ", ..." * (len(accused) > _MOST_NAMED)
    return (
        f"The labels of {len(accused):,} of {len(table):,} reporters ({names}) disagree with what others say "
        f"of similar rows, in about {accused['estimated_wrong'].sum():,} rows."
    )
