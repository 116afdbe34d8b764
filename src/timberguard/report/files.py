"""A study's files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from timberguard.report.markdown import to_markdown
from timberguard.report.page import to_html
from timberguard.runner import write_atomically
from timberguard.studies.study import Study


def to_json(result: Mapping[str, Any]) -> str:
    return json.dumps(result, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def save_study(study: Study, folder: Path) -> None:
    """Write result.json, report.html and tables.md."""
    folder.mkdir(parents=True, exist_ok=True)
    saved = study.to_dict()
    write_atomically(folder / "result.json", to_json(saved))
    # Drawn from what was saved, so that redrawing gives the very same page.
    study = Study.from_dict(saved)
    write_atomically(folder / "tables.md", to_markdown(study))
    write_atomically(folder / "report.html", to_html(study))
