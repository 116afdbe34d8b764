"""Which rows of a sample are on trial, and which are the past that they are tried against."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.state.records import Step

_TAINTED = 0.01
"""A batch with this share of its rows in an incident is no guide."""


class Periods(NamedTuple):
    """Masks of the sample's rows."""

    on_probation: NDArray[np.bool_]
    past: NDArray[np.bool_]
    """Whole batches are left out of it. Without just its suspects, a batch would lean the other way."""
    vouches: NDArray[np.bool_]
    """The past, less the rows that are held."""
    current: NDArray[np.bool_]
    """The rows since the last honest change began."""

    @classmethod
    def of(cls, sample: Sample, step: Step) -> Self:
        verdicts, on_probation = step.verdicts.loc[sample.positions], sample.batch > last_settled(step)
        honest = [incident for incident in step.incidents if incident.status == "honest"]
        in_doubt = [incident.number for incident in step.incidents if incident.status != "honest"]
        is_doubted = verdicts["incident"].isin(in_doubt).to_numpy()
        is_tainted = pd.Series(is_doubted).groupby(sample.batch).transform("mean").to_numpy() > _TAINTED
        past = ~on_probation & ~is_doubted & ~(is_tainted & (sample.batch > 0))
        current = sample.batch >= max((incident.first_batch for incident in honest), default=0)
        return cls(on_probation, past, past & ~verdicts["held"].to_numpy(), current)
