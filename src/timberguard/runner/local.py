"""Cells on this machine: in this process, or in worker processes that can be ended."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context
from sklearn import get_config

from timberguard.runner.cells import Cell, CellResult, Finishing, failure
from timberguard.runner.shared import Mapped
from timberguard.runner.worker import ONE_THREAD, run_cell

_POLL_SECONDS = 0.5
_DIED = "Its process died, twice. It may have run out of memory."


class ThisProcess:
    """One cell after another, with no start-up cost."""

    def __init__(self, on_one_thread: bool) -> None:
        self._on_one_thread = on_one_thread

    def run(self, cells: Mapping[str, Cell], data: Any, digest: str, deadline: float) -> Finishing:
        for key, cell in cells.items():
            if (left := deadline - time.monotonic()) > 0:
                yield key, run_cell(cell, data, get_config(), on_one_thread=self._on_one_thread, seconds=left)

    def close(self) -> None:
        """Nothing was started."""


class LocalWorkers:
    """Worker processes, started on first use and kept until `close`."""

    def __init__(self, count: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="timberguard-"))
        self._count = count
        self._idle: list[_Worker] = []
        self._mapped: Mapped | None = None

    def run(self, cells: Mapping[str, Cell], data: Any, digest: str, deadline: float) -> Finishing:
        if self._mapped is None or self._mapped.file.name != digest:
            if self._mapped is not None:
                shutil.rmtree(self._mapped.file.parent, ignore_errors=True)  # Windows keeps a mapped file.
            self._mapped = Mapped.write(data, Path(tempfile.mkdtemp(dir=self._folder)) / digest)
        died = yield from self._run(cells, self._mapped, deadline, self._count)
        # Alone, a cell has all the memory. One that was only crowded out then succeeds.
        died_again = yield from self._run(died, self._mapped, deadline, 1)
        for key, cell in died_again.items():
            yield key, CellResult(cell.name, error=_DIED)

    def close(self) -> None:
        for worker in self._idle:
            worker.end()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(
        self, cells: Mapping[str, Cell], data: Mapped, deadline: float, at_once: int
    ) -> Generator[tuple[str, CellResult], None, dict[str, Cell]]:
        """Yields each outcome, and returns the cells whose worker died."""
        waiting = deque(cells)
        running: dict[Any, tuple[str, _Worker]] = {}
        died = {}
        try:
            while (waiting or running) and (left := deadline - time.monotonic()) > 0:
                # All start before any is sent its data, which waits until that one is up.
                while len(self._idle) < min(len(waiting), at_once - len(running)):
                    self._idle.append(_Worker(self._folder))
                while waiting and len(running) < at_once:
                    key, worker = waiting.popleft(), self._idle.pop()
                    running[worker.pipe] = key, worker
                    worker.send(cells[key], data)
                for pipe in wait(list(running), min(left, _POLL_SECONDS)):
                    key, worker = running[pipe]
                    outcome = worker.receive()
                    del running[pipe]
                    if outcome is None:
                        died[key] = cells[key]
                    else:
                        self._idle.append(worker)
                        yield key, outcome
        finally:
            for _, worker in running.values():
                worker.end()
        return died


class _Worker:
    """One process, and the pipe on which it takes a cell and answers with the outcome."""

    def __init__(self, folder: Path) -> None:
        self.pipe, far_end = Pipe()
        self._holds: Mapped | None = None
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        arguments = far_end, os.getpid(), folder
        self._process = get_context("loky").Process(target=_serve, args=arguments, env=ONE_THREAD)
        self._process.start()
        far_end.close()

    def send(self, cell: Cell, data: Mapped) -> None:
        message = cell.name, cloudpickle.dumps(cell), None if data is self._holds else data, get_config()
        self._holds = data
        with suppress(OSError):  # It has died, as `receive` will find.
            self.pipe.send(message)

    def receive(self) -> CellResult | None:
        """None if the process has died."""
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.end()
            return None

    def end(self) -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection, parent: int, folder: Path) -> None:
    """A worker's life. It loads the data once, so what one cell leaves on it serves the next."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, args=(parent, folder), daemon=True).start()
    with suppress(EOFError, OSError):  # The parent has gone.
        while True:
            name, cell, new_data, config = pipe.recv()
            if new_data is not None:
                load = cache(lambda mapped=new_data: mapped.load())
            try:
                outcome = run_cell(cloudpickle.loads(cell), load(), config)
            except BaseException as error:  # Such as a class that cannot be imported here.
                outcome = failure(name, error)
            pipe.send(outcome)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _end_with_parent(parent: int, folder: Path) -> None:
    """If the parent is killed while a cell runs, remove its data and end."""
    # On Windows, os.getppid() goes on naming a parent that has ended.
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
