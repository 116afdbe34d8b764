"""Do two sets of rows carry different labels in the same places?

Each row contributes (is it new? - the share of new rows there) x (its label - the label expected there).
That is zero on average if either expectation is right, and small where only one set has rows, so a drift
in the features is no alarm. The test asks whether similar rows' contributions lean the same way.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, stats

from timberguard.geometry.one_thread import thread_pools
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.predictions import OutOfFoldPredictor

_DRAWS = 200
_MOST_CELLS = 40_000
"""Rows times classes. A larger table is sampled, in favour of the rows that contribute most."""
_TREES = 24
_SMALL_LEAF = 5
_LEAST_SKEW = 1.5
"""Sums of squares have a long tail, which a few hundred draws may understate."""
_MOVED = stats.norm.isf(0.05)


class Sides(NamedTuple):
    """Masks of the rows to compare. Some rows may be in neither."""

    new: NDArray[np.bool_]
    old: NDArray[np.bool_]


class Difference(NamedTuple):
    p_value: float
    propensity: NDArray[np.float64]
    """The share of new rows in each row's place."""
    paired: NDArray[np.bool_]
    """The rows that have a copy on the other side. They are compared with their copies."""
    residuals: NDArray[np.float64]
    """Each row's label less the one expected in its place: (rows, classes)."""


def compare(predictor: OutOfFoldPredictor, codes: NDArray[np.intp], sides: Sides, seed: int) -> Difference:
    both, labels = sides.new | sides.old, np.eye(predictor.n_classes)[codes]
    copies = np.bincount(predictor.point, both)[predictor.point].clip(1)
    share = np.bincount(predictor.point, sides.new)[predictor.point] / copies
    paired = both & (share > 0) & (share < 1)
    elsewhere = predictor.predict(np.column_stack(sides).astype(np.float32), training=both & ~paired)[:, 0]
    propensity = np.where(paired, share, elsewhere)
    resemblance = predictor.predict(codes, training=both).astype(float)
    expected = resemblance.copy()
    for code, column in enumerate(labels.T):
        among_copies = np.bincount(predictor.point, column * both)[predictor.point] / copies
        expected[paired, code] = among_copies[paired]
    if _balance_moved(labels, expected, resemblance, sides):
        for side in sides:
            expected[side] = _rebalanced(expected[side], labels[side].sum(axis=0))
    weights = both * (sides.new - propensity) / np.sqrt(copies)
    terms = weights[:, None] * contrasts(labels - expected)
    cell = pair_numbers(predictor.point, 2 * codes + sides.new)
    with thread_pools().limit(limits=1):
        agreement = _residual_agreement(
            predictor, terms, cell, np.where(paired, copies, 0), np.random.default_rng(seed)
        )
    return Difference(_p_value(agreement), propensity, paired, labels - expected)


def contrasts(residuals: np.ndarray) -> np.ndarray:
    """The same lengths and angles in one column fewer, as each line sums to zero."""
    return residuals @ linalg.helmert(residuals.shape[1]).T


def similarities(predictor: OutOfFoldPredictor, points: NDArray[np.intp]) -> Iterator[Any]:
    """Three sets of coordinates for points, whose inner products say how near they are.

    In the first all points are alike, the second is a broad kernel, and the third counts shared leaves.
    """
    yield np.ones((len(points), 1), np.float32)
    basis = predictor.kernel.basis
    yield basis[points] / np.sqrt(np.einsum("ij,ij->j", basis, basis) + predictor.kernel.penalties[-1])
    leaves = predictor.forest.leaves[:_TREES]
    sizes = [np.bincount(tree) for tree in leaves]
    columns = leaves[:, points].T + np.cumsum([0, *map(len, sizes[:-1])])
    weights = (1 / np.sqrt(np.concatenate(sizes) + _SMALL_LEAF)).astype(np.float32)
    steps = np.arange(len(points) + 1) * len(leaves)
    yield sparse.csr_array((weights[columns.ravel()], columns.ravel(), steps), (len(points), len(weights)))


def sample_by_size(sizes: np.ndarray, n_classes: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Weights that leave a bounded number of entries, and keep sums unbiased. Large entries stay."""
    most = _MOST_CELLS / np.sqrt(max(n_classes - 1, 1))
    if np.count_nonzero(sizes) <= most:
        return (sizes > 0).astype(float)
    chances = (most * sizes / sizes.sum()).clip(1e-12, 1)
    return (rng.random(len(sizes)) < chances) / chances


def _balance_moved(labels: np.ndarray, expected: np.ndarray, resemblance: np.ndarray, sides: Sides) -> bool:
    """Whether the features, too, moved towards the classes that gained labels. Flips leave them in place.

    They must move by more than chance, and at least half as far as the new balance would take them.
    """

    def shift(values: np.ndarray) -> np.ndarray:
        return values[sides.new].mean(axis=0) - values[sides.old].mean(axis=0)

    towards = resemblance @ shift(labels - expected)
    due = shift(labels) @ (towards @ labels / labels.sum(axis=0).clip(1))
    noise = np.sqrt(sum(towards[side].var() / side.sum() for side in sides))
    return bool(shift(towards) > max(_MOVED * noise, due / 2))


def _rebalanced(expected: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Scale each class's odds until the expected counts are the given ones."""
    for _ in range(30):
        expected = expected * ((counts + 1e-9) / (expected.sum(axis=0) + 1e-9)) ** 1.5
        expected /= expected.sum(axis=1, keepdims=True)
    return expected


def _residual_agreement(
    predictor: OutOfFoldPredictor,
    terms: np.ndarray,
    cell: NDArray[np.intp],
    paired: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """How far similar rows' terms lean together: as they are, and then with random signs.

    A cell holds the copies of a row on one side with one label. `paired` counts a point's copies, if they
    are on both sides.
    """
    _, first, repeats = np.unique(cell, return_index=True, return_counts=True)
    terms, points, paired = terms[first] * repeats[:, None], predictor.point[first], paired[first]
    scales = sample_by_size(np.bincount(points, np.abs(terms).sum(axis=1)), predictor.n_classes, rng)
    kept = scales[points] > 0
    terms, points, paired = terms[kept] * scales[points[kept], None], points[kept], paired[kept]
    # Copies on one side may be one record, so they share a sign. Paired ones vary as separate draws.
    line = np.unique(points, return_inverse=True)[1]
    signs = rng.choice(np.array([-1, 1], np.float32), (len(points), _DRAWS + 1))[line]
    free = paired > 0
    spread = np.sqrt(paired[free] / (paired[free] - 1) / repeats[kept][free])
    signs[free] = rng.normal(size=(len(spread), _DRAWS + 1)) * spread[:, None]
    signs[:, 0] = 1
    total = np.zeros(_DRAWS + 1)
    for coordinates in similarities(predictor, points):
        sums = (coordinates.T @ (signs * column[:, None]) for column in terms.astype(np.float32).T)
        squares = sum((np.square(part).sum(axis=0, dtype=float) for part in sums), np.zeros(_DRAWS + 1))
        total += squares / (squares[1:].std() + 1e-4 * squares.mean() + 1e-12)
    return total


def _p_value(agreement: np.ndarray) -> float:
    """From a gamma curve through the random draws, which reaches further into the tail than they do."""
    observed, draws = agreement[0], agreement[1:]
    if draws.std() < 0.1:  # Too few rows for their signs to matter.
        return 1.0
    skew = max(stats.skew(draws), _LEAST_SKEW)
    return float(stats.pearson3.sf(observed, skew, loc=draws.mean(), scale=draws.std()))
