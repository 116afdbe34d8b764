"""What runs inside a worker process, on this machine or on a cluster."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config
from threadpoolctl import threadpool_limits

from timberguard.runner.cells import Cell, Outcome, execute

_CORE_COUNT = "LOKY_MAX_CPU_COUNT"  # how LightGBM and joblib count cores
ONE_THREAD = dict.fromkeys([_CORE_COUNT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold the libraries that models use to one thread, in a process that is the user's own."""
    before = os.environ.get(_CORE_COUNT)
    os.environ[_CORE_COUNT] = "1"
    try:
        with threadpool_limits(1), parallel_config(backend="sequential"):
            yield
    finally:
        del os.environ[_CORE_COUNT]
        os.environ.update({} if before is None else {_CORE_COUNT: before})


def execute_on_one_thread(cell: Cell, packed_data: bytes) -> Outcome:
    """Run a cell in a worker, on one core: the other cores have cells of their own."""
    shared_data = pickle.loads(packed_data)
    # Unlike `one_thread`, never undone, since the worker's other threads may be running cells too.
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)
    with parallel_config(backend="sequential"):
        return execute(cell, shared_data, clock=time.thread_time)


def follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it is killed, rather than compute for nobody."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
