"""The label model's posterior, with a term for each alarm that was raised."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.answers.coding import Answers
from timberguard.labels.evidence import Alarms, Outcome
from timberguard.labels.evidence.accusations import Accusations
from timberguard.labels.model.em import fit_single_labels, fit_votes, settled
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.model.posterior import Posterior

_CHANGES = ("time", "trusted")
"""These show that labels did change, if perhaps honestly."""
_SLIP = 0.05
"""How often a re-checked label is taken to be wrong for no fault of its reporter's, or right by mistake."""
_CLEARING_ODDS = 500


@dataclass(frozen=True)
class Beliefs:
    """Arrays have an entry per row."""

    truth: np.ndarray
    """(rows, classes): the chance of each true class."""
    posterior: Posterior
    flipped: np.ndarray
    """The part of the risk that an alarm has shown to be more than everyday error."""
    outvoted: NDArray[np.bool_]
    accusations: Accusations | None

    @classmethod
    def of(
        cls, labels: GivenLabels, alarms: Alarms, accusations: Accusations | None, answers: Answers
    ) -> Self:
        is_accused = (
            np.zeros(len(labels.codes), bool) if accusations is None else accusations.accused[labels.who]
        )
        if labels.items.are_votes:
            truth = fit_votes(labels, answers).truth
        else:
            truth = fit_single_labels(labels, alarms.crowd, _sources(labels, alarms, accusations), is_accused)
        risk, likely = labels.risk_of(truth, labels.allowed)

        of_labels = alarms.evidence["labels"]
        by_everyone = np.minimum(risk, of_labels.risk) * (of_labels.outcome == Outcome.POISONED)
        by_accused = risk * is_accused * (1 if accusations is None else accusations.covered)
        flipped = by_everyone * ~is_accused + by_accused
        actionable = by_everyone if "reporters" in labels.data.guessed_roles else flipped

        rows = np.arange(len(risk))
        rival, own = truth[rows, likely], truth[rows, labels.codes]
        outvoted = labels.items.is_pooled & labels.items.are_named & (rival > own)
        if labels.items.are_stated and labels.items.are_votes:
            actionable = outvoted * rival / (rival + own)

        for found in alarms.evidence.values():
            if found.outcome == Outcome.DISPUTED:
                further = _unexplained(found.risk, flipped)
                likely = np.where(further > risk, found.likely, likely)
                risk = _either(risk, further)
                flipped = _either(flipped, further) if found.kind in _CHANGES else flipped
        return cls(truth, Posterior(risk, actionable, likely), flipped, outvoted, accusations)

    def given(self, labels: GivenLabels, posterior: Posterior, answers: Answers) -> Self:
        """With the `posterior` that these answers led to."""
        if not answers:
            return self
        known, truth = settled(labels, answers), self.truth.copy()
        truth[known >= 0] = np.eye(truth.shape[1])[known[known >= 0]]
        flipped = np.minimum(self.flipped, posterior.risk)
        if not labels.items.are_votes:
            flipped = np.maximum(flipped, posterior.actionable)
        outvoted = np.where(known >= 0, labels.items.is_pooled & (known != labels.codes), self.outvoted)
        return replace(self, truth=truth, posterior=posterior, flipped=flipped, outvoted=outvoted)

    def cleared(self, labels: GivenLabels, answers: Answers) -> NDArray[np.bool_]:
        """The reporters whose re-checked labels fit an honest one far better, or leave none in doubt."""
        assert self.accusations is not None
        (rows, classes), n_reporters = answers.told(), len(self.accusations.accused)
        wrong, risk = classes != labels.codes[rows], self.posterior.risk[rows].clip(_SLIP, 1 - _SLIP)
        ratios = np.where(wrong, _SLIP / risk, (1 - _SLIP) / (1 - risk))
        sources = self.accusations.sources()
        own, shared = (
            np.bincount(who, np.log(ratios), n_reporters)
            for who in (labels.who[rows], sources[labels.who[rows]])
        )
        is_open = self.posterior.risk > 1 / 2
        was_open = np.bincount(labels.who, is_open)
        is_open[rows] = wrong
        is_answered = (was_open > 0) & (np.bincount(labels.who, is_open) == 0)
        in_doubt = self.accusations.accused | self.accusations.disputed
        return in_doubt & (is_answered | (np.maximum(own, shared[sources]) > np.log(_CLEARING_ODDS)))


def with_items_settled(labels: GivenLabels, posterior: Posterior, answers: Answers) -> Posterior:
    """An answer for one vote holds for the others of its item."""
    known = settled(labels, answers)
    rows = labels.items.is_pooled & (known >= 0)
    wrong = known != labels.codes
    return Posterior(
        np.where(rows, wrong, posterior.risk),
        np.where(rows, wrong & labels.items.are_stated, posterior.actionable),
        np.where(rows & wrong, known, posterior.likely),
    )


def _sources(labels: GivenLabels, alarms: Alarms, accusations: Accusations | None) -> NDArray[np.intp]:
    """For each row, whose confusion matrix it has. The accused have a second one while the labels differ."""
    if accusations is None:
        return labels.who
    sources, time = accusations.sources()[labels.who], alarms.evidence.get("time")
    if time is None or time.scope is None:
        return sources
    return pair_numbers(sources, (time.scope & accusations.accused[labels.who]).astype(np.intp))


def _unexplained(risk: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Two alarms may see one incident. The slope of `explained` on `risk` is the part already counted."""
    return risk * (1 - min(1, risk @ explained / max(risk @ risk, 1e-12)))


def _either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return 1 - (1 - first) * (1 - second)
