"""Do the labels differ from those of rows that are known to be right?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.data import Dataset
from timberguard.diagnostics.evidence.change import Change, Region
from timberguard.diagnostics.evidence.difference import Sides, compare
from timberguard.diagnostics.evidence.finding import FALSE_ALARMS, Evidence, Outcome
from timberguard.diagnostics.peers import Peers

_FEW = 300


def trusted_evidence(data: Dataset, trusted: Dataset, seed: int) -> Evidence:
    """A difference is only disputed, because labels that changed honestly look the same."""
    codes, own = np.concatenate([data.codes, trusted.codes]), slice(len(data))
    X_trusted = data.aligned(trusted.X)
    peers = Peers(_stacked(data.X, X_trusted), codes, len(data.classes), seed)
    is_new = np.arange(len(codes)) < len(data)
    sides = Sides(is_new, ~is_new)
    difference = compare(peers, codes, sides, seed)
    p_value = difference.p_value
    details = {"trusted_rows": len(trusted), "p_value": p_value, "false_alarm_rate": FALSE_ALARMS}
    if p_value > FALSE_ALARMS:
        summary = (
            f"The labels do not differ from those of the {len(trusted):,} trusted rows by more than chance."
        )
        caveat = " So few trusted rows can show only a large change." * (len(trusted) < _FEW)
        return Evidence.none("trusted", summary + caveat, data.codes, **details)
    change = Change.between(peers, codes, sides, difference)
    chance, likely = change.chance[own], change.likely[own]
    region = Region.of(data, chance, likely, is_new[own])
    summary = f"The labels differ from those of the {len(trusted):,} trusted rows. {region.sentence(data)}"
    details |= region.details(data, Dataset(X_trusted, trusted.labels))
    return Evidence("trusted", Outcome.DISPUTED, summary, chance, likely, details)


def _stacked(X: Any, other: Any) -> Any:
    """The rows of both, in the container of X."""
    if sparse.issparse(X):
        return sparse.vstack([X, sparse.csr_array(other)], format="csr")
    other = other.toarray() if sparse.issparse(other) else other
    if isinstance(X, pd.DataFrame):
        return pd.concat(
            [X, pd.DataFrame(other).infer_objects().set_axis(X.columns, axis=1)], ignore_index=True
        )
    if isinstance(X, pd.Series):
        return pd.concat([X, pd.Series(np.ravel(other))], ignore_index=True)
    return np.concatenate([X, other])
