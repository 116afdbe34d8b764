"""Which reporters an attacker would take over.

Size alone misleads: a few flips where nobody else reports do more than many among honest rows. So sets of
reporters are compared by the out-of-bag loss of a quick forest, whose votes are linear in the labels.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from timberguard.attacks.columns import filled_columns, lowest
from timberguard.attacks.problem import Problem
from timberguard.encoding import dense, take_rows
from timberguard.models.fitting import SEED_LIMIT
from timberguard.models.forest import in_single_precision
from timberguard.models.kernel import ABSENT, Kernel, LeafMap

_MOST_ROWS, _MOST_SPARSE_COLUMNS = 20_000, 128
_TREES, _LEAF_ROWS = 32, 3
_WIDTH_OF_THE_LOSS, _WIDTH_OF_THE_SLOPE = 0.1, 0.3  # of the smooth step from a right answer to a wrong one
_SHORTLIST, _MOST_ROUNDS, _MOST_DIRECTIONS = 24, 5, 3


class _Plan(NamedTuple):
    loss: float
    reporters: list[int]
    source: int | None


def of_the_largest(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Those of these rows that belong to the reporters who have most of them. Without reporters, all."""
    if problem.threat.compromised is None:
        return rows
    owners = problem.threat.owners(len(problem.data))[0][rows]
    return rows[np.isin(owners, lowest(-np.bincount(owners), problem.threat.compromised))]


def of_the_worst(problem: Problem) -> np.ndarray:
    """The eligible rows of the reporters who can do most harm."""
    assert problem.threat.compromised is not None
    owners = problem.threat.owners(len(problem.data))[0]
    forest, sizes = _Forest(problem, owners), np.bincount(problem.codes[problem.eligible])
    # Flips in opposite directions can cancel, so each large class is also tried alone.
    sources = lowest(-sizes, min(_MOST_DIRECTIONS, int(np.count_nonzero(sizes)))).tolist()
    directions = [None, *sources] if len(sources) > 1 else [None]
    plan = max(
        (forest.plan(source, problem.threat.compromised) for source in directions), key=lambda p: p.loss
    )
    rows = problem.eligible[np.isin(owners[problem.eligible], plan.reporters)]
    one_way = rows[problem.codes[rows] == plan.source]
    # Under a budget that binds, the attack chooses among the rows by itself.
    return one_way if 0 < len(one_way) < problem.budget else rows


def confined(problem: Problem, rows: np.ndarray) -> Problem:
    """The problem in which only these rows are eligible."""
    budget = problem.budget if problem.threat.adds and len(rows) else min(problem.budget, len(rows))
    return replace(problem, eligible=rows, budget=budget)


class _Forest:
    """Trees on random halves of a sample of the rows. Each votes on the other half, or on the chosen rows."""

    def __init__(self, problem: Problem, owners: np.ndarray) -> None:
        rng, data = np.random.default_rng(problem.seed), problem.data
        rows = np.sort(rng.permutation(len(data))[:_MOST_ROWS])
        self.codes, self.owners, self.targets = data.codes[rows], owners[rows], problem.targets
        self.is_eligible = np.isin(rows, problem.eligible)
        self.sizes = np.bincount(owners[problem.eligible], minlength=owners.max() + 1)
        self.budget = -(-problem.budget * len(rows) // len(data))
        self.cost = problem.evaluation_on(take_rows(data.X, rows), self.codes).cost.T.astype(np.float32)
        self.kernel = Kernel(1, problem.n_classes)
        self.kernel.add(_leaf_map(problem, rows, self.owners, rng))

    def plan(self, source: int | None, count: int) -> _Plan:
        """Take over the reporters that raise the loss most, one at a time or, if many, in batches."""
        is_open = self.is_eligible & (source is None or self.codes == source)
        taken: list[int] = []
        codes = self.codes
        for batch in np.array_split(np.arange(count), min(count, _MOST_ROUNDS)):
            gains, targets = self._gains(codes)
            flipped = partial(self._flipped, is_open, gains, targets)
            promise = np.bincount(self.owners, gains.clip(0) * is_open, len(self.sizes))
            order = np.lexsort([-self.sizes, -promise])
            shortlist = order[~np.isin(order, taken) & (self.sizes[order] > 0)][: max(_SHORTLIST, len(batch))]
            if len(batch) < _SHORTLIST:
                losses = np.array([self._loss(flipped([*taken, each])) for each in shortlist])
                shortlist = shortlist[lowest(-losses, len(batch))]
            taken += shortlist.tolist()
            codes = flipped(taken)
        return _Plan(self._loss(codes), taken, source)

    def _flipped(
        self, is_open: np.ndarray, gains: np.ndarray, targets: np.ndarray, reporters: list[int]
    ) -> np.ndarray:
        """The labels after the budget is spent on these reporters' best rows."""
        rows = np.flatnonzero(is_open & np.isin(self.owners, reporters))
        rows = rows[lowest(-gains[rows], self.budget)]
        return np.where(np.bincount(rows, minlength=len(gains)), targets, self.codes)

    def _loss(self, codes: np.ndarray) -> float:
        return float((softmax(self.kernel.votes(codes) / _WIDTH_OF_THE_LOSS, axis=0) * self.cost).sum())

    def _gains(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Around these labels: what each row's best flip adds to the loss, and its target."""
        chances = softmax(self.kernel.votes(codes) / _WIDTH_OF_THE_SLOPE, axis=0)
        gradient = self.kernel.gradient(chances * (self.cost - (chances * self.cost).sum(axis=0)))
        gains = gradient[self.targets] - gradient[self.codes, np.arange(len(codes))]
        gains[self.targets[:, None] == self.codes] = -np.inf
        return gains.max(axis=0), self.targets[gains.argmax(axis=0)]


def _leaf_map(problem: Problem, rows: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> LeafMap:
    """Half of the trees also tell some reporters from the rest, and so find where those work alone."""
    data = problem.data
    features, codes = data.features[rows], data.codes[rows]
    columns = filled_columns(features, _MOST_SPARSE_COLUMNS) if sparse.issparse(features) else slice(None)
    features, chosen = in_single_precision(dense(features[:, columns])), None
    if problem.chosen is not None:
        chosen = in_single_precision(dense(data.encoder.transform(problem.chosen.X)[:, columns]))
    mates, readers = [], []
    for pair in range(_TREES // 2):
        kinds = 2 * codes + pair % 2 * rng.integers(2, size=owners.max() + 1)[owners]
        half = rng.permutation(len(rows)) % 2 == 0
        for inside in half, ~half:
            seed = rng.integers(SEED_LIMIT)
            tree = DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=_LEAF_ROWS, random_state=seed)
            leaves = tree.fit(features[inside], kinds[inside]).apply(features)
            mates.append(np.where(inside, leaves, ABSENT))
            readers.append(np.where(inside, ABSENT, leaves) if chosen is None else tree.apply(chosen))
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows].clip(1e-12)
    return LeafMap(np.array(mates, dtype=np.int32), np.array(readers, dtype=np.int32), weights)
