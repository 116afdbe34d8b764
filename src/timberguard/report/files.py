"""result.json, and the report that is drawn from it."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from timberguard.errors import InputError
from timberguard.report.document import FORMAT_VERSION, Study
from timberguard.report.markdown import to_markdown
from timberguard.report.page import to_html
from timberguard.report.sections import audit_study
from timberguard.results.audit import AuditResult
from timberguard.results.upgrade import from_version_1
from timberguard.storage import write_atomically

# For each command, what draws each of its format versions.
_AS_STUDY: dict[str, dict[int, Callable[[Any], Study]]] = {
    "audit": {
        1: lambda result: audit_study(AuditResult(from_version_1(result))),
        2: lambda result: audit_study(AuditResult(result)),
    },
    "study": {FORMAT_VERSION: Study.from_dict},
}


def save_result(result: Mapping[str, Any], folder: Path) -> None:
    """Write result.json, and report.html from it alone, so that redrawing gives the very same page."""
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "result.json", json.dumps(result, indent=2, allow_nan=False) + "\n")
    write_atomically(folder / "report.html", draw_report(folder / "result.json"))


def save_study(study: Study, folder: Path) -> None:
    """Write result.json, report.html and tables.md."""
    save_result(study.to_dict(), folder)
    write_atomically(folder / "tables.md", to_markdown(study))


def draw_report(path: Path) -> str:
    """The page for the result.json of an audit or a reproduction."""
    try:
        result = json.loads(path.read_bytes())
        readers, version = _AS_STUDY[result["command"]], result["format_version"]
        as_study = readers.get(version)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not the result.json of an audit or a reproduction.") from error
    if as_study is None:
        raise InputError(f"{path} has format version {version}; this timberguard reads up to {max(readers)}.")
    try:
        return to_html(as_study(result))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ImportError,
        StopIteration,
        ArithmeticError,
    ) as error:
        raise InputError(f"Cannot draw {path}: {type(error).__name__}: {error}") from error
