"""The scan for flipped labels. `table` is its front, and `assessment` its steps."""

from timberguard.diagnostics.scan.table import repair_actions, scan

__all__ = ["repair_actions", "scan"]
