"""Cells on a Dask cluster."""

import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from sklearn import get_config

from timberguard.errors import InputError, import_extra
from timberguard.runner.cells import Cell, CellResult, Finishing, failure
from timberguard.runner.code import loaded_sources, releases, source_of
from timberguard.runner.worker import run_cell

_CONNECT_SECONDS = 3
_SECONDS_WITHOUT_WORKERS = 60
_POLL_SECONDS = 0.5


class Cluster:
    """The caller's own client, or a connection to a scheduler that lasts until `close`."""

    def __init__(self, scheduler: str | None, client: Any) -> None:
        self._owns_client = client is None
        self._client = self._connect(scheduler) if client is None else client
        self._digest: str | None = None
        self._sent: list[Any] = []  # the future of the shared data, then those that keep its copies
        try:
            self._check_workers()
        except InputError:
            self.close()
            raise
        self._last_saw_a_worker = time.monotonic()

    def run(self, cells: Mapping[str, Cell], data: Any, digest: str, deadline: float) -> Finishing:
        ended: SimpleQueue[Any] = SimpleQueue()
        keys: dict[Any, str] = {}
        left = dict(cells)
        try:
            if self._client.status == "running":
                parcel = self._send(data, digest)
                for key, cell in cells.items():
                    future = self._submit(cell, parcel, deadline - time.monotonic())
                    keys[future] = key
                    future.add_done_callback(ended.put)
            while keys and (seconds := deadline - time.monotonic()) > 0:
                try:
                    future = ended.get(timeout=min(seconds, _POLL_SECONDS))
                except Empty:
                    if self._is_deserted():
                        break
                    continue
                self._last_saw_a_worker = time.monotonic()
                if (outcome := self._outcome(future, cells[keys[future]])) is None:
                    future.add_done_callback(ended.put)
                else:
                    del left[keys[future]]
                    yield keys.pop(future), outcome
        finally:
            for future in keys:
                future.release()
        if time.monotonic() < deadline:
            for key, cell in left.items():
                yield key, CellResult(cell.name, error="The Dask cluster has no workers left.")

    def close(self) -> None:
        self._release_data()
        if self._owns_client:
            self._client.close()

    def _connect(self, scheduler: str | None) -> Any:
        distributed = import_extra("distributed", "dask")
        try:
            return distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler}. Check the address, and that it is running."
            ) from error

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_WITHOUT_WORKERS)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with `dask worker`.") from error
        try:
            answers = self._client.run(_check_releases, releases(), on_error="return")
        except Exception as error:  # Such as a worker that cannot import timberguard.
            answers = {"": error}
        self._n_workers = len(answers)
        for worker, cause in answers.items():
            if cause is not None:
                raise InputError(f"The Dask worker {worker} cannot be used. {cause}")

    def _send(self, data: Any, digest: str) -> Any:
        """As a task, unlike scattered data, the data outlives the workers that hold it."""
        if digest != self._digest:
            self._release_data()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent.append(self._client.submit(_Parcel, cloudpickle.dumps(data), pure=False))
            self._digest = digest
        parcel = self._sent[0]
        # Between stages Dask drops spare copies, all but one for each task that waits. These wait for good.
        while len(self._sent) <= self._n_workers:
            self._sent.append(
                self._client.submit(id, parcel, pure=False, resources={"timberguard-anchor": 1})
            )
        return parcel

    def _release_data(self) -> None:
        while self._sent:
            self._sent.pop().release()

    def _submit(self, cell: Cell, parcel: Any, seconds: float) -> Any:
        task = cloudpickle.dumps((cell, get_config(), seconds))
        return self._client.submit(_execute, task, parcel, releases(), list(loaded_sources()), pure=False)

    def _outcome(self, future: Any, cell: Cell) -> CellResult | None:
        """None if the result was lost with its worker, and is being worked out again."""
        if future.cancelled():
            return CellResult(cell.name, error="The Dask scheduler was lost, or cancelled it.")
        try:
            return _with_checked_sources(future.result(timeout=_CONNECT_SECONDS))
        except Exception as error:
            is_lost = isinstance(error, TimeoutError) and future.status != "error"
            return None if is_lost else failure(cell.name, error)

    def _is_deserted(self) -> bool:
        with suppress(Exception):  # A scheduler that does not answer has no workers for us.
            if workers := self._client.sync(self._client.scheduler.ncores, callback_timeout=_CONNECT_SECONDS):
                self._n_workers, self._last_saw_a_worker = len(workers), time.monotonic()
        return time.monotonic() - self._last_saw_a_worker > _SECONDS_WITHOUT_WORKERS


class _Parcel:
    """Shared data as it travels. A worker opens it once, and drops both when Dask drops the parcel."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    @cached_property
    def opened(self) -> Any:
        return cloudpickle.loads(self.packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.packed,)

    def __sizeof__(self) -> int:
        return len(self.packed)


def _execute(task: bytes, data: _Parcel, expected: dict[str, str], users_modules: list[str]) -> CellResult:
    _check_releases(expected)  # Workers can join after the first check.
    cell, config, seconds = cloudpickle.loads(task)
    outcome = run_cell(cell, data.opened, config, seconds=seconds)
    # A module of the user's may be an installed package here.
    return replace(outcome, sources={name: source_of(name) for name in users_modules} | loaded_sources())


def _check_releases(expected: dict[str, str]) -> None:
    for name, release in releases(expected).items():
        if release != expected[name]:
            raise InputError(
                f"It has {name} {release}, not {expected[name]}. Workers need the same versions."
            )


def _with_checked_sources(outcome: CellResult) -> CellResult:
    """Refuse the outcome of other code than this machine has. Only the modules that both have can count."""
    sources = {}
    for name, theirs in outcome.sources.items():
        if theirs and (ours := source_of(name)):
            if ours != theirs:
                raise InputError(f"A Dask worker has other code in {name}. Update it there, and restart it.")
            sources[name] = ours
    return replace(outcome, sources=sources)
