"""The runner: which cells still need to run, and where."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from joblib import effective_n_jobs
from sklearn import get_config

from timberguard.errors import InputError
from timberguard.runner.cells import Cell, CellResult, out_of_time
from timberguard.runner.cluster import Cluster
from timberguard.runner.code import code_version, installed_version
from timberguard.runner.fingerprint import fingerprint
from timberguard.runner.local import LocalWorkers, ThisProcess
from timberguard.runner.store import CellStore

Progress = Callable[[int, int], None]


class Runner:
    """Runs cells, and never the same one twice.

    Inside a `with` block it keeps its workers, its hold on the store and the values that it has seen from
    one `run` to the next. While the shared data is the same object, it is read and sent only once, so it
    must not change. Blocks nest, so a function that is handed a runner can open one of its own.

    Args:
        n_jobs: Cores, each running one cell at a time on one thread; -1 for all. With None, cells run in
            this process and use the threads that their models ask for.
        store: A folder for finished cells. A later run with the same data, settings and code reuses them.
        scheduler: The address of a Dask scheduler, to run there instead.
        client: A `distributed.Client` to run on. It is left open.
        progress: Called with the cells done and their total, in each `run`.
        isolated: Use a worker process even for one job, so that a cell that hangs is killed at the deadline.

    Attributes:
        deadline: A reading of `time.monotonic`. Cells that have not finished by then fail, running or not.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        store: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        client: Any = None,
        progress: Progress | None = None,
        isolated: bool = False,
    ) -> None:
        if n_jobs == 0:
            raise InputError("The number of jobs cannot be 0. Use -1 for one per core.")
        if scheduler is not None and client is not None:
            raise InputError("Give a scheduler's address or a client, not both.")
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.client = client
        self.progress = progress
        self.isolated = isolated
        self.deadline = math.inf
        self._store = None if store is None else CellStore(Path(store))
        self._finished: dict[str, CellResult] = {}
        self._shared: tuple[Any, str] | None = None  # the latest data, and its digest
        self._depth = 0

    def __enter__(self) -> "Runner":
        if self._depth == 0:
            with ExitStack() as resources:
                if self._store is not None:
                    resources.enter_context(self._store)
                self._workers = self._start_workers()
                resources.callback(self._workers.close)
                resources.callback(self._finished.clear)
                self._resources = resources.pop_all()
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._shared = None
            self._resources.close()

    def run(self, cells: Iterable[Cell], shared_data: Any = None) -> list[CellResult]:
        """Each cell's outcome, in the order given. Cells start in that order too: put long ones first."""
        cells = list(cells)
        with self:
            if self._shared is None or self._shared[0] is not shared_data:
                self._shared = shared_data, fingerprint(shared_data)
            installed = None if self._store is None else installed_version()
            context = fingerprint((code_version(), installed, get_config(), self._shared[1]))
            keys = [fingerprint((context, cell.function, sorted(cell.arguments.items()))) for cell in cells]
            outcomes = {key: known for key in keys if (known := self._recall(key))}
            missing = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in outcomes}
            total = len(outcomes) + len(missing)
            self._report(len(outcomes), total)
            for key, outcome in self._compute(missing, *self._shared):
                outcomes[key] = outcome
                self._report(len(outcomes), total)
        return [replace(outcomes[key], name=cell.name) for key, cell in zip(keys, cells, strict=True)]

    def forget(self) -> None:
        """Start afresh: drop every finished cell, the stored ones too."""
        self._finished.clear()
        if self._store is not None:
            with self._store if self._depth == 0 else ExitStack():
                self._store.clear()

    def _compute(self, cells: dict[str, Cell], data: Any, digest: str) -> Iterator[tuple[str, CellResult]]:
        left = dict(cells)
        if left and time.monotonic() < self.deadline:
            with closing(self._workers.run(cells, data, digest, self.deadline)) as finishing:
                for key, outcome in finishing:
                    self._remember(key, outcome, left.pop(key))
                    yield key, outcome
        for key, cell in left.items():
            yield key, out_of_time(cell)

    def _start_workers(self) -> Cluster | LocalWorkers | ThisProcess:
        if self.scheduler is not None or self.client is not None:
            return Cluster(self.scheduler, self.client)
        count = effective_n_jobs(self.n_jobs)
        if count > 1 or self.isolated:
            return LocalWorkers(count)
        return ThisProcess(on_one_thread=self.n_jobs is not None)

    def _recall(self, key: str) -> CellResult | None:
        if key in self._finished or self._store is None:
            return self._finished.get(key)
        return self._store.load(key)

    def _remember(self, key: str, outcome: CellResult, cell: Cell) -> None:
        if outcome != out_of_time(cell):  # The deadline may move.
            self._finished[key] = outcome
        # A failure is not stored: its cause may be gone by the next run.
        if self._store is not None and outcome.error is None:
            self._store.save(key, outcome)

    def _report(self, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(done, total)
