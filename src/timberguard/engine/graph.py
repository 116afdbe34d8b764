"""One graph of real and counterfactual nodes, all on the current labels.

A node's sub-tree is a pure function of its key, its depth, its rows and their labels. A fingerprint of these
finds a node again, by whichever splits it is reached. Invariant: every node that a root links to, however
indirectly, is up to date with the committed flips. Any other node keeps its old fingerprint, and so is found
only while no flip has touched it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.arena import ArenaFull, claim, typed
from timberguard.engine.intrinsics import stretch
from timberguard.engine.jit import inline, view
from timberguard.engine.learner import Learner, Record, Rows, Tallies
from timberguard.engine.search import CONTENDER, Contenders
from timberguard.engine.splits import SPLIT

UNKNOWN = -2

FINGERPRINT = np.dtype([("low", np.uint64), ("high", np.uint64)])

NODE = np.dtype(
    [
        ("fingerprint", FINGERPRINT),  # the key, the depth and the sum of the rows' salts
        ("key", np.uint64),
        ("floor", np.float64),  # no split outside the stored contenders costs less
        ("depth", np.int32),
        ("tallies", np.int32),
        ("rows", np.int32),  # the training rows, and right after them the evaluation rows
        ("n_rows", np.int32),
        ("n_eval", np.int32),
        ("best", np.int32),  # the branch of the current split; NONE at a leaf, or UNKNOWN
        ("twig_votes", np.int32),  # [evaluation row, lane], in place of a small sub-tree; or NONE
        ("branches", np.int32),  # a linked list
        ("rule_sets", np.int32),  # a linked list
        ("contenders", np.int32),
        ("lefts", np.int32),
        ("n_contenders", np.int32),
        ("flipped_at", np.int32),  # the number of the last flip among its rows
        ("effect", np.int32),  # how its votes differ from the real tree's, as of `effect_epoch`
        ("effect_epoch", np.int32),
        ("next_pending", np.int32),  # walks keep their stack in the nodes
    ],
    align=True,
)

# A split of a node, current or not, with the two nodes that it leads to.
BRANCH = np.dtype(
    [("split", SPLIT), ("left", np.int32), ("right", np.int32), ("idle_flips", np.int32), ("next", np.int32)],
    align=True,
)
RULE = np.dtype(
    [("split", SPLIT), ("branch", np.int32), ("side", np.int8), ("is_current", np.bool_)], align=True
)
# The rules of one kind of flip: for all rows, or for the one `row` unless that is NONE.
RULE_SET = np.dtype(
    [("flip", np.int64), ("row", np.int32), ("start", np.int32), ("stop", np.int32), ("next", np.int32)],
    align=True,
)


class GraphFull(ArenaFull):
    pass


class Graph(NamedTuple):
    """One arena, seen as each kind of record that it holds, and a hash table of its nodes."""

    usage: NDArray[Record]  # one record
    finder: NDArray[np.int32]  # the latest node whose fingerprint fell on each place
    nodes: NDArray[Record]
    branches: NDArray[Record]
    rules: NDArray[Record]
    rule_sets: NDArray[Record]
    contenders: NDArray[Record]
    tallies: Tallies
    rows: Rows
    votes: NDArray[np.int32]


class Shared(NamedTuple):
    """What all trees share besides the training rows."""

    eval_columns: NDArray[np.float32]  # [feature, evaluation row]
    salts: NDArray[Record]  # [row]: random fingerprints; a row gets a new one when it is flipped
    eval_salts: NDArray[Record]


def make_graph(memory: NDArray[np.uint8], usage: NDArray[Record]) -> Graph:
    finder = np.full(2 ** min(18, (len(memory) // 256).bit_length()), -1, dtype=np.int32)
    kinds = NODE, BRANCH, RULE, RULE_SET, CONTENDER, np.int64, np.uint32, np.int32
    return Graph(usage, finder, *(typed(memory, kind) for kind in kinds))


@inline
def allocate(graph: Graph, itemsize: int, count: int) -> int:
    first = claim(graph.usage[0], itemsize, count)
    if first < 0:
        raise GraphFull
    return first


@view
def training_rows(graph: Graph, node: Record) -> Rows:
    return stretch(graph.rows, node.rows, node.n_rows)


@view
def eval_rows(graph: Graph, node: Record) -> Rows:
    return stretch(graph.rows, node.rows + node.n_rows, node.n_eval)


@view
def class_tallies(graph: Graph, node: Record) -> Tallies:
    return graph.tallies[node.tallies :]


@inline
def stored_contenders(learner: Learner, graph: Graph, node: Record) -> Contenders:
    return Contenders(
        graph.contenders[node.contenders : node.contenders + node.n_contenders],
        graph.tallies[node.lefts : node.lefts + node.n_contenders * len(learner.classes)],
    )


@inline
def finder_place(graph: Graph, low: np.uint64) -> np.uint64:
    return low & np.uint64(len(graph.finder) - 1)


@inline
def are_equal(one: Record, other: Record) -> bool:
    return one.low == other.low and one.high == other.high
