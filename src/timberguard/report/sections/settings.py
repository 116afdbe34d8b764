"""What was audited, how, and what was left undone."""

from collections.abc import Iterator
from typing import Any

from timberguard.report.document import Block, Bullets, Terms
from timberguard.report.formatting import counted, quoted, some_of
from timberguard.report.tables import table
from timberguard.results.audit import AuditResult

_MOST_CLASSES_OPEN = 6


def setting_blocks(result: AuditResult) -> Iterator[Block]:
    yield Terms("", _reading(result) | _running(result))
    lists = {
        "Failed or unfinished": [f"{step}: {cause}" for step, cause in result.failures.items()],
        "Left out for cost": result.plan.left_out,
        "Notes": result.notes + (result.data.notes if result.data else []),
    }
    yield from (Bullets(title, items) for title, items in lists.items() if items)
    classes = [
        {"Class": str(size.label), "Training rows": size.train_rows, "Test rows": size.test_rows}
        for size in result.split.classes
    ]
    yield table("Classes", classes, folded=len(classes) > _MOST_CLASSES_OPEN)
    if result.model_settings:
        settings = [{"Setting": path, "Value": value} for path, value in _flattened(result.model_settings)]
        yield table("All the model's settings", settings, folded=True)


def _reading(result: AuditResult) -> dict[str, str]:
    if not (data := result.data):
        return {}
    left_out = [f"{name} ({reason})" for name, reason in data.left_out.items()]
    return {
        "File": f"{data.file}: {counted(data.rows, 'row')}, label {quoted(data.label)}",
        "Features": ", ".join(f"{kind} ({len(names):,})" for kind, names in data.features.items()),
        "Columns left out": some_of(left_out, 50) or "None",
    }


def _running(result: AuditResult) -> dict[str, str]:
    split, plan = result.split, result.plan
    by = " and ".join(role.removesuffix("s") for role in split.by)
    origin = "given separately" if split.trusted_test else f"held out by {by}" if by else "held out"
    test_rows = sum(size.test_rows for size in split.classes)
    refits = ", ".join(map(str, result.refit_seeds))
    return {
        "Split": f"{counted(plan.train_rows, 'training row')}; {counted(test_rows, 'test row')}, {origin}",
        "Model": result.model,
        "Seeds": f"{result.seed} for the split and the attacks; {refits} for the refits",
        "Time": f"Limit {plan.time_limit:,g} s; estimate {plan.estimated_seconds:,.0f} CPU s",
    }


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """A line for each setting, under the path of the steps that hold it."""
    if isinstance(value, dict) and value.keys() == {"class", "settings"}:
        yield path or "class", value["class"]
        if not (value := value["settings"]):
            return
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flattened(item, f"{path}.{name}" if path else str(name))
    else:
        yield path, str(value)
