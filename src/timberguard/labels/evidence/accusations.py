"""Whose labels disagree with everybody else's by more than honest error?"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.evidence.misreports import Misreports
from timberguard.labels.evidence.other_rows import coverage
from timberguard.labels.evidence.rings import Ring, cohorts, find_rings
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import Crowd, fit_noise

FALSE_ACCUSATIONS = 0.04
"""A bound on the share of tables in which any honest reporter is accused alone."""
FEWEST_REPORTERS = 3
"""Of two reporters who disagree, either may be right."""
_DOUBT = 2
"""The log likelihood ratio from which a reporter is doubted."""
_DOUBTED = 0.3
"""The share of reporters who are left out of training at first, so that colluders lose their support."""


@dataclass(frozen=True)
class Accusations:
    """Arrays have an entry per reporter, but for `expected` and `covered`, which have one per row."""

    evidence: np.ndarray
    threshold: float
    accused: NDArray[np.bool_]
    disputed: NDArray[np.bool_]
    """They disagree beyond chance, but as someone would who gets different cases."""
    doubted: NDArray[np.bool_]
    """Nobody else is judged by their labels. That takes far less evidence."""
    rings: list[Ring]
    expected: np.ndarray
    """The chance of each label, from the other reporters."""
    covered: np.ndarray
    """From 0 to 1, how far others label the same place."""
    distances: np.ndarray | None
    """Between the classes, if they are grades."""

    @classmethod
    def of(
        cls,
        labels: GivenLabels,
        misreports: Misreports,
        covered: np.ndarray,
        cohort: NDArray[np.intp] | None = None,
    ) -> Self:
        n_reporters = labels.who.max() + 1
        is_rated = (np.arange(n_reporters) < len(labels.ids)) & (n_reporters >= FEWEST_REPORTERS)
        threshold = float(np.log(is_rated.sum() / FALSE_ACCUSATIONS)) if is_rated.any() else np.inf
        accused = is_rated & (misreports.evidence > threshold)
        cohort = cohorts(labels) if cohort is None else cohort
        rings = find_rings(labels, misreports, cohort) if is_rated.any() else []
        for ring in rings:
            accused[ring.members] = True
        disputed = is_rated & ~accused & (misreports.doubt > threshold)
        doubted = accused | (is_rated & _most_doubted(labels, misreports.surprise, 0))
        expected, distances = misreports.expected, misreports.distances
        return cls(
            misreports.evidence, threshold, accused, disputed, doubted, rings, expected, covered, distances
        )

    def without(self, cleared: NDArray[np.bool_]) -> Self:
        rings = [ring._replace(members=ring.members[~cleared[ring.members]]) for ring in self.rings]
        rings = [ring for ring in rings if len(ring.members)]
        return replace(self, accused=self.accused & ~cleared, disputed=self.disputed & ~cleared, rings=rings)

    def sources(self) -> NDArray[np.intp]:
        """For each reporter, whose confusion matrix they have. A ring shares one."""
        sources = np.arange(len(self.accused))
        for ring in self.rings:
            sources[ring.members] = ring.members[0]
        return np.unique(sources, return_inverse=True)[1]


def accuse_by_votes(labels: GivenLabels, others: Crowd) -> Accusations:
    return Accusations.of(labels, Misreports(labels, others, labels.weights), np.ones(len(labels.codes)))


def accuse_by_features(labels: GivenLabels) -> Accusations:
    """Each round judges every reporter by the others, less those who were doubted in the round before."""
    who, everywhere = labels.who, np.ones(len(labels.codes))
    left_out = doubted = np.zeros(who.max() + 1, bool)
    for least_share in _DOUBTED, 0, 0:
        views = _views_of_others(labels, ~left_out[who])
        # Flips would pass for the crowd's own error, if they were left in the calibration.
        for _ in range(2):
            crowd = _calibrated(labels, views, ~doubted[who])
            misreports = Misreports(labels, crowd, labels.weights)
            accusations = Accusations.of(labels, misreports, everywhere)
            before, doubted = doubted, accusations.doubted
            if (before == doubted).all():
                break
        left_out = doubted | _most_doubted(labels, misreports.surprise, least_share)
    rows = np.flatnonzero((accusations.accused | accusations.disputed)[who])
    if len(rows) == 0:
        return accusations
    covered = everywhere.copy()
    covered[rows] = coverage(labels.predictor, who, rows)  # Where nobody else labels, nobody disagrees.
    return Accusations.of(labels, Misreports(labels, crowd, labels.weights * covered), covered)


def _views_of_others(labels: GivenLabels, teaching: NDArray[np.bool_]) -> np.ndarray:
    """(views, rows, classes): each row as the `teaching` rows of other reporters see it."""
    apart = np.where(labels.who < len(labels.ids), labels.who, labels.point)
    views = labels.predictor.views_apart(labels.codes, teaching, apart)
    return np.concatenate([views, *(view[:, labels.point] for view in labels.own_views)])


def _calibrated(labels: GivenLabels, views: np.ndarray, honest: NDArray[np.bool_]) -> Crowd:
    order = np.lexsort((labels.who, labels.codes, labels.point))  # It does not depend on the table's.
    counts = np.eye(len(labels.allowed))[labels.codes] * (labels.weights * honest)[:, None]
    noise = fit_noise(views[:, order], counts[order])
    return Crowd(noise.blend.probabilities(views), noise.rates)


def _most_doubted(labels: GivenLabels, surprise: np.ndarray, least_share: float) -> NDArray[np.bool_]:
    """The worst few and all who look likelier to flip than not, but fewer than half."""
    ranked = np.argsort(-surprise[: len(labels.ids)], kind="stable")
    count = max(int(least_share * len(ranked)), np.count_nonzero(surprise[ranked] > _DOUBT))
    return np.isin(np.arange(len(surprise)), ranked[: min(count, (len(surprise) - 1) // 2)])
