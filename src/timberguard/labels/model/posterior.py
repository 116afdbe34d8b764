"""What is believed of each label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Posterior(NamedTuple):
    """For each row."""

    risk: np.ndarray
    """The chance that its label is wrong."""
    actionable: np.ndarray
    """That chance, counting only the evidence that is strong enough to change a label."""
    likely: NDArray[np.intp]
    """Its true class, if the label is wrong."""
