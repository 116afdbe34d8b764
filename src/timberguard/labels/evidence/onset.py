"""When did the labels change?"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.geometry.one_thread import thread_pools
from timberguard.labels.evidence.change import Change, expected_from
from timberguard.labels.evidence.difference import (
    Sides,
    compare,
    contrasts,
    sample_by_size,
    similarities,
)
from timberguard.labels.evidence.finding import FALSE_ALARMS, Evidence, Outcome
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.predictions import OutOfFoldPredictor

_PERIODS = 50
_SEARCH_COST = 10
"""Searching all runs of periods is taken to be as many separate tests as this for each period."""
_SHORT_START = 0.25
"""Of two parts that differ, the later is the changed one, unless the earlier holds less than this."""


def time_evidence(data: Dataset, predictor: OutOfFoldPredictor, seed: int) -> Evidence:
    """A change is only disputed, because labels that changed honestly look the same."""
    assert data.times is not None
    known = ~pd.isna(data.times)
    moments, moment = np.unique(data.times[known], return_inverse=True)
    moment = _spread(moment, known)
    if len(moments) < 2:
        return Evidence.none("time", "The rows have no two times to compare.", data.codes)
    period = _periods(moment)
    expected = predictor.predict(data.codes, training=known).astype(float)
    first, last = _oddest_run(predictor, np.eye(predictor.n_classes)[data.codes] - expected, period, seed)
    sides = _sides(period, first, last)
    p_value = compare(predictor, data.codes, sides, seed).p_value
    n_periods = period.max() + 1
    p_value = min(1.0, p_value * min(_SEARCH_COST * n_periods, n_periods * (n_periods - 1) / 2))
    details: dict[str, Any] = {"p_value": p_value, "false_alarm_rate": FALSE_ALARMS}
    if p_value > FALSE_ALARMS:
        details["periods"] = _timeline(data, period, expected)
        return Evidence.none("time", "The labels show no change over time.", data.codes, **details)
    first, last = _sharpened(predictor, data.codes, moment, sides)
    sides = _sides(moment, first, last)
    change = Change.between(predictor, data.codes, sides, compare(predictor, data.codes, sides, seed))
    onset, end = shown_time(moments[first]), shown_time(moments[last]) if last < len(moments) - 1 else None
    details |= {"onset": onset, "end": end}
    details["periods"] = _timeline(data, period, expected_from(predictor, data.codes, sides.old))
    when = f"since {onset} differ from earlier" if end is None else f"from {onset} to {end} differ from other"
    summary = f"The labels {when} ones."
    return Evidence("time", Outcome.DISPUTED, summary, change.risk, change.likely, details, sides.new, period)


def _spread(values: NDArray[np.intp], known: NDArray[np.bool_]) -> NDArray[np.intp]:
    spread = np.full(len(known), -1)
    spread[known] = values
    return spread


def _periods(moment: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number periods of about equal rows. Rows of one moment stay together, and unknown ones have -1."""
    sizes = np.bincount(moment[moment >= 0])
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    return np.append(np.unique((middles * _PERIODS).astype(int), return_inverse=True)[1], -1)[moment]


def _sides(step: NDArray[np.intp], first: int, last: int) -> Sides:
    inside = (first <= step) & (step <= last)
    return Sides(inside, ~inside & (step >= 0))


def _oddest_run(
    predictor: OutOfFoldPredictor, residuals: np.ndarray, period: NDArray[np.intp], seed: int
) -> tuple[int, int]:
    """The first and last period of the run in which similar rows' residuals lean together most."""
    sizes = np.bincount(period[period >= 0])
    first, last = np.triu_indices(len(sizes))
    inside = (first[:, None] <= np.arange(len(sizes))) & (np.arange(len(sizes)) <= last[:, None])
    share = inside @ sizes / sizes.sum()
    is_open = last == len(sizes) - 1
    allowed = np.where(
        first == 0, share < _SHORT_START, np.where(is_open, share <= 1 - _SHORT_START, share < 0.5)
    )
    contrast = (inside[allowed] - share[allowed, None]) / np.sqrt(share * (1 - share))[allowed, None]
    with thread_pools().limit(limits=1):
        agreement = _residual_agreement(predictor, residuals, period, np.random.default_rng(seed))
    best = np.argmax(((contrast @ agreement) * contrast).sum(axis=1))
    return int(first[allowed][best]), int(last[allowed][best])


