"""An audit's verdict in the terminal."""

from collections.abc import Mapping
from typing import Any

from timberguard.cli.terminal import say

_STYLES = {
    "bad": "bold red",
    "warning": "bold yellow",
    "good": "bold green",
    "open": "bold",
    "action": "bold",
    "code": "cyan",
    "note": "dim",
}


def show_summary(result: Mapping[str, Any]) -> None:
    """The same answers as on the page, in the same order. Code is not indented, so that it can be pasted."""
    from timberguard.report.verdict import verdict_lines
    from timberguard.results.audit import AuditResult

    say()
    for text, tone in verdict_lines(AuditResult(result)):
        say(text, style=_STYLES.get(tone))
