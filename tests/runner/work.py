"""Cells for the runner's tests, in a module that worker processes can import."""

import itertools
import os
import signal
import time
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn import get_config
from threadpoolctl import threadpool_info

from timberguard.runner import Cell


def draw(data, seed, log=None):
    if log:
        with Path(log).open("a") as file:
            file.write(f"{seed}\n")
    return {"draw": np.random.default_rng(seed).choice(data, 3), "seed": np.int64(seed)}


def draws(count, log=None):
    return [Cell(f"draw {seed}", draw, {"seed": seed, "log": log and str(log)}) for seed in range(count)]


def column_of(data, module, log):
    draw([0], 0, log)
    return import_module(module).COLUMN


def fail(data):
    raise ValueError("two\nlines")


def die(data):
    os.kill(os.getpid(), signal.SIGKILL)


def die_once(data, marker):
    if not Path(marker).exists():
        Path(marker).touch()
        die(data)
    return sum(data)


def hang_once(data, marker):
    if not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        time.sleep(600)
    return sum(data)


def threads(data):
    from joblib import cpu_count, effective_n_jobs

    pools = [pool["num_threads"] for pool in threadpool_info()]
    return max(*pools, cpu_count(), effective_n_jobs(-1))


def sleep(data):
    time.sleep(600)


def spin(data, marker):
    """Native code that never gives up the interpreter's lock."""
    Path(marker).write_text(str(os.getpid()))
    sum(itertools.repeat(0))


def visit(data, number):
    """How many cells have used this very copy of the data, and whether its array is the process's own."""
    data["visits"] += 1
    return data["visits"], data["array"].flags.owndata, data["array"].sum(), get_config()["transform_output"]


class Counted:
    """Counts how often it is read for a fingerprint or a worker."""

    reads = 0

    def __reduce__(self):
        Counted.reads += 1
        return int, ()
