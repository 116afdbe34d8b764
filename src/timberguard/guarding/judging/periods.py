"""Which rows of a sample are on trial, and which are the past that they are tried against."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.state.records import Incident, Step

_TAINTED = 0.01
"""A batch with this share of its rows in an incident is no guide."""
_CHANGED = 0.15
"""Nor is the past of a place in which this share of the labels changed honestly."""
_CHANGES = 5
"""So many honest changes are allowed for."""


class Periods(NamedTuple):
    """Masks of the sample's rows."""

    on_probation: NDArray[np.bool_]
    past: NDArray[np.bool_]
    """Whole batches are left out of it. Without just its suspects, a batch would lean the other way."""
    vouches: NDArray[np.bool_]
    """The past, less the rows that are held."""

    @classmethod
    def of(cls, sample: Sample, step: Step) -> Self:
        verdicts, on_probation = step.verdicts.loc[sample.positions], sample.batch > last_settled(step)
        in_doubt = [incident.number for incident in step.incidents if incident.status != "honest"]
        is_doubted = verdicts["incident"].isin(in_doubt).to_numpy()
        is_tainted = pd.Series(is_doubted).groupby(sample.batch).transform("mean").to_numpy() > _TAINTED
        past = ~on_probation & ~is_doubted & ~(is_tainted & (sample.batch > 0))
        for incident in [incident for incident in step.incidents if incident.status == "honest"][-_CHANGES:]:
            past &= ~_outdated(sample, incident, (verdicts["incident"] == incident.number).to_numpy())
        return cls(on_probation, past, past & ~verdicts["held"].to_numpy())


def _outdated(sample: Sample, change: Incident, is_its: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows from before an honest change, in the place where it happened, whatever their labels."""
    is_earlier = sample.batch < change.first_batch
    during = ~is_earlier & (sample.batch <= change.last_seen)
    if not (is_earlier.any() and (is_its & during).any()):
        return np.zeros(len(is_its), bool)
    shares = np.column_stack([is_its, ~is_its]).astype(np.float32)
    return is_earlier & (sample.labels.predictor.predict(shares, training=during)[:, 0] > _CHANGED)
