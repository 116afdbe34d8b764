"""Cells on this machine's cores."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import nullcontext
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from timberguard.runner.cells import Cell, Outcome, execute, failure
from timberguard.runner.worker import ONE_THREAD, execute_on_one_thread, follow, one_thread


class ThisProcess:
    """One cell after another, with no start-up cost."""

    def __init__(self, on_one_thread: bool) -> None:
        self._limit = one_thread if on_one_thread else nullcontext

    def run(self, cells: Mapping[str, Cell], shared_data: Any) -> Iterator[tuple[str, Outcome]]:
        for key, cell in cells.items():
            with self._limit():
                outcome = execute(cell, shared_data)
            yield key, outcome

    def close(self) -> None:
        """Nothing was started."""


class LocalWorkers:
    """Worker processes, started on first use and kept until `close`."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: ProcessPoolExecutor | None = None

    def run(self, cells: Mapping[str, Cell], shared_data: Any) -> Iterator[tuple[str, Outcome]]:
        packed_data = cloudpickle.dumps(shared_data)
        waiting = deque(cells)
        running: dict[Future, str] = {}
        while waiting or running:
            # No queue builds up in the pool, so a crash involves only the cells that were running.
            while waiting and len(running) < self._count:
                key = waiting.popleft()
                running[self._submit(cells[key], packed_data)] = key
            finished = wait(running, return_when=FIRST_COMPLETED).done
            if any(isinstance(future.exception(), BrokenExecutor) for future in finished):
                finished = wait(running).done
                self.close()
            for future in finished:
                key = running.pop(future)
                yield key, self._outcome(future, cells[key], packed_data)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _submit(self, cell: Cell, packed_data: bytes) -> Future:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(
                self._count, initializer=follow, initargs=(os.getpid(),), env=ONE_THREAD
            )
        try:
            return self._pool.submit(execute_on_one_thread, cell, packed_data)
        except BrokenExecutor as error:  # a worker died since the last look
            broken: Future = Future()
            broken.set_exception(error)
            return broken

    def _outcome(self, future: Future, cell: Cell, packed_data: bytes) -> Outcome:
        if isinstance(future.exception(), BrokenExecutor):
            # A dead worker takes the whole pool down. Running each cell alone tells the cause from the rest.
            future = self._submit(cell, packed_data)
        error = future.exception()
        if isinstance(error, BrokenExecutor):
            self.close()
            return Outcome(cell.name, error="Its process died, twice. It may have run out of memory.")
        return future.result() if error is None else failure(cell, error)
