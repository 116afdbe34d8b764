"""The scan itself, on class codes: each row's risk, and the flips that the data shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from timberguard.diagnostics.scan.contamination import decide, investigate
from timberguard.diagnostics.scan.smoothers import SHARP, VIEWS, Views
from timberguard.diagnostics.scan.suspicion import Finding, Support, Suspicion, chances, in_order_of
from timberguard.errors import InputError

MOST_CLASSES = 200
SMALLEST_CLASS = 10
_SHARE_KEPT = 0.1
_FALSE_ALARM_RATE = 0.005
_LEAST_AGREEMENT = 0.02


@dataclass(frozen=True)
class Assessment:
    """Arrays with an entry per row."""

    risk: np.ndarray
    origin: np.ndarray
    """The class that the row most likely had, if it was flipped."""
    implicated: np.ndarray
    """The data shows flips from the row's `origin`, and its class can spare it."""
    disagreement: np.ndarray
    """A column per view: the share of similar rows that carry another label."""

    @property
    def flagged(self) -> np.ndarray:
        return self.implicated & (self.risk > 0.5)


def assess(
    X: Any,
    codes: np.ndarray,
    trusted: np.ndarray,
    *,
    source: int | None,
    target: int | None,
    seed: int,
    progress: Callable[[int, int], None] | None = None,
) -> Assessment:
    sizes = np.bincount(codes)
    if len(sizes) > MOST_CLASSES:
        raise InputError(f"y has {len(sizes):,} classes; a scan takes at most {MOST_CLASSES}.")
    if source is not None and source == target:
        raise InputError("The source and the target must be different classes.")
    exposed = ~trusted if target is None else ~trusted & (codes == target)
    sources = [
        code
        for code in (range(len(sizes)) if source is None else [source])
        if sizes[code] >= SMALLEST_CLASS and (exposed & (codes != code)).any()
    ]
    significance = _FALSE_ALARM_RATE / max(len(sources), 1)
    cases = {}
    with threadpool_limits(1):  # sums in one order, whatever the number of cores
        views = Views(X, np.where(sizes[codes] < SMALLEST_CLASS, -1, codes), np.random.default_rng(seed))
        for code in sources:
            suspicion = Suspicion(codes == code, exposed & (codes != code), trusted, views, significance)
            cases[code] = investigate(suspicion, codes)
            if progress:
                progress(len(cases), len(sources))
        findings = decide(cases, codes, told=source is not None or target is not None)
        return _combine(findings, codes, views)


def _combine(findings: dict[int, Finding], codes: np.ndarray, views: Views) -> Assessment:
    total_odds, top_odds = np.zeros((2, len(codes)))
    origin, implicated = codes.copy(), np.zeros(len(codes), dtype=bool)
    for code, finding in findings.items():
        likelier = finding.odds > top_odds
        origin[likelier], implicated[likelier] = code, finding.support is not Support.NONE
        top_odds = np.maximum(top_odds, finding.odds)
        total_odds += finding.odds
    disagreement = _disagreement(views, codes)
    if codes.max() > 1:
        total_odds = _weigh_own_labels(total_odds, implicated, disagreement)
    risk = chances(total_odds)
    return Assessment(risk, origin, implicated & ~_core_rows(codes, risk), disagreement)


def _weigh_own_labels(odds: np.ndarray, implicated: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
    """Among several classes, a row can resemble another class and yet fit its own label well."""
    agreement = 1 - np.average(disagreement, axis=1, weights=SHARP)
    scores = odds / agreement.clip(_LEAST_AGREEMENT) ** 2
    # Rows trade odds only with their like, so that the count of flips stays what the evidence shows.
    return in_order_of(scores, odds, implicated) + in_order_of(scores, odds, ~implicated)


def _disagreement(views: Views, codes: np.ndarray) -> np.ndarray:
    agreement = np.empty((len(codes), len(VIEWS)))
    for code in np.unique(codes):
        rows = codes == code
        agreement[rows] = views.predict(rows)[rows]
    return (1 - agreement).clip(0, 1)


def _core_rows(codes: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """The least suspect rows of each class. They are never flagged, so that no class is erased."""
    core = np.zeros(len(codes), dtype=bool)
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        count = max(SMALLEST_CLASS, int(_SHARE_KEPT * len(rows)))
        core[rows[np.argsort(risk[rows], kind="stable")[:count]]] = True
    return core
