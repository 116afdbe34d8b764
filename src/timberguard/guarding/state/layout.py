"""The caller's rows as Arrow tables, and back in the caller's own types."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from timberguard.data import Dataset
from timberguard.encoding import LabelCoding, as_table
from timberguard.encoding.containers import in_library, library_of
from timberguard.errors import InputError
from timberguard.guarding.state.frames import stacked, to_frame, to_table
from timberguard.storage import plain

_ROLES = ("reporters", "times", "groups")
_SPARSE = ("indices", "data")
_OWN_ATTRIBUTES = "timberguard."


@dataclass(frozen=True)
class Layout:
    """A stored column is named by its place, as the caller's names need not be text."""

    kind: Literal["frame", "array", "sparse", "documents"]
    width: int
    names: list[Any]
    """A frame's columns, in the order in which they first came, or the name of a Series of documents."""
    left_out: list[Any]
    """The columns that only the user's model gets."""
    attributes: dict[str, str]
    """What brings back another library's frame."""
    containers: tuple[str, str]
    """Of X and of y."""
    label_name: Any

    @classmethod
    def of(cls, data: Dataset, X: Any, y: Any) -> Self:
        """`X` and `y` are the data as the caller gave them."""
        rows, kind = data.X, _kind(data.X)
        names = _names(rows)
        if plain(names) != names or len(set(names)) < len(names):
            raise InputError("A guard needs a different name for each column: a text or a whole number.")
        attributes = getattr(rows, "attrs", {})
        return cls(
            kind,
            1 if kind == "documents" else rows.shape[1],
            plain(names),
            plain(list(data.guesses.left_out)) if data.guesses else [],
            {key: value for key, value in attributes.items() if str(key).startswith(_OWN_ATTRIBUTES)},
            (_container(X), _container(y)),
            plain(y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)),
        )

    @property
    def features(self) -> set[Any]:
        return set(self.names) - set(self.left_out)

    def joined(self, batch: Self) -> Self:
        """The layout once this batch has come. It may add columns, but lack none."""
        if batch.kind != self.kind:
            raise InputError(
                f"The guard's rows came as {self.kind!r}, and this batch comes as {batch.kind!r}."
            )
        if self.kind != "frame":
            if batch.width < self.width:
                raise InputError(
                    f"The batch has {batch.width} columns, and the guard's rows have {self.width}."
                )
            return replace(self, width=batch.width)
        if absent := [name for name in self.names if name not in batch.names]:
            raise InputError(f"The batch lacks the column {absent[0]!r}, which the guard's rows have.")
        names = self.names + [name for name in batch.names if name not in self.names]
        left_out = self.left_out + [name for name in batch.left_out if name not in self.names]
        return replace(self, width=len(names), names=names, left_out=left_out, attributes=batch.attributes)

    def columns_of(self, X: Any) -> Any:
        """These columns of a batch, in this order."""
        if self.kind == "documents":
            return as_table(X)
        return X[self.names] if self.kind == "frame" else X[:, : self.width]

    def to_arrow(self, data: Dataset) -> pa.Table:
        if self.kind == "sparse":
            frame = pd.DataFrame(index=data.index)
        else:
            frame = pd.DataFrame(data.X if self.kind == "documents" else self.columns_of(data.X), copy=True)
            frame.index, frame.columns = data.index, pd.Index(self._stored_names)
        labels = data.y.squeeze(axis=1) if isinstance(data.y, pd.DataFrame) else data.y
        known = {role: getattr(data, role) for role in _ROLES if getattr(data, role) is not None}
        label = labels.array if isinstance(labels, pd.Series) else data.labels.decode(data.codes)
        table = to_table(frame.assign(label=label, **known))
        for name in _SPARSE if self.kind == "sparse" else ():
            starts, cells = data.X.indptr.astype(np.int64), getattr(data.X, name).copy()
            table = table.append_column(name, pa.LargeListArray.from_arrays(starts, cells))
        return table

    def from_arrow(self, tables: list[pa.Table], order: np.ndarray) -> Dataset:
        """The tables' rows in this order. Those from before a column came have gaps there."""
        frame = stacked([self._frame(table) for table in tables]).iloc[order]
        X: Any
        if self.kind == "sparse":
            X = sparse.vstack([self._matrix(table) for table in tables], format="csr")[order]
        elif self.kind == "documents":
            X = frame["x0"].rename(self.names[0])
        else:
            X = frame.reindex(columns=self._stored_names)
            X = X.to_numpy() if self.kind == "array" else X.set_axis(self.names, axis=1)
        if self.kind == "frame":
            X.attrs = dict(self.attributes)
        known = {role: frame[role].to_numpy() for role in _ROLES if role in frame}
        return Dataset(X, LabelCoding(frame["label"].rename(self.label_name)), **known)

    def as_given(self, X: Any, y: pd.Series) -> tuple[Any, Any]:
        """Rows and labels in the containers in which the caller first gave them."""
        if library := library_of(X):
            X = in_library(X, library)
        elif self.kind == "sparse":
            X = getattr(sparse, self.containers[0], sparse.csr_array)(X)
        elif self.kind != "frame":
            X = _contained(X, self.containers[0])
        return X, _contained(y, self.containers[1])

    @property
    def _stored_names(self) -> list[str]:
        return [f"x{place}" for place in range(self.width)]

    def _frame(self, table: pa.Table) -> pd.DataFrame:
        frame = to_frame(table.drop_columns(list(_SPARSE)) if self.kind == "sparse" else table)
        # Beside a gap, long numbers would be rounded.
        return frame.astype({role: object for role in ("reporters", "groups") if role in frame})

    def _matrix(self, table: pa.Table) -> sparse.csr_array:
        indices, values = (table[name].combine_chunks() for name in _SPARSE)
        starts = np.append(0, np.cumsum(indices.value_lengths()))
        cells = np.array(values.flatten()), np.array(indices.flatten()), starts.astype(np.int32)
        return sparse.csr_array(cells, shape=(len(table), self.width))


def _kind(X: Any) -> Literal["frame", "array", "sparse", "documents"]:
    if sparse.issparse(X):
        return "sparse"
    return "frame" if isinstance(X, pd.DataFrame) else "documents" if X.ndim == 1 else "array"


def _names(X: Any) -> list[Any]:
    if isinstance(X, pd.Series):
        return [X.name]
    return list(X.columns) if isinstance(X, pd.DataFrame) else []


def _container(values: Any) -> str:
    foreign = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(foreign, nw.Series) and not isinstance(values, pd.Series):
        return foreign.implementation.value
    is_text_array = isinstance(values, np.ndarray) and values.dtype.kind == "U" and values.ndim == 1
    return "texts" if is_text_array else type(values).__name__


def _contained(values: Any, container: str) -> Any:
    match container:
        case "Series":
            return values
        case "DataFrame":
            return values.to_frame()
        case "list" | "tuple":
            return {"list": list, "tuple": tuple}[container](values.tolist())
        case "polars" | "pyarrow":
            name = values.name or ""
            return nw.from_arrow(pa.table({name: pa.array(values)}), backend=container)[name].to_native()
    return np.array(values, str if container == "texts" else None)
