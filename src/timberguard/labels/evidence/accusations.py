"""Whose labels disagree with everybody else's by more than honest error?"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.evidence.misreports import Misreports
from timberguard.labels.evidence.other_rows import coverage
from timberguard.labels.evidence.rings import Ring, find_rings
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import MOST_SLIPS, Crowd, fit_noise

FALSE_ACCUSATIONS = 0.02
"""A bound on the share of tables in which any honest reporter is accused alone."""
FEWEST_REPORTERS = 3
"""Of two reporters who disagree, either may be right."""
_DOUBTED = 0.3
"""The share of reporters whose rows are left out of training at first, so that colluders lose their support."""


@dataclass(frozen=True)
class Accusations:
    """Arrays have an entry per reporter, but for `expected` and `covered`, which have one per row."""

    evidence: np.ndarray
    threshold: float
    accused: NDArray[np.bool_]
    disputed: NDArray[np.bool_]
    """They disagree beyond chance, but as someone would who gets different cases."""
    rings: list[Ring]
    expected: np.ndarray
    """The chance of each label, from the other reporters."""
    covered: np.ndarray
    """From 0 to 1, how far others label the same place."""
    distances: np.ndarray | None
    """Between the classes, if they are grades."""

    @classmethod
    def of(cls, labels: GivenLabels, misreports: Misreports, covered: np.ndarray) -> Self:
        n_reporters = labels.who.max() + 1
        is_rated = (np.arange(n_reporters) < len(labels.ids)) & (n_reporters >= FEWEST_REPORTERS)
        threshold = float(np.log(is_rated.sum() / FALSE_ACCUSATIONS)) if is_rated.any() else np.inf
        accused = is_rated & (misreports.evidence > threshold)
        rings = find_rings(labels, misreports) if is_rated.any() else []
        for ring in rings:
            accused[ring.members] = True
        disputed = is_rated & ~accused & (misreports.doubt > threshold)
        expected, distances = misreports.expected, misreports.distances
        return cls(misreports.evidence, threshold, accused, disputed, rings, expected, covered, distances)

    def without(self, cleared: NDArray[np.bool_]) -> Self:
        rings = [ring._replace(members=ring.members[~cleared[ring.members]]) for ring in self.rings]
        rings = [ring for ring in rings if len(ring.members)]
        return replace(self, accused=self.accused & ~cleared, disputed=self.disputed & ~cleared, rings=rings)

    def sources(self) -> NDArray[np.intp]:
        """For each reporter, whose confusion matrix they have. A ring shares one."""
        sources = np.arange(len(self.accused))
        for ring in self.rings:
            sources[ring.members] = ring.members[0]
        return sources


def accuse_by_votes(labels: GivenLabels, others: Crowd) -> Accusations:
    """In a crowd that often errs, an honest reporter may err twice as often."""
    errors = 1 - others.truth.mean(axis=0) @ others.rates.diagonal()
    misreports = Misreports(labels, others, float(np.clip(errors, MOST_SLIPS, 0.5)), labels.weights)
    return Accusations.of(labels, misreports, np.ones(len(labels.codes)))


def accuse_by_features(labels: GivenLabels) -> Accusations:
    """Three hearings: before everyone, before those least in doubt, and before all with nothing against them."""
    who, everywhere = labels.who, np.ones(len(labels.codes))
    doubted = accused = np.zeros(who.max() + 1, bool)
    for least_share in _DOUBTED, 0, 0:
        crowd = _other_reporters(labels, ~doubted[who], ~accused[who])
        misreports = Misreports(labels, crowd, MOST_SLIPS, labels.weights)
        accusations = Accusations.of(labels, misreports, everywhere)
        accused = accusations.accused
        doubted = accused | _most_doubted(labels, misreports.surprise, least_share)
    rows = np.flatnonzero((accused | accusations.disputed)[who])
    if len(rows) == 0:
        return accusations
    covered = everywhere.copy()
    covered[rows] = coverage(labels.predictor, who, rows)  # Where nobody else labels, nobody disagrees.
    return Accusations.of(labels, Misreports(labels, crowd, MOST_SLIPS, labels.weights * covered), covered)


def _other_reporters(labels: GivenLabels, teaching: NDArray[np.bool_], honest: NDArray[np.bool_]) -> Crowd:
    """Each row as the `teaching` rows of other reporters see it, calibrated on the `honest` rows."""
    apart = np.where(labels.who < len(labels.ids), labels.who, labels.point)
    views = labels.predictor.views_apart(labels.codes, teaching, apart)
    views = np.concatenate([views, *(view[:, labels.point] for view in labels.own_views)])
    order = np.lexsort((labels.who, labels.codes, labels.point))  # It does not depend on the table's.
    counts = np.eye(len(labels.allowed))[labels.codes] * (labels.weights * honest)[:, None]
    noise = fit_noise(views[:, order], counts[order])
    return Crowd(noise.blend.probabilities(views), noise.rates)


def _most_doubted(labels: GivenLabels, surprise: np.ndarray, least_share: float) -> NDArray[np.bool_]:
    """The worst few and all who look likelier to flip than not, but fewer than half."""
    ranked = np.argsort(-surprise[: len(labels.ids)], kind="stable")
    count = max(int(least_share * len(ranked)), np.count_nonzero(surprise[ranked] > 0))
    return np.isin(np.arange(len(surprise)), ranked[: min(count, (len(surprise) - 1) // 2)])
