"""Cells on a Dask cluster."""

import time
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, cached_property
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import cloudpickle
from sklearn import get_config

from timberguard.errors import InputError, import_extra
from timberguard.runner.cells import Cell, CellResult, Finishing, failure
from timberguard.runner.code import releases, source_of
from timberguard.runner.fingerprint import fingerprint
from timberguard.runner.shared import Shared
from timberguard.runner.worker import run_cell

_CONNECT_SECONDS = 3
_SECONDS_WITHOUT_WORKERS = 60
_POLL_SECONDS = 0.5


class Cluster:
    """The caller's own client, or a connection to a scheduler that lasts until `close`."""

    def __init__(self, scheduler: str | None, client: Any) -> None:
        self._distributed = import_extra("distributed", "dask")
        self._owns_client = client is None
        self._client = self._connect(scheduler) if client is None else client
        self._sent: dict[str, list[Any]] = {}
        try:
            self._check_workers()
        except InputError:
            self.close()
            raise
        self._last_saw_a_worker = time.monotonic()

    def run(self, cells: Mapping[str, Cell], shared: Shared, deadline: float) -> Finishing:
        ended: SimpleQueue[Any] = SimpleQueue()
        keys: dict[Any, str] = {}
        left = dict(cells)
        try:
            for key, cell in cells.items() if self._client.status == "running" else ():
                future = self._submit(cell, shared, deadline - time.monotonic())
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
        for key, cell in left.items() if time.monotonic() < deadline else ():
            yield key, CellResult(cell.name, error="The Dask cluster has no workers left.")

    def keep_only(self, digests: Collection[str]) -> None:
        for digest in self._sent.keys() - digests:
            for future in self._sent.pop(digest):
                future.release()

    def close(self) -> None:
        self.keep_only(())
        if self._owns_client:
            self._client.close()

    def _connect(self, scheduler: str | None) -> Any:
        try:
            return self._distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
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
            answers = self._client.run(_check_code, releases(), {}, on_error="return")
        except Exception as error:  # Such as a worker that cannot import timberguard.
            answers = {"": error}
        self._n_workers = len(answers)
        for worker, cause in answers.items():
            if cause is not None:
                raise InputError(f"The Dask worker {worker} cannot be used. {cause}")

    def _send(self, shared: Shared) -> Any:
        """As a task, unlike scattered data, the data outlives the workers that hold it."""
        if shared.digest not in self._sent:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[shared.digest] = [
                    self._client.submit(_Parcel, cloudpickle.dumps(shared.value), pure=False)
                ]
        held = self._sent[shared.digest]
        # Between stages Dask drops spare copies, all but one for each task that waits. These wait for good.
        while len(held) <= self._n_workers:
            held.append(self._client.submit(id, held[0], pure=False, resources={"timberguard-anchor": 1}))
        return held[0]

    def _submit(self, cell: Cell, shared: Shared, seconds: float) -> Any:
        sources = dict(shared.sources)
        fingerprint(cell, sources)
        order = _Order(cloudpickle.dumps(cell), releases(), sources, get_config(), seconds)
        return self._client.submit(_execute, order, self._send(shared), pure=False)

    def _outcome(self, future: Any, cell: Cell) -> CellResult | None:
        """None if the result was lost with its worker, and is being worked out again."""
        if future.cancelled():
            return CellResult(cell.name, error="The Dask scheduler was lost, or cancelled it.")
        try:
            return future.result(timeout=_CONNECT_SECONDS)
        except Exception as error:
            return (
                None if isinstance(error, TimeoutError) and future.status != "error" else failure(cell, error)
            )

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


class _Order(NamedTuple):
    cell: bytes
    releases: dict[str, str]
    sources: dict[str, str]
    config: dict[str, Any]
    seconds: float


def _execute(order: _Order, data: _Parcel) -> CellResult:
    _check_code(order.releases, order.sources)  # Workers can join after the first check.
    cell = cloudpickle.loads(order.cell)
    return run_cell(cell, data.opened, order.config, seconds=order.seconds, clock=time.thread_time)


def _check_code(expected: dict[str, str], sources: dict[str, str]) -> None:
    for name, release in releases(expected).items():
        if release != expected[name]:
            raise InputError(
                f"It has {name} {release}, not {expected[name]}. Workers need the same versions."
            )
    for module, digest in sources.items():
        if module != "__main__" and _source_when_first_used(module) not in (None, digest):
            raise InputError(
                f"A Dask worker has other code in {module}. Update it there, and restart the worker."
            )


# A worker goes on running the code that it imported, whatever becomes of the file.
_source_when_first_used = cache(source_of)
