"""Rare values of two or three columns that meet in the rows of one label far more often than by chance."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from timberguard.rules import Operator

_RARE = 0.25
"""No value or tail of a trigger holds more of the rows."""
_MOST_PAIRS = 10_000_000
"""Of traits within rows. Beyond it only the rarest traits are searched."""
_KEPT = 300


class Trait(NamedTuple):
    """One value of a column, a tail of its values, or a gap."""

    size: int
    column: int
    operator: Operator
    value: float

    def holds(self, values: np.ndarray) -> NDArray[np.bool_]:
        column = values[:, self.column]
        if self.operator == "missing":
            return np.isnan(column)
        return {"==": np.equal, "<=": np.less_equal, ">": np.greater}[self.operator](column, self.value)


class Cooccurrence(NamedTuple):
    traits: tuple[Trait, ...]
    label: int
    rows: NDArray[np.intp]
    """All that have the traits, whatever their labels."""
    strength: float
    """The log likelihood ratio of their number, against traits that are independent within the class."""


def cooccurrences(
    values: np.ndarray, categorical: NDArray[np.bool_], codes: NDArray[np.intp], fewest: int
) -> list[Cooccurrence]:
    """The strongest ones among whose rows the label has a majority, and at least `fewest` rows."""
    traits, has = _rarest_traits(values, categorical, fewest)
    if not traits:
        return []
    columns = np.array([trait.column for trait in traits])
    by_trait, by_row = has.tocsc(), has.tocsr()
    found: dict[bytes, Cooccurrence] = {}
    shares_of = cache(lambda label: _shares(by_row, codes == label))
    for _, label, first, second in _strongest_pairs(by_row, columns, codes, fewest):
        chosen, is_label = [first, second], codes == label
        rows = np.intersect1d(
            *(by_trait.indices[by_trait.indptr[at] : by_trait.indptr[at + 1]] for at in chosen)
        )
        shares = shares_of(label)
        expected, count = is_label.sum() * shares[chosen].prod(), is_label[rows].sum()
        options, counts = np.unique(by_row[rows[is_label[rows]]].indices, return_counts=True)
        strengths = _strength(counts, expected * shares[options], fewest) * ~np.isin(
            columns[options], columns[chosen]
        )
        strength = float(_strength(count, expected, fewest))
        if strengths.max() > strength + np.log(len(traits)):
            chosen.append(options[strengths.argmax()])
            rows, strength = rows[traits[chosen[-1]].holds(values[rows])], strengths.max()
        found.setdefault(
            rows.tobytes(), Cooccurrence(tuple(traits[at] for at in chosen), label, rows, strength)
        )
    return list(found.values())


def _shares(has: sparse.csr_array, rows: NDArray[np.bool_]) -> np.ndarray:
    return rows.astype(np.float32) @ has / rows.sum()


def _strength(count: Any, expected: Any, fewest: int) -> np.ndarray:
    ratio = count * np.log(count / expected) - (count - expected)
    return np.where((count >= fewest) & (count > expected), ratio, 0)


def _strongest_pairs(
    has: sparse.csr_array, columns: NDArray[np.intp], codes: NDArray[np.intp], fewest: int
) -> list[tuple[float, int, int, int]]:
    together: dict[int, Any] = {
        label: has[codes == label].T @ has[codes == label] for label in np.unique(codes).tolist()
    }
    total, pairs = sparse.csr_array(sum(together.values())), []
    for label, counts in together.items():
        cells = counts.tocoo()
        usable = (cells.data >= fewest) & (columns[cells.row] < columns[cells.col])
        if not usable.any():
            continue
        first, second, count = cells.row[usable], cells.col[usable], cells.data[usable].astype(float)
        sizes, purity = counts.diagonal().astype(float), count / total[first, second]
        strength = _strength(count, sizes[first] * sizes[second] / np.count_nonzero(codes == label), fewest)
        rank = strength / np.sqrt(count) * purity * (purity > 0.5)  # Narrow rules come first.
        best = np.lexsort((second, first, -rank))[: min(_KEPT, np.count_nonzero(rank))]
        pairs += [(-rank[at], label, first[at], second[at]) for at in best]
    return sorted(pairs)[:_KEPT]


def _rarest_traits(
    values: np.ndarray, categorical: NDArray[np.bool_], fewest: int
) -> tuple[list[Trait], sparse.csc_array]:
    """Traits, and which rows have each."""
    found = [
        each for at, column in enumerate(values.T) for each in _traits(at, column, categorical[at], fewest)
    ]
    found.sort(key=lambda each: each[0])
    ends = np.cumsum([0] + [trait.size for trait, _ in found])
    ends = ends[ends <= np.sqrt(_MOST_PAIRS * len(values))]
    found = found[: len(ends) - 1]
    rows = np.concatenate([np.empty(0, np.intp), *(rows for _, rows in found)])
    has = sparse.csc_array((np.ones(len(rows), np.float32), rows, ends), (len(values), len(found)))
    return [trait for trait, _ in found], has


def _traits(
    at: int, column: np.ndarray, is_category: bool, fewest: int
) -> Iterator[tuple[Trait, NDArray[np.intp]]]:
    order = np.argsort(column, kind="stable")
    known = np.count_nonzero(~np.isnan(column))
    levels, starts = np.unique(column[order[:known]], return_index=True)
    ends = np.append(starts[1:], known)
    spans: list[tuple[Operator, float, Any, Any]] = [("missing", 0.0, known, len(column))]
    spans += [("==", levels[i], starts[i], ends[i]) for i in np.flatnonzero(ends - starts >= fewest)]
    if not is_category and len(levels) > 2:
        ranks = 3 * fewest * 3 ** np.arange(int(np.log(known)))
        for i in np.unique(ends.searchsorted(ranks).clip(1, len(levels) - 1)):
            spans.append(("<=", levels[i], 0, ends[i]))
        for i in np.unique((starts.searchsorted(known - ranks, "right") - 1).clip(1, len(levels) - 2)):
            spans.append((">", levels[i - 1], starts[i], known))
    for operator, value, start, end in spans:
        if fewest <= end - start <= _RARE * len(column):
            yield Trait(int(end - start), at, operator, float(value)), order[start:end]
