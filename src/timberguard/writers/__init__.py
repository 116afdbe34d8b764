"""Tables written back: for training in the input's own format, and for people as sheets."""

from timberguard.writers.repaired import repaired_name, write_repaired, write_scan_repair
from timberguard.writers.reshaped import write_items
from timberguard.writers.sheet import write_sheet

__all__ = ["repaired_name", "write_items", "write_repaired", "write_scan_repair", "write_sheet"]
