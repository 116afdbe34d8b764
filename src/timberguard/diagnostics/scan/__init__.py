"""The scan for wrong labels, and the review in which a person re-checks some.

`table` and `review` are the fronts. `scanner` joins the evidence: from the labels themselves (`signs`),
from beyond them (the package `evidence`), and from a reviewer (`answers`).
"""

from timberguard.diagnostics.evidence import Outcome
from timberguard.diagnostics.scan.bound import Draw
from timberguard.diagnostics.scan.cost import review_seconds, scan_seconds
from timberguard.diagnostics.scan.result import Region, ScanResult, repair_actions
from timberguard.diagnostics.scan.review import Review, simulate_review
from timberguard.diagnostics.scan.table import loss_changes, scan, scan_dataset

__all__ = [
    "Draw",
    "Outcome",
    "Region",
    "Review",
    "ScanResult",
    "loss_changes",
    "repair_actions",
    "review_seconds",
    "scan",
    "scan_dataset",
    "scan_seconds",
    "simulate_review",
]
