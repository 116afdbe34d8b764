"""Which reporters an attacker would take over.

Size alone misleads: a few flips where nobody else reports do more than many among honest rows. So sets of
reporters are compared by the out-of-bag loss of a quick forest, whose votes are linear in the labels.
That forest is not the victim, so cross-validation of the user's model chooses among the few best sets.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from timberguard.attacks.problem import Problem
from timberguard.data.split import units
from timberguard.encoding import dense, take_rows
from timberguard.geometry.bins import filled_columns, lowest
from timberguard.geometry.shared_leaves import ABSENT, Kernel, LeafMap
from timberguard.models.fitting import fit_model
from timberguard.models.seeds import SEED_LIMIT
from timberguard.scoring.measure import Measure
from timberguard.scoring.refit import answers_of
from timberguard.trees.forest import in_single_precision

_MOST_ROWS, _MOST_SPARSE_COLUMNS = 20_000, 128
_TREES, _LEAF_ROWS = 32, 3
_WIDTH_OF_THE_LOSS, _WIDTH_OF_THE_SLOPE = 0.1, 0.3  # of the smooth step from a right answer to a wrong one
_SHORTLIST, _MOST_ROUNDS, _MOST_DIRECTIONS = 24, 5, 3
_FINALISTS, _FOLDS = 3, 3


class _Plan(NamedTuple):
    loss: float
    reporters: list[int]
    is_largest: bool
    source: int | None
    codes: np.ndarray  # the sample's labels after the flips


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
    if len(np.unique(owners[problem.eligible])) <= problem.threat.compromised:
        return problem.eligible
    forest, sizes = _Forest(problem, owners), np.bincount(problem.codes[problem.eligible])
    # Flips in opposite directions can cancel, so each large class is also tried alone.
    sources = lowest(-sizes, min(_MOST_DIRECTIONS, int(np.count_nonzero(sizes)))).tolist()
    directions = [None, *sources] if len(sources) > 1 else [None]
    plans = [plan for source in directions for plan in forest.plans(source, problem.threat.compromised)]
    plans.sort(key=lambda plan: -plan.loss)
    # The largest reporters are always a finalist.
    largest = next(plan for plan in plans if plan.is_largest)
    finalists = [largest, *[plan for plan in plans if plan is not largest][: _FINALISTS - 1]]
    plan = plans[0] if problem.chosen is not None else _worst_by_refits(problem, forest.rows, finalists)
    rows = problem.eligible[np.isin(owners[problem.eligible], plan.reporters)]
    one_way = rows[problem.codes[rows] == plan.source]
    # Under a budget that binds, the attack chooses among the rows by itself.
    return one_way if 0 < len(one_way) < problem.budget else rows


def confined(problem: Problem, rows: np.ndarray) -> Problem:
    """The problem in which only these rows are eligible."""
    budget = problem.budget if problem.threat.adds and len(rows) else min(problem.budget, len(rows))
    return replace(problem, eligible=rows, budget=budget)


def _worst_by_refits(problem: Problem, sample: np.ndarray, plans: list[_Plan]) -> _Plan:
    goal, data = problem.goal, problem.data.take(sample)
    assert isinstance(goal, Measure)
    fold_of, harms = units(data, problem.seed)[0] % _FOLDS, np.zeros(len(plans))
    if len(plans) == 1 or not fold_of.any():
        return plans[0]
    for fold in np.unique(fold_of):
        kept, held = data.take(fold_of != fold), data.take(fold_of == fold)
        for at, plan in enumerate(plans):
            fitted = fit_model(
                problem.model, kept.relabelled(plan.codes[fold_of != fold]), seed=problem.model_seed
            )
            harms[at] += np.nan_to_num(goal.harm(answers_of(fitted, held, [goal.metric])))
    return plans[harms.argmax()]


class _Forest:
    """Trees on random halves of a sample of the rows. Each votes on the other half, or on the chosen rows."""

    def __init__(self, problem: Problem, owners: np.ndarray) -> None:
        rng, data = np.random.default_rng(problem.seed), problem.data
        self.rows = rows = np.sort(rng.permutation(len(data))[:_MOST_ROWS])
        self.codes, self.owners, self.targets = data.codes[rows], owners[rows], problem.targets
        self.is_eligible = np.isin(rows, problem.eligible)
        self.sizes = np.bincount(owners[problem.eligible], minlength=owners.max() + 1)
        self.budget = -(-problem.budget * len(rows) // len(data))
        self.cost = problem.evaluation_on(take_rows(data.X, rows), self.codes).cost.T.astype(np.float32)
        self.kernel = Kernel(1, problem.n_classes)
        self.kernel.add(_leaf_map(problem, rows, self.owners, rng))

    def plans(self, source: int | None, count: int) -> list[_Plan]:
        """The largest reporters, and the sets that a search finds from nobody and from the very largest."""
        is_open = self.is_eligible & (source is None or self.codes == source)
        count = min(count, int(np.count_nonzero(self.sizes)))
        sizes = np.bincount(self.owners, is_open, len(self.sizes))
        largest = np.lexsort([-self.sizes, -sizes])[:count].tolist()
        flipped = partial(self._flipped, is_open, *self._gains(self.codes))
        found = [self._extended(start, count, is_open) for start in (largest[:0], largest[:1])]
        labels = {tuple(sorted(each)): flipped(each) for each in [largest, *found]}
        return [
            _Plan(self._loss(codes), list(each), at == 0, source, codes)
            for at, (each, codes) in enumerate(labels.items())
        ]

    def _extended(self, taken: list[int], count: int, is_open: np.ndarray) -> list[int]:
        """Add the reporters that raise the loss most, one at a time or, if many, in batches."""
        flipped = partial(self._flipped, is_open, *self._gains(self.codes))
        batch = -(-count // _MOST_ROUNDS)
        while len(taken) < count:
            gains, targets = self._gains(flipped(taken))
            flipped = partial(self._flipped, is_open, gains, targets)
            promise = np.bincount(self.owners, gains.clip(0) * is_open, len(self.sizes))
            order = np.lexsort([-self.sizes, -promise])
            order = order[~np.isin(order, taken) & (self.sizes[order] > 0)]
            losses = np.array([self._loss(flipped([*taken, each])) for each in order[:_SHORTLIST]])
            order[:_SHORTLIST] = order[np.argsort(-losses, kind="stable")]
            taken = [*taken, *order[:batch].tolist()][:count]
        return taken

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
