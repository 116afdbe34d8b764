"""The parts of an audit that are one cell each: the scan, the slices, the backdoor and the certificate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from timberguard.attacks import Backdoor
from timberguard.attacks.stealth.backdoor import measure_backdoor
from timberguard.attacks.stealth.slices import find_slices
from timberguard.data import Dataset
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.errors import InputError
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.floor import floor_and_attack
from timberguard.labels.scan import scan_dataset
from timberguard.models.cost import fit_seconds
from timberguard.models.fitting import check_model, fit_model
from timberguard.storage import plain

SMALL_BUDGET = 0.01
_SLICES, _TRIGGERS = 3, 2


def check_cell(experiment: Experiment) -> None:
    check_model(experiment.model, experiment.train)


def scan_cell(experiment: Experiment, trusted: Dataset | None, reviewed: Mapping[int, Any] | None) -> Any:
    """The scan's findings, and its table by column, with class codes for labels."""
    data = experiment.data
    # The threat's direction is a supposition. Told it, the scan would take it for a claim and act on less.
    found = scan_dataset(data, trusted=trusted, reviewed=reviewed, seed=experiment.seed)
    table = found.table().assign(
        label=data.codes, likely_label=lambda each: data.labels.encode(each["likely_label"])
    )
    return {"findings": found.to_plain(), "columns": table.round(6).to_dict("list")}


def stealth_cell(experiment: Experiment, source: Any, budget: int, with_backdoor: bool) -> dict[str, Any]:
    """What a small budget does to one class unnoticed. A table that allows neither says why."""
    model, train, test, seed = experiment.model, experiment.train, experiment.test, experiment.seed
    threat = replace(experiment.threat, source=source)
    threat = replace(threat, budget=min(budget, len(threat.eligible(train))))
    settings: dict[str, Any] = {"seed": seed, "clean": fit_model(model, train, seed=seed)}
    found: dict[str, Any] = {"slices": [], "backdoor": None, "notes": []}
    try:
        slices = find_slices(model, train, test, threat, n_slices=_SLICES, **settings)
        found["slices"] = [each.figures() for each in slices if each.test_rows]
        if with_backdoor:
            # A trigger is planted with rows of the attacker's own, and takes far fewer than a slice.
            adding = replace(threat, action="add", budget=max(1, budget // 2))
            planted = Backdoor(n_tries=_TRIGGERS, random_state=seed).run_on(model, train, adding)
            found["backdoor"] = measure_backdoor(model, train, test, planted, **settings) | {"source": source}
    except InputError as error:
        found["notes"].append(str(error))
    return plain(found)


def stealth_seconds(experiment: Experiment) -> float:
    return 1 + (2 + _SLICES + _TRIGGERS) * fit_seconds(experiment.model, experiment.size)


def floor_cell(experiment: Experiment, budgets: list[int]) -> list[dict[str, Any]]:
    """Against compromised reporters the user's own kind of model is certified; else a `CertifiedForest`."""
    compromised = experiment.threat.compromised
    if compromised is not None:
        budgets = sorted({0, 1, compromised})
    return plain(floor_and_attack(experiment, certifiable(experiment), budgets).drop(columns="flips"))


def certifiable(experiment: Experiment) -> Any:
    """None if no certificate covers the threat."""
    if experiment.threat.compromised is not None:
        return HashBagging(experiment.model, random_state=experiment.seed)
    return None if experiment.threat.adds else CertifiedForest(random_state=experiment.seed)


def floor_seconds(experiment: Experiment, n_budgets: int) -> float:
    model = certifiable(experiment)
    return 0 if model is None else (2 + n_budgets) * fit_seconds(model, experiment.size)
