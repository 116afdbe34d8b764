"""What runs inside a worker process, on this machine or on a cluster."""

import os
import pickle
import signal
import threading
import time

from joblib import parallel_config
from threadpoolctl import threadpool_limits

from timberguard.runner.cells import Cell, Outcome, execute

# The last one is how LightGBM and joblib count cores.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1"
)


def execute_on_one_thread(cell: Cell, packed_data: bytes) -> Outcome:
    """Run a cell on one core, whatever its model's n_jobs says: the other cores have cells of their own."""
    shared_data = pickle.loads(packed_data)
    os.environ.update(ONE_THREAD)  # for libraries that load later
    threadpool_limits(1)  # never restored: a worker's other threads may be running cells too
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
