"""The engine's front door: the exact loss after every single flip, round after round."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.arena import try_to_grow
from timberguard.engine.commit import COMMIT
from timberguard.engine.descent import CANDIDATE, Batch, Visit, answer_batch
from timberguard.engine.graph import FINGERPRINT, GraphFull, Shared
from timberguard.engine.learner import Learner, as_columns, weights_of
from timberguard.engine.ledger import LedgerFull
from timberguard.engine.stores import Grove, Resources, Stores
from timberguard.engine.votes import Ballot, count_losses
from timberguard.engine.workspace import Workspace, make_workspace
from timberguard.errors import InputError

_NO_CANDIDATES = np.empty(0, CANDIDATE)

Integers = NDArray[np.int64]


class Evaluated(NamedTuple):
    """The rows on which the loss is counted. Predicting class c for row i adds `prices[i, c]`."""

    X: NDArray[Any]
    prices: NDArray[np.integer]


class _BatchTooLarge(Exception):
    pass


class FlipEngine:
    """A forest whose training labels can be flipped, on trial or for good. Use it in a `with` block.

    `allowed[row, target]` marks every flip that will be asked about.
    """

    def __init__(
        self,
        learners: list[Learner],
        evaluated: Evaluated,
        allowed: NDArray[np.bool_],
        resources: Resources,
    ) -> None:
        first, n_eval = learners[0], len(evaluated.X)
        self._labels = first.labels.copy()
        self._learners = [learner._replace(labels=self._labels) for learner in learners]
        self._prices = np.array(evaluated.prices, dtype=np.int64, order="C")
        self._numbers = np.cumsum(allowed).reshape(allowed.shape) - 1
        self._stores = Stores(learners, n_eval, int(allowed.sum()), resources)
        self._block = 0  # the candidates that the memos are about
        self._batch_size = self._stores.n_slots

        self._random = np.random.default_rng(0)
        eval_columns = as_columns(evaluated.X)
        if np.array_equal(eval_columns, first.columns, equal_nan=True):
            eval_columns = first.columns  # one copy is kinder to the processor's cache
        self._table = Shared(eval_columns, self._salts(len(self._labels)), self._salts(n_eval))
        self._commits = np.empty(len(self._labels), COMMIT)
        self._n_flips = 0

        self._cancelled = np.zeros(1, dtype=np.bool_)
        self._workspaces = [make_workspace(first, n_eval) for _ in range(resources.n_threads)]
        # Even one thread is a worker, so that the caller's stays free for Ctrl-C.
        self._pool = ThreadPoolExecutor(resources.n_threads)
        self._compile()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cancelled[0] = True
        self._pool.shutdown()

    def loss(self) -> int:
        """The loss on the current labels."""
        self._answer(_NO_CANDIDATES, scores_only=False)
        return self._current_loss()

    def losses(self, rows: Integers, targets: Integers) -> Integers:
        """For each i, the loss of a fresh fit in which `rows[i]` alone has the label `targets[i]`."""
        losses = np.empty(len(rows), dtype=np.int64)
        for places, answers in self._answer_in_batches(rows, targets, scores_only=False):
            losses[places] = self._count(answers)
        return losses

    def scores(self, rows: Integers, targets: Integers, over_trees: str = "mean") -> NDArray[np.float64]:
        """The paper's score of each flip: the share of the rows in its first unstable node."""
        scores = np.empty(len(rows))
        whole = int(weights_of(self._learners[0]).sum())
        for places, weights in self._answer_in_batches(rows, targets, scores_only=True):
            scores[places] = (weights.max(axis=0) if over_trees == "max" else weights.mean(axis=0)) / whole
        return scores

    def commit(self, row: int, target: int) -> None:
        """Flip a label for good. Each tree catches up when it is next asked."""
        change = self._salts(1)
        self._commits[self._n_flips] = row, self._labels[row], target, self._n_flips + 1, change[0]
        self._table.salts[row, None].view(np.uint64)[:] += change.view(np.uint64)
        for labels in self._labels, *(work.labels for work in self._workspaces):
            labels[row] = target
        self._n_flips += 1

    def _salts(self, count: int) -> NDArray[Any]:
        return self._random.integers(2**64, size=2 * count, dtype=np.uint64).view(FINGERPRINT)

    def _compile(self) -> None:
        """Call both kernels with nothing to do: compiling in a worker could not be interrupted."""
        batch = self._batch(_NO_CANDIDATES, False, np.empty(0, np.int32))
        self._answer_tree(0, self._stores.groves[0], batch, self._workspaces[0])
        self._current_loss()

    def _current_loss(self) -> int:
        no_effects, nothing = np.empty((len(self._learners), 0), np.int32), np.empty(0, np.int64)
        return count_losses(self._ballot(), self._stores.all_ledgers, no_effects, nothing, nothing)

    def _answer_in_batches(
        self, rows: Integers, targets: Integers, *, scores_only: bool
    ) -> Iterator[tuple[Integers, NDArray[np.int32]]]:
        """Yield the places of some of the flips, and each tree's answers for them."""
        blocks, slots = np.divmod(self._numbers[rows, targets], self._stores.n_slots)
        waiting = np.lexsort((targets, self._labels[rows], blocks))
        while len(waiting):
            block = blocks[waiting[0]]
            if block != self._block and not scores_only:
                self._stores.memos.fill(0)
                self._block = block
            places = waiting[: self._batch_size]
            places = places[blocks[places] == block]
            candidates = np.empty(len(places), CANDIDATE)
            for field, values in ("row", rows), ("target", targets), ("slot", slots):
                candidates[field] = values[places]
            try:
                answers = self._answer(candidates, scores_only=scores_only)
            except _BatchTooLarge:
                self._batch_size = len(places) // 2
            else:
                yield places, answers
                waiting = waiting[len(places) :]

    def _answer(self, candidates: NDArray[Any], *, scores_only: bool) -> NDArray[np.int32]:
        answers = np.empty((len(self._learners), len(candidates)), np.int32)

        def answer_grove(grove: Grove, work: Workspace) -> None:
            for tree in grove.trees:
                self._answer_tree(tree, grove, self._batch(candidates, scores_only, answers[tree]), work)
                if not self._stores.resources.keeps_graphs:
                    self._stores.empty_graph(grove, self._n_flips)

        self._share_out(answer_grove, self._stores.groves)
        return answers

    def _batch(self, candidates: NDArray[Any], scores_only: bool, answers: NDArray[np.int32]) -> Batch:
        return Batch(candidates, self._commits[: self._n_flips], scores_only, self._cancelled, answers)

    def _answer_tree(self, tree: int, grove: Grove, batch: Batch, work: Workspace) -> None:
        """Run the descent, making room as often as it takes. What it had answered by then is remembered."""
        stores, ledger = self._stores, self._stores.ledgers[tree]
        learner = self._learners[tree]._replace(labels=work.labels)
        visit = Visit(learner, self._table, grove.graph, ledger, work, batch)
        answered_when_emptied, is_ledger_emptied = None, False
        while True:
            try:
                return answer_batch(visit)
            except GraphFull:
                if try_to_grow(grove.graph.usage[0], self._n_flips):
                    continue
                is_stuck = answered_when_emptied == ledger.state[0]["n_answered"]
                answered_when_emptied = ledger.state[0]["n_answered"]
                stores.empty_graph(grove, self._n_flips)
            except LedgerFull:
                if try_to_grow(ledger.usage[0], self._n_flips):
                    continue
                is_stuck, is_ledger_emptied = is_ledger_emptied, True
                stores.empty_ledger(tree, self._n_flips)
            if is_stuck and len(batch.candidates) > 1:
                raise _BatchTooLarge
            if is_stuck:
                raise InputError("The memory limit is too low to try even one flip on these trees. Raise it.")

    def _ballot(self) -> Ballot:
        totals = self._stores.votes.sum(axis=0, dtype=np.int64)
        return Ballot(self._learners[0].classes, totals, self._prices, self._cancelled)

    def _count(self, effects: NDArray[np.int32]) -> Integers:
        ballot, losses = self._ballot(), np.empty(effects.shape[1], dtype=np.int64)

        def count(order: Integers, _: Workspace) -> None:
            count_losses(ballot, self._stores.all_ledgers, effects, order, losses)

        # Neighbours in this order tend to share effects.
        self._share_out(count, np.array_split(np.lexsort(effects[:4]), len(self._workspaces)))
        return losses

    def _share_out(self, function: Callable[[Any, Workspace], None], tasks: Sequence[Any]) -> None:
        """Let each thread take the next task whenever it is free."""
        waiting: SimpleQueue[Any] = SimpleQueue()
        for task in (*tasks, *(None for _ in self._workspaces)):
            waiting.put(task)

        def serve(work: Workspace) -> None:
            while (task := waiting.get()) is not None and not self._cancelled[0]:
                function(task, work)

        # Wait for every thread before raising any one's error: a retry must not meet them still at work.
        futures = [self._pool.submit(serve, work) for work in self._workspaces]
        for error in [future.exception() for future in futures]:
            if error is not None:
                raise error
