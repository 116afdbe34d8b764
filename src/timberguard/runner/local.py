"""Cells on this machine's cores."""

import math
import os
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Collection, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from sklearn import get_config

from timberguard.runner.cells import Cell, CellResult, Finishing, failure
from timberguard.runner.shared import Mapped, Shared
from timberguard.runner.worker import ONE_THREAD, run_cell

_LOADED: dict[str, Any] = {}
"""In a worker, the shared data by digest: what one cell works out and leaves on it serves the next."""


class ThisProcess:
    """One cell after another, with no start-up cost."""

    def __init__(self, on_one_thread: bool) -> None:
        self._on_one_thread = on_one_thread

    def run(self, cells: Mapping[str, Cell], shared: Shared, deadline: float) -> Finishing:
        for key, cell in cells.items():
            if (left := deadline - time.monotonic()) > 0:
                yield (
                    key,
                    run_cell(
                        cell, shared.value, get_config(), on_one_thread=self._on_one_thread, seconds=left
                    ),
                )

    def keep_only(self, digests: Collection[str]) -> None:
        """Nothing was sent."""

    def close(self) -> None:
        """Nothing was started."""


class LocalWorkers:
    """Worker processes, started on first use and kept until `close`."""

    def __init__(self, count: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="timberguard-"))
        self._workers = [_Worker(self._folder) for _ in range(count)]
        self._mapped: dict[str, Mapped] = {}

    def run(self, cells: Mapping[str, Cell], shared: Shared, deadline: float) -> Finishing:
        if shared.digest not in self._mapped:
            self._mapped[shared.digest] = Mapped.write(shared.value, self._folder / shared.digest)
        died = yield from self._run(cells, shared.digest, deadline, self._workers)
        # Alone, a cell has all the memory. One that was only crowded out then succeeds.
        for key in (yield from self._run(died, shared.digest, deadline, self._workers[:1])):
            yield (
                key,
                CellResult(cells[key].name, error="Its process died, twice. It may have run out of memory."),
            )

    def keep_only(self, digests: Collection[str]) -> None:
        for digest in self._mapped.keys() - digests:
            with suppress(OSError):  # Windows keeps a file that is still mapped.
                self._mapped.pop(digest).file.unlink()

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(
        self, cells: Mapping[str, Cell], digest: str, deadline: float, workers: list["_Worker"]
    ) -> Generator[tuple[str, CellResult], None, dict[str, Cell]]:
        """Yields each outcome, and returns the cells whose worker died."""
        waiting, idle, died = deque(cells), deque(workers), {}
        running: dict[Future, tuple[str, _Worker]] = {}
        try:
            while (waiting or running) and (left := deadline - time.monotonic()) > 0:
                while waiting and idle:
                    key, worker = waiting.popleft(), idle.popleft()
                    running[worker.submit(cells[key], digest, self._mapped)] = key, worker
                for future in wait(running, None if left == math.inf else left, FIRST_COMPLETED).done:
                    (key, worker), error = running.pop(future), future.exception()
                    idle.appendleft(worker)
                    if error is not None:
                        worker.stop()
                    if isinstance(error, BrokenExecutor):
                        died[key] = cells[key]
                    else:
                        yield key, future.result() if error is None else failure(cells[key], error)
        finally:
            for _, worker in running.values():
                worker.stop()
        return died


class _Worker:
    """One process. With a pool of its own, it can die or be stopped without harm to the others."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pool: ProcessPoolExecutor | None = None
        self._holds: set[str] = set()

    def submit(self, cell: Cell, digest: str, mapped: Mapping[str, Mapped]) -> Future:
        if self._pool is None:
            arguments = os.getpid(), self._folder
            self._pool = ProcessPoolExecutor(1, initializer=_follow, initargs=arguments, env=ONE_THREAD)
        data = None if digest in self._holds else mapped[digest]
        self._holds = self._holds.intersection(mapped) | {digest}
        try:
            return self._pool.submit(_execute, cell, digest, data, self._holds, get_config())
        except BrokenExecutor:  # It died while idle.
            self.stop()
            return self.submit(cell, digest, mapped)

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
        self._pool, self._holds = None, set()


def _execute(
    cell: Cell, digest: str, data: Mapped | None, kept: set[str], config: dict[str, Any]
) -> CellResult:
    for dropped in _LOADED.keys() - kept:
        del _LOADED[dropped]
    if data is not None:
        _LOADED[digest] = data.load()
    if digest not in _LOADED:
        raise BrokenExecutor("The process was replaced.")
    return run_cell(cell, _LOADED[digest], config)


def _follow(parent: int, folder: Path) -> None:
    """Leave Ctrl-C to the parent. If that is killed, remove its data and end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky replaces a process whose memory has grown, which would lose the data that this one holds.
    process_executor._USE_PSUTIL, process_executor._MEMORY_LEAK_CHECK_DELAY = False, math.inf

    def watch() -> None:
        # On Windows, os.getppid() goes on naming a parent that has ended.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
