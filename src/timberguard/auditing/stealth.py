"""The audit's targeted attacks, which the overall score hides: weak slices and a backdoor."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from timberguard.attacks import Backdoor
from timberguard.attacks.stealth.backdoor import measure_backdoor
from timberguard.attacks.stealth.slices import find_slices
from timberguard.errors import InputError
from timberguard.evaluation.experiment import Experiment
from timberguard.models.cost import fit_seconds
from timberguard.models.fitting import fit_model
from timberguard.results.parts import BackdoorHarm, ResultPart, SliceHarm
from timberguard.runner import Cell
from timberguard.storage import plain

_SMALL_BUDGET = 0.01
_SLICES, _TRIGGERS = 3, 2


class StealthFindings(ResultPart):
    """`notes` say why a table allows no slice or no backdoor."""

    slices: list[SliceHarm]
    backdoor: BackdoorHarm | None
    notes: list[str]


def stealth_cells(experiment: Experiment, sources: list[Any], judged_budget: int) -> dict[Any, Cell]:
    """A cell for the slices of each class, under that class. The first plants the backdoor too."""
    budget = max(1, min(judged_budget, int(_SMALL_BUDGET * len(experiment.train))))
    return {
        source: Cell(
            f"The slices of class {source}",
            _stealth_cell,
            {"source": source, "budget": budget, "with_backdoor": source == sources[0]},
        )
        for source in sources
    }


def stealth_findings(cell_values: Iterable[dict[str, Any]]) -> StealthFindings:
    """What those cells found together, the weakest slice first."""
    found = [StealthFindings(**value) for value in cell_values]
    slices = [line for each in found for line in each.slices]
    return StealthFindings(
        slices=sorted(slices, key=lambda line: line.recall_after - line.recall_before),
        backdoor=next((each.backdoor for each in found if each.backdoor), None),
        notes=list(dict.fromkeys(note for each in found for note in each.notes)),
    )


def stealth_seconds(experiment: Experiment) -> float:
    return 1 + (2 + _SLICES + _TRIGGERS) * fit_seconds(experiment.model, experiment.size)


def _stealth_cell(experiment: Experiment, source: Any, budget: int, with_backdoor: bool) -> dict[str, Any]:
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
