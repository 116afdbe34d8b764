"""Run independent cells on local cores or a Dask cluster, and store each one as it finishes."""

from timberguard.runner.cells import Cell, CellError, Outcome
from timberguard.runner.grid import Progress, Runner
from timberguard.runner.store import WriteError, write_atomically

__all__ = ["Cell", "CellError", "Outcome", "Progress", "Runner", "WriteError", "write_atomically"]
