"""Run independent cells on local cores or a Dask cluster, and store each one as it finishes."""

from timberguard.runner.cells import Cell, CellError, CellResult
from timberguard.runner.grid import Progress, Runner

__all__ = ["Cell", "CellError", "CellResult", "Progress", "Runner"]
