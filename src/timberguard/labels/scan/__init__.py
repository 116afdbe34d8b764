"""The scan for wrong labels. `table` is the front, and `scanner` runs it."""

from timberguard.labels.scan.cost import scan_seconds
from timberguard.labels.scan.result import ScanResult, repair_actions
from timberguard.labels.scan.table import loss_changes, rate_reporters, scan, scan_dataset

__all__ = [
    "ScanResult",
    "loss_changes",
    "rate_reporters",
    "repair_actions",
    "scan",
    "scan_dataset",
    "scan_seconds",
]
