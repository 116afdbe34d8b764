"""Running a library on one thread, so that its sums are taken in one order on any number of cores."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import sklearn.cluster  # noqa: F401 (a controller finds only the pools that are loaded already)
from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    return thread_pools().limit(limits=1)


@cache
def thread_pools() -> ThreadpoolController:
    """Finding the pools takes longer than a small fit."""
    return ThreadpoolController()
