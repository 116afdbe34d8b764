"""Cells on a Dask cluster."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import cloudpickle

from timberguard.errors import InputError, import_extra
from timberguard.runner.cells import Cell, Outcome, failure
from timberguard.runner.fingerprint import code_version, fingerprint
from timberguard.runner.worker import execute_on_one_thread

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 60


class Cluster:
    """The caller's own client, or a connection to a scheduler that lasts until `close`."""

    def __init__(self, scheduler: str | None, client: Any) -> None:
        self._distributed = import_extra("distributed", "dask")
        self._owns_client = client is None
        self._client = self._connect(scheduler) if client is None else client
        self._sent: dict[str, Any] = {}
        try:
            self._check_workers()
        except InputError:
            self.close()
            raise

    def run(self, cells: Mapping[str, Cell], shared_data: Any) -> Iterator[tuple[str, Outcome]]:
        data = self._send(shared_data)
        keys = {
            self._client.submit(_execute, cloudpickle.dumps(cell), data, code_version(), pure=False): key
            for key, cell in cells.items()
        }
        for future in self._distributed.as_completed(keys, loop=self._client.loop):
            key = keys.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = failure(cells[key], error)
            yield key, outcome

    def close(self) -> None:
        self._sent.clear()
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
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with `dask worker`.") from error
        for worker, version in self._client.run(code_version, on_error="return").items():
            if version != code_version():
                raise InputError(f"The Dask worker {worker} {_OTHER_CODE}")

    def _send(self, shared_data: Any) -> Any:
        """Send the data once. As a task, unlike scattered data, it outlives the workers that hold it."""
        digest = fingerprint(shared_data)
        if digest not in self._sent:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[digest] = self._client.submit(bytes, cloudpickle.dumps(shared_data), pure=False)
        return self._sent[digest]


_OTHER_CODE = "needs the same versions of timberguard, NumPy, SciPy, pandas, scikit-learn and Numba as here."


def _execute(packed_cell: bytes, packed_data: bytes, expected_code: str) -> Outcome:
    # Workers can join after the first check.
    if code_version() != expected_code:
        raise InputError(f"A Dask worker {_OTHER_CODE}")
    return execute_on_one_thread(cloudpickle.loads(packed_cell), packed_data)
