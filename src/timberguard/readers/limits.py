"""The largest input that is accepted."""

from timberguard.errors import InputError

LIMITS = {
    "bytes": 2**30,
    "rows": 10_000_000,
    "columns": 5_000,
    "cells": 100_000_000,
    "classes": 100,
}


def check_limits(**counts: int) -> None:
    """Refuse a file with too many of anything in LIMITS."""
    for what, count in counts.items():
        if count > LIMITS[what]:
            raise InputError(f"The file has more than {LIMITS[what]:,} {what}, which is the limit.")


def check_shape(rows: int, columns: int) -> None:
    check_limits(rows=rows, columns=columns, cells=rows * columns)
