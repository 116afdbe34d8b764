"""Which member of an ensemble gets a reporter's rows."""

import re

import numpy as np
import pandas as pd
from pandas.util import hash_array

from timberguard.data.hashing import hash_parts

_NUMBER = re.compile(r"([0-9]{1,18})")


def reporter_parts(reporters: np.ndarray, n_parts: int, function: int = 0) -> np.ndarray:
    """Each row's part, from its reporter's id and nothing else. No id may be missing.

    Dealing the reporters out in turn would balance the parts, but one who came or went would move all the
    others. So only an id's own last number is dealt: each run of `n_parts` numbers fills every part once,
    starting from a hashed one.
    """
    of_row, ids = pd.factorize(reporters)
    runs, turns = [], []
    for reporter in ids.tolist():
        # A missing id turns the other whole numbers into floats.
        is_whole = isinstance(reporter, float | np.floating) and reporter.is_integer()
        pieces = _NUMBER.split(str(int(reporter) if is_whole else reporter))
        run, turn = divmod(int(pieces.pop(-2)), n_parts) if len(pieces) > 1 else (0, 0)
        runs.append(f"{''.join(pieces)} {run}")
        turns.append(turn)
    starts = hash_parts(hash_array(np.array(runs, dtype=object)), n_parts, function)
    return ((starts + np.array(turns, dtype=np.intp)) % n_parts)[of_row]
