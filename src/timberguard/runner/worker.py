"""Running one cell: on one thread, for a limited time, under the caller's scikit-learn settings."""

import contextvars
import ctypes
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from timberguard.runner.cells import Cell, CellResult, execute, out_of_time

_CORE_COUNT = "LOKY_MAX_CPU_COUNT"  # how LightGBM and joblib count cores
ONE_THREAD = dict.fromkeys([_CORE_COUNT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_SECONDS_TO_STOP = 0.2


class _ProcessLimits:
    """The limits that hold for a whole process. The last cell to end puts back what the first one found."""

    def __init__(self) -> None:
        self._lock, self._cells, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self, pools: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            if not self._cells:
                before = os.environ.get(_CORE_COUNT)
                os.environ[_CORE_COUNT] = "1"
                self._undo.callback(os.environ.update, {} if before is None else {_CORE_COUNT: before})
                self._undo.callback(os.environ.pop, _CORE_COUNT, None)
                self._undo.enter_context(pools.select(user_api="blas").limit(limits=1))
            self._cells += 1
        try:
            yield
        finally:
            with self._lock:
                self._cells -= 1
                if not self._cells:
                    self._undo.close()


_LIMITS = _ProcessLimits()


def run_cell(
    cell: Cell,
    shared_data: Any,
    config: dict[str, Any],
    *,
    on_one_thread: bool = True,
    seconds: float = math.inf,
    clock: Callable[[], float] = time.process_time,
) -> CellResult:
    """`config` is scikit-learn's, which neither another thread nor another process inherits."""
    pools = ThreadpoolController() if on_one_thread else None

    def call() -> CellResult:
        with config_context(**config), ExitStack() as limits:
            if pools is not None:  # These two hold for the thread that sets them.
                limits.enter_context(pools.select(user_api="openmp").limit(limits=1))
                limits.enter_context(parallel_config(backend="sequential"))
            return execute(cell, shared_data, clock)

    with ExitStack() if pools is None else _LIMITS.held(pools):
        return call() if seconds == math.inf else _within(seconds, call) or out_of_time(cell)


def _within(seconds: float, call: Callable[[], CellResult]) -> CellResult | None:
    """A call that takes too long is left behind, and ends as soon as it next runs Python code."""
    ended: list[CellResult | BaseException] = []
    done = threading.Event()

    def attend() -> None:
        try:
            ended.append(call())
        except BaseException as error:
            ended.append(error)
        done.set()

    thread = threading.Thread(target=contextvars.copy_context().run, args=(attend,), daemon=True)
    thread.start()
    try:
        if not done.wait(min(seconds, threading.TIMEOUT_MAX)):
            return None
    finally:
        if not done.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            )
            done.wait(_SECONDS_TO_STOP)
    if isinstance(ended[0], BaseException):
        raise ended[0]
    return ended[0]
