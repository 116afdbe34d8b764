"""result.json, and the report that is drawn from it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from timberguard.errors import InputError
from timberguard.report.document import FORMAT_VERSION, Document
from timberguard.report.markdown import to_markdown
from timberguard.report.page import to_html
from timberguard.report.sections import audit_document
from timberguard.results.audit import AUDIT_FORMAT_VERSION, AuditResult
from timberguard.storage import write_atomically

_LATEST_FORMAT = {"audit": AUDIT_FORMAT_VERSION, "study": FORMAT_VERSION}
# What a file that was edited or cut short can raise.
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, ImportError, StopIteration, ArithmeticError


def save_result(result: Mapping[str, Any], folder: Path) -> None:
    """Write result.json, and report.html from it alone, so that redrawing gives the very same page."""
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "result.json", json.dumps(result, indent=2, allow_nan=False) + "\n")
    write_atomically(folder / "report.html", draw_report(folder / "result.json"))


def save_study(study: Document, folder: Path) -> None:
    """Write result.json, report.html and tables.md."""
    save_result(study.to_dict(), folder)
    write_atomically(folder / "tables.md", to_markdown(study))


def read_result(path: Path) -> AuditResult | Document:
    """The result.json of an audit or a reproduction, in any format version so far."""
    try:
        stored = json.loads(path.read_bytes())
        version, latest = stored["format_version"], _LATEST_FORMAT[stored["command"]]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not the result.json of an audit or a reproduction.") from error
    if version not in range(1, latest + 1):
        raise InputError(f"{path} has format version {version}; this timberguard reads up to {latest}.")
    try:
        return AuditResult.from_plain(stored) if stored["command"] == "audit" else Document.from_dict(stored)
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {_cause(error)}") from error


def draw_report(path: Path) -> str:
    """The page for a result.json."""
    result = read_result(path)
    try:
        return to_html(audit_document(result) if isinstance(result, AuditResult) else result)
    except _DAMAGE as error:
        raise InputError(f"Cannot draw {path}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    return f"{type(error).__name__}: {error}"
