"""From each row's chance of a wrong label to what is done with the row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.model.given import SMALLEST_CLASS
from timberguard.labels.model.posterior import Posterior

_RELABEL_ABOVE = 3 / 4
"""A wrong relabelling plants a flip of our own, so a row that is only probably wrong is dropped."""
_DROP_ABOVE = 1 / 4
"""Dropping an honest row costs about a third as much as keeping a flipped one."""
_SHARE_KEPT = 0.1


class Advice(NamedTuple):
    """Masks of rows."""

    probably_wrong: NDArray[np.bool_]
    """Each of these is relabelled or dropped."""
    relabelled: NDArray[np.bool_]
    dropped: NDArray[np.bool_]


def advise(codes: NDArray[np.intp], posterior: Posterior, answers: Answers) -> Advice:
    actionable = _sparing_each_class(codes, posterior.actionable)
    for row, code in answers.items():
        if code != CANNOT_TELL:
            actionable[row] = code != codes[row]
    relabelled = actionable > _RELABEL_ABOVE
    return Advice(actionable > 1 / 2, relabelled, (actionable > _DROP_ABOVE) & ~relabelled)


def _sparing_each_class(codes: NDArray[np.intp], actionable: np.ndarray) -> np.ndarray:
    """No class is repaired away: its least suspect rows stay, unless a reviewer says otherwise."""
    actionable = actionable.copy()
    for code in np.unique(codes[actionable > _DROP_ABOVE]):
        rows = np.flatnonzero(codes == code)
        kept = min(len(rows), max(SMALLEST_CLASS, int(_SHARE_KEPT * len(rows))))
        actionable[rows[actionable[rows] <= np.partition(actionable[rows], kept - 1)[kept - 1]]] = 0
    return actionable
