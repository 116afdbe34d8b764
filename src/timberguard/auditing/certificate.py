"""The audit's certificate: an accuracy that no attack within a budget can take away."""

from typing import Any

from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.floor import floor_and_attack
from timberguard.models.cost import fit_seconds
from timberguard.storage import plain


def certifiable(experiment: Experiment) -> Any:
    """The model to certify, or None if no certificate covers the threat."""
    if experiment.threat.compromised is not None:
        return HashBagging(experiment.model, random_state=experiment.seed)
    return None if experiment.threat.adds else CertifiedForest(random_state=experiment.seed)


def floor_cell(experiment: Experiment, budgets: list[int]) -> list[dict[str, Any]]:
    compromised = experiment.threat.compromised
    if compromised is not None:
        budgets = sorted({0, 1, compromised})
    return plain(floor_and_attack(experiment, certifiable(experiment), budgets).drop(columns="flips"))


def floor_seconds(experiment: Experiment, n_budgets: int) -> float:
    model = certifiable(experiment)
    return 0 if model is None else (2 + n_budgets) * fit_seconds(model, experiment.size)
