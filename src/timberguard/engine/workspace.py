"""The scratch arrays of one thread."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.growth import Growth, make_growth
from timberguard.engine.learner import Learner, Record, Rows, Tallies
from timberguard.engine.rules import RuleList, make_rule_list
from timberguard.engine.search import Search, make_search
from timberguard.engine.splits import SPLIT

# A twig is a sub-tree so small that growing it anew costs less than keeping its nodes.
TWIG_ROWS = 32

# Candidates that have come the same way. They are a stretch of the queue.
GROUP = np.dtype(
    [
        ("node", np.int32),
        ("rule", np.int32),  # if any, the group has yet to leave the node by it
        ("anchor", np.int32),  # NONE while in the real tree
        ("effect", np.int32),
        ("start", np.int32),
        ("stop", np.int32),
    ]
)

# The lightest legal side found so far around a candidate that is being peeled.
CUT = np.dtype([("split", SPLIT), ("side", np.int32), ("weight", np.int32), ("effect", np.int32)], align=True)

# A node on the way down a peel. Its rows are a prefix of the peeler's; its candidates, part of the group.
LEVEL = np.dtype(
    [
        ("key", np.uint64),
        ("last_cut", CUT),  # that of the candidates served last
        ("n_rows", np.int32),
        ("n_eval", np.int32),
        ("next", np.int32),
        ("stop", np.int32),
    ],
    align=True,
)


class Descent(NamedTuple):
    queue: Rows
    place_of: NDArray[np.uint32]  # [row]: its place in the batch
    groups: NDArray[Record]  # a stack of disjoint groups; the last entry is the one being served


class Peeler(NamedTuple):
    rows: Rows
    eval_rows: Rows
    cuts: NDArray[Record]  # [row]
    order: NDArray[np.float64]  # [row]: sorts nested cuts together, the widest first
    bin_of_rank: NDArray[np.int32]
    levels: NDArray[Record]


class Workspace(NamedTuple):
    labels: NDArray[np.uint32]  # the current ones; being private, one can be flipped for a moment
    search: Search
    rule_list: RuleList
    descent: Descent
    peeler: Peeler
    twig: Growth
    leaves: Rows  # of a twig's evaluation rows
    spare: Rows
    tallies: Tallies  # [class]
    vote: NDArray[np.int32]  # [class]


def make_workspace(learner: Learner, n_eval: int) -> Workspace:
    search, n_rows, n_classes = make_search(learner), len(learner.labels), len(learner.classes)
    return Workspace(
        learner.labels.copy(),
        search,
        make_rule_list(search),
        Descent(np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_rows + 2, GROUP)),
        Peeler(
            rows=np.empty(n_rows, np.uint32),
            eval_rows=np.empty(n_eval, np.uint32),
            cuts=np.empty(n_rows, CUT),
            order=np.empty(n_rows),
            bin_of_rank=np.empty(n_rows + 1, np.int32),
            levels=np.empty(n_rows + 1, LEVEL),
        ),
        twig=make_growth(np.empty(TWIG_ROWS, np.uint32), n_classes),
        leaves=np.empty(n_eval, np.uint32),
        spare=np.empty(max(n_rows, n_eval), np.uint32),
        tallies=np.empty(n_classes, np.int64),
        vote=np.empty(n_classes, np.int32),
    )
