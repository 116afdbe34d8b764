"""The scan for wrong labels. `table` is the front, and `scanner` joins the evidence."""

from timberguard.labels.scan.cost import scan_seconds
from timberguard.labels.scan.result import ScanResult, repair_actions
from timberguard.labels.scan.table import loss_changes, scan, scan_dataset

__all__ = ["ScanResult", "loss_changes", "repair_actions", "scan", "scan_dataset", "scan_seconds"]
