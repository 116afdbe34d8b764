"""The largest input that is accepted."""

from timberguard.errors import InputError

LIMITS = {
    "bytes": 2**30,
    "bytes in a cell": 2**20,
    "rows": 10_000_000,
    "columns": 5_000,
    "sparse columns": 5_000_000,
    "cells": 100_000_000,
    "classes": 100,
}


def check_limit(what: str, count: float, place: str = "The file, unpacked,") -> None:
    if count > LIMITS[what]:
        raise InputError(f"{place} has more than {LIMITS[what]:,} {what}, which is the limit.")


def check_shape(rows: int, columns: int) -> None:
    for what, count in [("rows", rows), ("columns", columns), ("cells", rows * columns)]:
        check_limit(what, count, "The file")