def _residual_agreement(
    predictor: OutOfFoldPredictor, residuals: np.ndarray, period: NDArray[np.intp], rng: np.random.Generator
) -> np.ndarray:
    """For each pair of periods, how far the residuals of their similar rows agree."""
    known, n_periods = period >= 0, period.max() + 1
    cell = pair_numbers(predictor.point[known], period[known])
    _, first, copies = np.unique(cell, return_index=True, return_counts=True)
    totals = [np.bincount(cell, column) for column in contrasts(residuals[known]).T]
    terms = np.column_stack(totals) / np.sqrt(copies)[:, None]
    scales = sample_by_size(np.abs(terms).sum(axis=1), predictor.n_classes, rng)
    rows = np.flatnonzero(known)[first[scales > 0]]
    terms, total = (terms * scales[:, None])[scales > 0], np.zeros((n_periods, n_periods))
    for coordinates in similarities(predictor, predictor.point[rows]):
        products = np.zeros_like(total)
        for column in terms.T:
            sums = sparse.csr_array((column, (period[rows], np.arange(len(rows)))), (n_periods, len(rows)))
            sums = sums @ coordinates
            products += sums @ sums.T
        with_itself = (coordinates * coordinates).sum(axis=1) * np.square(terms).sum(axis=1)
        products -= np.diag(np.bincount(period[rows], with_itself, n_periods))
        total += products / (np.median(np.abs(products)) + 1e-12)
    return total


def _sharpened(
    predictor: OutOfFoldPredictor, codes: NDArray[np.intp], moment: NDArray[np.intp], sides: Sides
) -> tuple[int, int]:
    """The first and last moment of the run whose labels are likeliest under the new side's model."""
    rows, known = np.arange(len(codes)), moment >= 0
    new, old = (expected_from(predictor, codes, side)[rows, codes] for side in sides)
    ratios = np.log(new / old)
    ratios -= (ratios[sides.new].mean() + ratios[sides.old].mean()) / 2
    totals = np.concatenate([[0], np.bincount(moment[known], ratios[known]).cumsum()])
    gains = totals[1:] - np.minimum.accumulate(totals[:-1])
    last = int(gains.argmax())
    first = int(totals[: last + 1].argmin())
    if np.mean(moment > last) < 1 / _PERIODS:  # Too few rows follow to show that it has ended.
        last = len(gains) - 1
    if first == 0 and last == len(gains) - 1:
        return moment[sides.new].min(), moment[sides.new].max()
    return first, last


def _timeline(data: Dataset, period: NDArray[np.intp], expected: np.ndarray) -> list[dict[str, Any]]:
    """For each period, its labels' disagreement with those expected, beside the usual for such rows."""
    rows = pd.DataFrame(
        {
            "time": data.times,
            "disagreement": 1 - expected[np.arange(len(data)), data.codes],
            "expected": 1 - np.square(expected).sum(axis=1),
        }
    )
    return [
        {"start": shown_time(part["time"].min()), "end": shown_time(part["time"].max()), "rows": len(part)}
        | {name: round(float(part[name].mean()), 4) for name in ("disagreement", "expected")}
        | {"estimated_wrong": 0.0}
        for _, part in rows[period >= 0].groupby(period[period >= 0])
    ]


def shown_time(time: Any) -> str | float:
    """A date as ISO text, or a number."""
    if isinstance(time, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(time)).removesuffix(" 00:00:00")
    return int(time) if float(time).is_integer() else float(time)
