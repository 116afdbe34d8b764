"""The Timber paper's annotation of a tree, open to inspection."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from timberguard.diagnostics.effects import prepare
from timberguard.encoding import LabelCoding
from timberguard.engine.growth import Growth, grow
from timberguard.engine.learner import Learner, Rows, weights_of
from timberguard.engine.splits import NONE
from timberguard.engine.stability import stable_rows
from timberguard.errors import InputError


class Annotation(NamedTuple):
    """One tree's annotation. Rows are given by position, and nodes by their number in `model.trees_`.

    Attributes
    ----------
    nodes : DataFrame
        A line per node: `depth`, `feature`, `threshold`, the `left` and `right` child (-1 at a leaf), its
        training `rows`, and the `stable` ones, whose flip leaves its split as it is.
    rows : DataFrame
        A line per training row: its first unstable `node` (its leaf if it is stable throughout, -1 if it is
        out of bag), and its `score`, that node's share of the training rows.
    """

    nodes: pd.DataFrame
    rows: pd.DataFrame


def annotate(
    model: Any, X: Any, y: Any, *, tree: int = 0, target: Any = None, random_state: Any = None
) -> Annotation:
    """Annotate one tree of the model, as fitted on X and y.

    With more than two classes, name the `target` that rows are flipped to; its own rows count as stable.
    """
    coding, _, stand_in = prepare(model, X, y, random_state)
    if tree not in range(len(stand_in.learners)):
        raise InputError(f"tree must be from 0 to {len(stand_in.learners) - 1}, not {tree!r}.")
    learner = stand_in.learners[tree]
    growth = grow(learner)
    members = [np.sort(growth.rows[extent["start"] : extent["stop"]]) for extent in growth.extents]
    stable = stable_rows(learner, growth, members, _targets(coding, target))
    rows = _row_table(learner, members, stable, growth.nodes["left"] == NONE)
    if isinstance(X, pd.DataFrame):
        rows = rows.set_axis(X.index)
    return Annotation(_node_table(growth, members, stable), rows)


def _targets(coding: LabelCoding, target: Any) -> np.ndarray:
    if target is not None:
        return np.full(len(coding.codes), coding.code_of(target), dtype=np.int64)
    if len(coding.classes) > 2:
        raise InputError("With more than two classes, name the target class.")
    return 1 - coding.codes.astype(np.int64)


def _node_table(growth: Growth, members: list[Rows], stable: list[Rows]) -> pd.DataFrame:
    tree = growth.tree()
    is_leaf = tree.left == NONE
    columns = {
        "depth": growth.extents["depth"],
        "feature": np.where(is_leaf, NONE, tree.feature),
        "threshold": np.where(is_leaf, np.nan, tree.threshold),
        "left": tree.left,
        "right": np.where(is_leaf, NONE, tree.left + 1),
        "rows": [rows.astype(np.intp) for rows in members],
        "stable": [rows.astype(np.intp) for rows in stable],
    }
    return pd.DataFrame(columns).rename_axis("node")


def _row_table(
    learner: Learner, members: list[Rows], stable: list[Rows], is_leaf: np.ndarray
) -> pd.DataFrame:
    weights = weights_of(learner)
    nodes, scores = np.full(len(weights), NONE), np.zeros(len(weights))
    # Parents come before their children, so going backwards leaves each row with its highest node.
    for node in reversed(range(len(members))):
        stopped = members[node]
        if not is_leaf[node]:
            stopped = np.setdiff1d(stopped, stable[node], assume_unique=True)
        nodes[stopped] = node
        scores[stopped] = weights[members[node]].sum()
    return pd.DataFrame({"node": nodes, "score": scores / weights.sum()})
