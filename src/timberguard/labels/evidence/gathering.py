"""Every alarm that a table allows: is anything here beyond honest error?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.labels.answers.coding import NO_ANSWERS
from timberguard.labels.evidence.accusations import Accusations, accuse_by_features, accuse_by_votes
from timberguard.labels.evidence.backdoor import backdoor_evidence
from timberguard.labels.evidence.finding import Evidence
from timberguard.labels.evidence.onset import time_evidence
from timberguard.labels.evidence.signs import labels_evidence
from timberguard.labels.evidence.trusted import trusted_evidence
from timberguard.labels.model.em import fit_votes
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import Crowd

_FEW = 0.1


class Alarms(NamedTuple):
    crowd: Crowd
    """As it is without the reporters in doubt."""
    accusations: Accusations | None
    evidence: dict[str, Evidence]
    """By kind, but for the reporters'."""


def gather(labels: GivenLabels, trusted: Dataset | None) -> Alarms:
    data, accusations = labels.data, None
    can_accuse = len(labels.ids) > 0 and len(data.classes) > 1
    if labels.items.are_votes:
        found, crowd = [Evidence.none("labels", "", data.codes)], fit_votes(labels, NO_ANSWERS).others
        accusations = accuse_by_votes(labels, crowd) if can_accuse else None
    else:
        accusations = accuse_by_features(labels) if can_accuse else None
        # What a few reporters explain must not count against everyone.
        rest = labels if accusations is None else labels.without(accusations.doubted[labels.who])
        of_labels, crowd = labels_evidence(rest)
        # A guess neither adds nor stops a repair.
        if rest is not labels and "reporters" in data.guessed_roles:
            of_labels = labels_evidence(labels)[0]
        found = [of_labels]
    if len(data.classes) < 2:
        return Alarms(crowd, None, {"labels": found[0]})

    if data.times is not None:
        time = _time_evidence(labels)
        found.append(time)
        if accusations is not None and _is_drift(labels, accusations, time):
            accusations = replace(
                accusations.without(accusations.accused), disputed=accusations.accused | accusations.disputed
            )
    if trusted is not None:
        found.append(trusted_evidence(data, trusted, labels.seed))
    found.append(backdoor_evidence(data, labels.predictor, labels.seed))
    return Alarms(crowd, accusations, {evidence.kind: evidence for evidence in found})


def _time_evidence(labels: GivenLabels) -> Evidence:
    # The test takes rows with equal features for separate draws, which the votes for one item are not.
    if labels.items.are_votes and labels.point.max() < labels.items.number.max() / 2:
        return Evidence.none("time", "The features do not tell the items apart over time.", labels.codes)
    return time_evidence(labels.data, labels.predictor, labels.seed)


def _is_drift(labels: GivenLabels, accusations: Accusations, time: Evidence) -> bool:
    """Whether the accused only disagreed after a change that the other reporters of that time share."""
    if time.scope is None:
        return False
    is_accused: NDArray[np.bool_] = accusations.accused[labels.who]
    disagreement = 1 - accusations.expected[np.arange(len(is_accused)), labels.codes]
    accused, others = time.scope & is_accused, time.scope & ~is_accused
    if disagreement[accused].sum() <= disagreement[is_accused].sum() / 2:
        return False
    return bool(
        others.sum() < _FEW * accused.sum() or time.risk[others].mean() > time.risk[accused].mean() / 2
    )
