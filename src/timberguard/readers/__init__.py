"""Users' files, read into features, labels and ids."""

from timberguard.readers.read import read_table
from timberguard.readers.table import Table

__all__ = ["Table", "read_table"]
