"""The scan's part of an audit's result: its findings, and the riskiest rows with what makes them suspect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import as_table, take_rows
from timberguard.evaluation.experiment import Experiment
from timberguard.geometry.bins import binned
from timberguard.labels.scan import scan_dataset
from timberguard.report.formatting import as_listed
from timberguard.results.parts import ScanFindings
from timberguard.storage import plain

CLASS_COLUMNS = ["label", "likely_label", "consensus"]
_FEWEST_LISTED, _MOST_LISTED = 20, 100
_SAMPLED_PER_CLASS, _MOST_VALUES = 2_000, 5_000_000
_BINS = 10
_VALUES_SHOWN = 3
_LEAST_RATIO = 2
_LONGEST_TEXT = 120


def scan_cell(experiment: Experiment, trusted: Dataset | None, reviewed: Mapping[int, Any] | None) -> Any:
    """The scan's findings, and its table by column. The labels stay class codes until `list_suspects`."""
    # The threat's direction is a supposition. Told it, the scan would overlook flips that run another way.
    found = scan_dataset(experiment.data, trusted=trusted, reviewed=reviewed, seed=experiment.seed)
    table = found.table()
    # Stored as JSON, the user's values would lose their types.
    table = table.assign(
        **{name: experiment.data.labels.encode(table[name]) for name in _class_columns(table)}
    )
    table = table.assign(**dict.fromkeys(_roles(experiment.data, table)))
    return {"findings": found.to_plain(), "columns": table.round(6).to_dict("list")}


def list_suspects(
    data: Dataset, scanned: dict[str, Any] | None, ids: pd.DataFrame | None, lines: pd.Series | None
) -> tuple[pd.DataFrame, ScanFindings | None]:
    """From the scan's cell: its line for each row, and its findings with the riskiest rows."""
    if scanned is None:
        return pd.DataFrame(), None
    table = pd.DataFrame(scanned["columns"])
    count = np.clip((table["flagged"] | table["disputed"]).sum(), _FEWEST_LISTED, _MOST_LISTED)
    rows = table.nlargest(count, "risk").index.to_numpy()
    values = telling_values(data, rows, table["likely_label"].to_numpy()[rows])
    table = table.assign(**{name: data.labels.decode(table[name]) for name in _class_columns(table)})
    table = table.assign(**(roles := _roles(data, table)))
    shown = ["label", "likely_label", "risk", "flagged", "disputed", "action", *roles]
    riskiest = as_listed(table.loc[rows, shown]).assign(
        line=None if lines is None else lines.to_numpy()[rows],
        ids=[{}] * len(rows) if ids is None or ids.empty else plain(ids.iloc[rows]),
        values=values,
    )
    listed = plain(riskiest.reset_index(names="row"))
    return table, ScanFindings(**scanned["findings"], rows=len(table), riskiest=listed)


def _class_columns(table: pd.DataFrame) -> pd.Index:
    return table.columns.intersection(CLASS_COLUMNS)


def _roles(data: Dataset, table: pd.DataFrame) -> dict[str, Any]:
    return {
        name: values
        for name, values in {"reporter": data.reporters, "time": data.times}.items()
        if name in table
    }


def telling_values(data: Dataset, rows: NDArray[np.intp], likely: NDArray[np.intp]) -> list[dict[str, Any]]:
    """For each row, the few values that are far commoner in its likely class than under its label.

    A row whose likely class is its label is compared with all other classes. A document is shown itself.
    """
    if data.X.ndim == 1:
        return [{"text": _shortened(str(text))} for text in data.X.iloc[rows]]
    sample = _sample(data)
    own, others = data.features[rows], data.features[sample]
    is_sparse = sparse.issparse(own)
    columns = np.unique(own.indices)[: _MOST_VALUES // len(sample)] if is_sparse else np.arange(own.shape[1])
    if is_sparse:
        own, others = own[:, columns].toarray(), others[:, columns].toarray()
    ratios = np.zeros(own.shape)
    for place, column in enumerate(columns):
        is_category = not is_sparse and data.encoder.categorical_[column]
        bins = binned(np.append(own[:, place], others[:, place]), is_category, _BINS).astype(np.intp)
        counts = np.zeros((len(data.classes), bins.max() + 1))
        np.add.at(counts, (data.codes[sample], bins[len(rows) :]), 1)
        ratios[:, place] = _ratios(counts, bins[: len(rows)], data.codes[rows], likely)
    shown = (
        pd.DataFrame(own, columns=columns) if is_sparse else pd.DataFrame(as_table(take_rows(data.X, rows)))
    )
    names = [name if isinstance(data.X, pd.DataFrame) else f"column {name}" for name in shown.columns]
    return [
        {
            names[place]: _shortened(plain(shown.iat[row, place]))
            for place in np.argsort(-ratio, kind="stable")[:_VALUES_SHOWN]
            if ratio[place] >= _LEAST_RATIO
        }
        for row, ratio in enumerate(ratios)
    ]


def _sample(data: Dataset) -> NDArray[np.intp]:
    """Evenly spaced rows of each class, so that a rare one is not missed."""
    width = 1 if sparse.issparse(data.features) else data.features.shape[1]
    most = max(1, min(_SAMPLED_PER_CLASS, _MOST_VALUES // width // len(data.classes)))
    classes = (np.flatnonzero(data.codes == code) for code in range(len(data.classes)))
    return np.concatenate([rows[:: 1 + len(rows) // most] for rows in classes])


def _ratios(
    counts: NDArray[np.float64], bins: NDArray[np.intp], given: NDArray[np.intp], likely: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The likelihood ratio P(bin | rival class) / P(bin | given class), the latter with add-one smoothing."""
    sizes = counts.sum(axis=1)
    is_own = likely == given
    alike = np.where(is_own, counts.sum(axis=0)[bins] - counts[given, bins], counts[likely, bins])
    rivals = np.where(is_own, sizes.sum() - sizes[given], sizes[likely])
    return alike / rivals.clip(1) * (sizes[given] + 1) / (counts[given, bins] + 1)


def _shortened(value: Any) -> Any:
    is_long = isinstance(value, str) and len(value) > _LONGEST_TEXT
    return value[: _LONGEST_TEXT - 1] + "…" if is_long else value
