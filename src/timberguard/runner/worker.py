"""Running one cell: on one thread, for a limited time, under the caller's scikit-learn settings."""

import contextvars
import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any

from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from timberguard.runner.cells import Cell, CellResult, execute, out_of_time

_CORE_COUNT = "LOKY_MAX_CPU_COUNT"  # how LightGBM and joblib count cores
ONE_THREAD = dict.fromkeys([_CORE_COUNT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class _ProcessLimits:
    """The limits that hold for a whole process. The last cell to end puts back what the first one found."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cells = 0
        self._undo = ExitStack()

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
) -> CellResult:
    """`config` is scikit-learn's, which neither another thread nor another process inherits.

    With a limit in `seconds`, the cell gets a thread of its own. A thread cannot be ended, so one that takes
    too long is left behind. It does not keep the process alive.
    """
    pools = ThreadpoolController() if on_one_thread else None
    outcome: Future[CellResult] = Future()

    def call() -> None:
        try:
            with config_context(**config), ExitStack() as limits:
                if pools is not None:  # These two hold for the thread that sets them.
                    limits.enter_context(pools.select(user_api="openmp").limit(limits=1))
                    limits.enter_context(parallel_config(backend="sequential"))
                result = execute(cell, shared_data)
            outcome.set_result(result)
        except BaseException as error:
            outcome.set_exception(error)

    with ExitStack() if pools is None else _LIMITS.held(pools):
        if seconds == math.inf:
            call()
        else:
            threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
            wait([outcome], min(seconds, threading.TIMEOUT_MAX))
    return outcome.result() if outcome.done() else out_of_time(cell)
