"""Which rows of a batch are new, whether the table grows, rolls, or holds only the new rows."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.hashing import id_hashes, row_hashes, salted
from timberguard.data.roles import checked_ids
from timberguard.encoding import FeatureEncoder, dense
from timberguard.errors import InputError
from timberguard.guarding.state.layout import Layout
from timberguard.guarding.state.ledger import ENTRY_TYPES, NOBODY, Ledger, Positions, among
from timberguard.guarding.state.records import Arrival, Step

_LEAST_OVERLAP = 20
"""Fewer rows may repeat by chance."""
_ROWS_COMPARED = 200


class Intake(NamedTuple):
    positions: Positions
    """For each row of the batch."""
    entries: pd.DataFrame
    """For the rows that must be stored, indexed by their places in the batch."""
    digest: str


def take_in(
    ledger: Ledger, step: Step, data: Dataset, layout: Layout, codes: np.ndarray, ids: Any, may_overlap: bool
) -> Intake:
    """`codes` are the guard's own. Without `ids` every row is new, unless the batch `may_overlap`."""
    content = _content(layout, data)
    as_before = content if layout.width == ledger.layout.width else _content(ledger.layout, data)
    _refuse_other_times(ledger, data)
    reporter = np.zeros(len(data), np.int64) if data.reporters is None else id_hashes(data.reporters)
    digest = _digest(content, codes, reporter, *([] if data.times is None else [data.times]))
    if ids is not None:
        key = _checked_keys(ids, len(data))
    elif repeated := [arrival for arrival in step.arrivals if arrival.digest == digest]:
        return Intake(repeated[0].first + np.arange(len(data)), pd.DataFrame(), digest)
    else:
        known = _overlap(ledger, as_before, step) if may_overlap else np.zeros(0, np.int64)
        serial = np.arange(len(ledger), len(ledger) + len(data) - len(known), dtype=np.uint64)
        key = np.append(known, salted(serial, 0).view(np.int64) ^ content[len(known) :])

    positions = ledger.latest(key)
    is_known = positions >= 0
    is_same = is_known.copy()
    is_same[is_known] = ledger.content[positions[is_known]] == as_before[is_known]
    _refuse_reused_ids(ledger, data, positions, is_known & ~is_same, is_known)
    is_same[is_known] &= ledger.code[positions[is_known]] == codes[is_known]

    entries = pd.DataFrame({"key": key, "content": content, "reporter": reporter, "code": codes})
    entries = entries.assign(batch=step.batch + 1, is_revision=is_known)
    for name in "batch", "is_revision":
        entries.loc[is_same, name] = getattr(ledger, name)[positions[is_same]]
    positions[~is_same] = len(ledger) + np.arange(np.count_nonzero(~is_same))
    entries = entries.assign(position=positions).astype(ENTRY_TYPES)
    return Intake(positions, entries[~is_same | (layout.width > ledger.layout.width)], digest)


def arrival_of(intake: Intake, ledger: Ledger) -> Arrival:
    new = intake.entries[intake.entries["position"] >= len(ledger)]
    reporters = np.setdiff1d(new["reporter"], [NOBODY])
    returning = len(np.unique(ledger.reporter[among(ledger.reporter, reporters)]))
    revisions = int(new["is_revision"].sum())
    return Arrival(
        intake.digest, len(ledger), len(new), revisions, len(reporters), len(reporters) - returning
    )


def _content(layout: Layout, data: Dataset) -> NDArray[np.int64]:
    return row_hashes(layout.columns_of(data.X)).view(np.int64)


def _digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]


def _checked_keys(ids: Any, n_rows: int) -> NDArray[np.int64]:
    """`ids` has a value for each row, or is a frame of several."""
    columns = [column for _, column in ids.items()] if isinstance(ids, pd.DataFrame) else [ids]
    checked = pd.DataFrame({at: checked_ids("ids", column, n_rows) for at, column in enumerate(columns)})
    if (gaps := checked.isna().all(axis=1)).any():
        raise InputError(f"Every row needs an id, and row {gaps.argmax()} has none.")
    key = id_hashes(*(column.to_numpy() for _, column in checked.items()))
    if (repeats := pd.Index(key).duplicated()).any():
        repeated = ", ".join(map(str, checked.iloc[repeats.argmax()]))
        raise InputError(
            f"Two rows have the id {repeated}. Each label needs its own: for votes, item and reporter."
        )
    return key


def _overlap(ledger: Ledger, content: NDArray[np.int64], step: Step) -> NDArray[np.int64]:
    """The keys of the rows with which the ledger ends and the batch begins."""
    if not len(ledger):
        return np.zeros(0, np.int64)
    stored, keys = ledger.content[~ledger.is_revision], ledger.key[~ledger.is_revision]
    least = min(_LEAST_OVERLAP, max(step.arrivals[-1].rows, 2), len(stored))
    for start in np.flatnonzero(stored[: len(stored) - least + 1] == content[0]):
        tail = stored[start:]
        if np.array_equal(tail[:least], content[:least]) and np.array_equal(tail, content[: len(tail)]):
            return keys[start:]
    singles = pd.Index(stored).drop_duplicates(keep=False).to_numpy()
    last = ledger.content[ledger.batch == step.batch]
    repeats = among(content, singles), among(last[among(last, singles)], content)
    if any(each.sum() >= max(_LEAST_OVERLAP, len(each) / 2) for each in repeats):
        raise InputError(
            "The table repeats earlier rows, but in another order or with some left out. "
            "Give only the new rows, or start a guard with --id."
        )
    return np.zeros(0, np.int64)


def _refuse_other_times(ledger: Ledger, data: Dataset) -> None:
    if data.times is not None and len(ledger):
        earlier = ledger.read(np.array([len(ledger) - 1])).times
        if earlier is not None and earlier.dtype.kind != data.times.dtype.kind:
            raise InputError("The times must be dates in every batch, or numbers in every batch.")


def _refuse_reused_ids(
    ledger: Ledger,
    data: Dataset,
    positions: Positions,
    differs: NDArray[np.bool_],
    is_known: NDArray[np.bool_],
) -> None:
    """Ids that start again in each file would have every batch replace the one before it."""
    if differs.sum() < max(_LEAST_OVERLAP, is_known.sum() / 2):
        return
    rows = np.flatnonzero(differs)[:: max(1, differs.sum() // _ROWS_COMPARED)]
    earlier = ledger.layout.columns_of(ledger.read(positions[rows]).X)
    encoder = FeatureEncoder(impute=True).fit(earlier)
    old, new = (dense(encoder.transform(X)) for X in (earlier, ledger.layout.columns_of(data.take(rows).X)))
    if np.mean(~np.isclose(old, new)) > 0.8 * np.mean(~np.isclose(old, np.roll(new, 1, axis=0))):
        raise InputError(
            "Rows that are nothing like the earlier ones have their ids. An id must name one row for good. "
            "If each batch holds only new rows, give no ids."
        )
