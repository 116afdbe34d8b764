"""A scan's findings in words, the same on the page and in the terminal. Older results lack some keys."""

from collections.abc import Mapping
from typing import Any

from timberguard.report.formatting import some_of
from timberguard.report.tables import as_text
from timberguard.rules.describing import coverage_phrase


def where(found: Mapping[str, Any]) -> str | None:
    """The rule of a region, a ring or a change, with the share of its rows that the rule covers."""
    rule, share = found.get("rule"), found.get("rule_share")
    if rule is None:
        return None
    return f"roughly where {rule}" if share is None else coverage_phrase(rule, share)


def ring_lines(details: Mapping[str, Any], most_names: int) -> list[dict[str, Any]]:
    """From the details of the reporters' evidence: who each ring is, when it came and where it acts."""
    return [
        {
            "Accounts": len(ring["accounts"]),
            "Who": some_of([str(account) for account in ring["accounts"]], most_names),
            "First seen": as_text(ring["first_seen"]),
            "Last seen": as_text(ring["last_seen"]),
            "From": as_text(ring["source"]),
            "To": as_text(ring["target"]),
            "Their flips": where(ring),
        }
        for ring in details.get("rings", ())
    ]
