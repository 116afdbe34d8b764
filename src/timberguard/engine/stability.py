"""ANNOTATE (the Timber paper's Algorithm 2): at each node, the rows whose flip leaves its split as it is."""

import numpy as np
from numpy.typing import NDArray

from timberguard.engine.costs import Flip, count_classes, flip_reach, is_pure, weight_of
from timberguard.engine.growth import Growth
from timberguard.engine.jit import as_int, bare_kernel
from timberguard.engine.learner import Learner, Record, Rows, weights_of
from timberguard.engine.rules import list_rules
from timberguard.engine.search import cheapest, find_contenders
from timberguard.engine.splits import NONE, are_same, side_of
from timberguard.engine.workspace import Workspace, make_workspace


def stable_rows(
    learner: Learner, growth: Growth, members: list[Rows], targets: NDArray[np.int64]
) -> list[Rows]:
    """Each node's stable rows, if each row were given its entry in `targets`. At a leaf, all are stable."""
    work, n_classes = make_workspace(learner, 0), len(learner.classes)
    kinds = (weights_of(learner) * n_classes + learner.labels) * n_classes + targets
    stable = []
    for node, extent, rows in zip(growth.nodes, growth.extents, members, strict=True):
        is_stable = np.ones(len(rows), dtype=np.bool_)
        if node["left"] != NONE:
            by_kind = np.argsort(kinds[rows], kind="stable")
            _mark_unstable(learner, work, node, extent["key"], rows, targets, by_kind, is_stable)
        stable.append(rows[is_stable])
    return stable


@bare_kernel
def _mark_unstable(
    learner: Learner,
    work: Workspace,
    node: Record,
    key: np.uint64,
    rows: Rows,
    targets: NDArray[np.int64],
    by_kind: NDArray[np.int64],
    is_stable: NDArray[np.bool_],
) -> None:
    count_classes(learner, rows, work.tallies)
    heaviest = weight_of(learner.tallies[rows[by_kind[-1]]])
    slack = 2 * flip_reach(learner, work.tallies, heaviest)
    contenders, _ = find_contenders(learner, key, rows, work.tallies, slack, work.search)
    listed, n_rules = Flip(NONE, NONE, NONE), 0
    for place in by_kind:
        row = rows[place]
        flip = Flip(as_int(learner.labels[row]), targets[row], weight_of(learner.tallies[row]))
        if flip != listed:
            listed, n_rules = (
                flip,
                list_rules(learner, contenders, cheapest(contenders), work.tallies, flip, work.rule_list),
            )
        for number in work.rule_list.numbers[:n_rules]:
            split = contenders.splits[number // 2].split
            if side_of(learner.columns, row, split) == number % 2:
                is_stable[place] = are_same(split, node.split) and not is_pure(learner, work.tallies, flip)
                break
