"""Label Studio's exports. The full one is given the columns that JSON-MIN and CSV have."""

from typing import Any

from timberguard.errors import InputError
from timberguard.readers.cells import Cells
from timberguard.readers.spelling import find

Fields = dict[str, tuple[dict[str, Any], str]]
"""For each column, the object and the key that hold its value, so that a repair can replace it."""

ROLE_COLUMNS = {"group": "id", "reporter": "annotator", "time": "created_at"}
ID_COLUMNS = ["id", "annotation_id"]
LABELLING_COLUMNS = ["annotator", "created_at", "updated_at", "lead_time", "agreement"]
ANSWER_KEYS = {"choices", "taxonomy", "rating", "number", "text"}
"""The keys under which an answer about a whole task is wrapped."""
DATA = "data."


def is_export(cells: Cells) -> bool:
    return cells.columns.keys() >= {*ID_COLUMNS, *ROLE_COLUMNS.values(), "lead_time"}


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def fields_of(task: dict[str, Any], annotation: dict[str, Any]) -> Fields:
    """Where an annotation's answers are, and who gave them when."""
    fields: Fields = {}
    for result in _results(annotation):
        name = result["from_name"]  # Several results of one name are regions, and so are no class.
        fields[name] = (annotation, "result") if name in fields else (result, "value")
    annotator = annotation, "completed_by"
    if isinstance(user := annotation.get("completed_by"), dict):
        annotator = user, "email" if user.get("email") else "id"
    return fields | {
        "id": (task, "id"),
        "annotation_id": (annotation, "id"),
        "annotator": annotator,
        **{key: (annotation, key) for key in ("created_at", "updated_at", "lead_time")},
    }


def questions_in(annotation: dict[str, Any] | None) -> dict[str, str]:
    """The name and the type of each question that the annotation answers."""
    return {result["from_name"]: result.get("type", "") for result in _results(annotation or {})}


def _results(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return []
    return [result for result in annotation.get("result") or [] if "from_name" in result]


def label_among(questions: dict[str, str], wanted: str | None) -> str:
    if not questions:
        raise InputError("No task of the Label Studio export has a label yet.")
    if wanted is not None:
        return find("question", wanted, questions)
    choices = [name for name, kind in questions.items() if kind == "choices"] or list(questions)
    if len(choices) > 1:
        raise InputError(
            f"The annotations answer several questions. Choose one with --label: {', '.join(choices)}."
        )
    return choices[0]


def short_names(names: list[str]) -> list[str]:
    """A task's data keeps its prefix only where another column has the name."""
    return [name if name.removeprefix(DATA) in names else name.removeprefix(DATA) for name in names]
