"""Plain fitting (TREE-TRAIN, the Timber paper's Algorithm 1) and prediction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import NO_FLIP, count_classes, is_pure, leaf_vote, may_split
from timberguard.engine.intrinsics import stretch
from timberguard.engine.jit import as_int, bare_kernel, inline
from timberguard.engine.keys import child_key
from timberguard.engine.learner import Learner, Record, Rows, Tallies, rows_in_bag
from timberguard.engine.search import Search, find_contenders, make_search
from timberguard.engine.splits import LEFT, NONE, RIGHT, SPLIT, bring_forward, goes_left

# Nodes are numbered level by level. A right child follows its left sibling; a leaf's `left` is NONE.
TREE_NODE = np.dtype([("split", SPLIT), ("left", np.int32)], align=True)

# A node's rows are one stretch of the tree's rows.
EXTENT = np.dtype(
    [("key", np.uint64), ("depth", np.int32), ("start", np.int32), ("stop", np.int32)], align=True
)

_ROWS_IN_STEP = 128


class Tree(NamedTuple):
    """A fitted tree, as plain arrays with an entry per node."""

    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    votes: NDArray[np.int32]  # [node, class]


class Growth(NamedTuple):
    """A fitted tree with the training rows of each node."""

    nodes: NDArray[Record]
    extents: NDArray[Record]
    votes: NDArray[np.int32]
    rows: Rows

    def tree(self) -> Tree:
        split = self.nodes["split"]
        return Tree(
            feature=split["feature"].copy(),
            threshold=split["threshold"].copy(),
            missing_left=split["missing_left"].copy(),
            left=self.nodes["left"].copy(),
            votes=self.votes.copy(),
        )


def make_growth(rows: Rows, n_classes: int) -> Growth:
    most_nodes = 2 * len(rows)
    votes = np.empty((most_nodes, n_classes), np.int32)
    return Growth(np.zeros(most_nodes, TREE_NODE), np.empty(most_nodes, EXTENT), votes, rows)


def grow(learner: Learner) -> Growth:
    rows, n_classes = rows_in_bag(learner), len(learner.classes)
    growth = make_growth(rows, n_classes)
    growth.extents[0] = learner.root_key, 0, 0, len(rows)
    n_nodes = _grow(learner, growth, make_search(learner), np.empty(n_classes, np.int64), np.empty_like(rows))
    return Growth(growth.nodes[:n_nodes], growth.extents[:n_nodes], growth.votes[:n_nodes], rows)


@bare_kernel
def _grow(learner: Learner, growth: Growth, search: Search, tallies: Tallies, spare: Rows) -> int:
    return grow_from_root(learner, growth, search, tallies, spare)


@inline
def grow_from_root(learner: Learner, growth: Growth, search: Search, tallies: Tallies, spare: Rows) -> int:
    """Grow the tree whose root is the first extent, and count its nodes."""
    n_done, n_nodes = 0, 1
    while n_done < n_nodes:
        node, extent = growth.nodes[n_done], growth.extents[n_done]
        rows = stretch(growth.rows, extent.start, extent.stop - extent.start)
        count_classes(learner, rows, tallies)
        leaf_vote(learner, tallies, NO_FLIP, growth.votes[n_done])
        node.left = NONE
        n_done += 1
        if not may_split(learner, extent.depth, len(rows)) or is_pure(learner, tallies, NO_FLIP):
            continue
        best, _ = find_contenders(learner, extent.key, rows, tallies, 0.0, search)
        if len(best.splits) == 0:
            continue

        node.split, node.left = best.splits[0].split, n_nodes
        middle = extent.start + bring_forward(learner.columns, rows, node.split, LEFT, spare)
        left, right = growth.extents[n_nodes], growth.extents[n_nodes + 1]
        left.key, left.start, left.stop = child_key(extent.key, LEFT), extent.start, middle
        right.key, right.start, right.stop = child_key(extent.key, RIGHT), middle, extent.stop
        left.depth = right.depth = extent.depth + 1
        n_nodes += 2
    return n_nodes


@inline
def route(nodes: NDArray[Record], X: NDArray[np.float32], rows: Rows, leaves: Rows, pending: Rows) -> None:
    """Write the leaf of each of these rows of X. They go down in step, so the processor overlaps them."""
    for place in range(len(rows)):
        leaves[place], pending[place] = 0, place
    n_pending = len(rows) if nodes[0].left != NONE else 0
    while n_pending > 0:
        n_going_on = np.uint64(0)
        for turn in range(n_pending):
            pending[n_going_on] = place = pending[turn]
            node = nodes[leaves[place]]
            value = X[rows[place], np.uint32(node.split.feature)]
            leaves[place] = node.left + (not goes_left(value, node.split.threshold, node.split.missing_left))
            n_going_on += np.uint64(nodes[leaves[place]].left != NONE)
        n_pending = as_int(n_going_on)


def find_leaves(tree: Tree, X: NDArray[np.float32]) -> NDArray[np.intp]:
    """The leaf that each row falls in."""
    nodes, leaves = np.empty(len(tree.left), TREE_NODE), np.empty(len(X), np.uint32)
    nodes["left"] = tree.left
    for field in "feature", "threshold", "missing_left":
        nodes["split"][field] = getattr(tree, field)
    _find_leaves(nodes, X, np.arange(len(X), dtype=np.uint32), leaves, np.empty(_ROWS_IN_STEP, np.uint32))
    return leaves.astype(np.intp)


@bare_kernel
def _find_leaves(
    nodes: NDArray[Record], X: NDArray[np.float32], rows: Rows, leaves: Rows, pending: Rows
) -> None:
    for first in range(0, len(rows), _ROWS_IN_STEP):
        route(nodes, X, rows[first : first + _ROWS_IN_STEP], leaves[first:], pending)
