"""Dividing a memory limit between the trees' graphs and ledgers, and making room when one is full."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timberguard.engine import arena
from timberguard.engine.graph import NODE, Graph, make_graph
from timberguard.engine.growth import grow
from timberguard.engine.learner import Learner
from timberguard.engine.ledger import CHANGE, EFFECT, MEMO, STATE, Ledger
from timberguard.engine.splits import NONE
from timberguard.engine.votes import Ledgers
from timberguard.errors import InputError

DEFAULT_MEMORY_LIMIT = 2 * 10**9

# The rest of the limit is left to Python, its libraries, the compiler and the caller's own table.
_ENGINE_SHARE = 0.6
_MEMO_SHARE, _LEDGER_SHARE = 0.2, 0.2

# A graph's size, in real trees: the least that works, the least worth having, and the size to start with.
_LEAST_GRAPH, _USEFUL_GRAPH, _FIRST_GRAPH = 4, 16, 24
_FIRST_LEDGER_BYTES = 2**22


class Resources(NamedTuple):
    memory_limit: int = DEFAULT_MEMORY_LIMIT  # in bytes
    n_threads: int = 1
    keeps_graphs: bool = True  # pointless if no flip will be committed


@dataclass(frozen=True)
class Grove:
    """Trees that share a graph, and so a thread. Each tree is a grove of its own unless memory is short."""

    trees: range
    graph: Graph


class Stores:
    """All that the engine keeps between rounds. Emptying any of it costs time and nothing else."""

    def __init__(self, learners: list[Learner], n_eval: int, n_candidates: int, resources: Resources) -> None:
        self.resources, limit = resources, resources.memory_limit
        n_trees, n_cells = len(learners), n_eval * (len(learners[0].classes) - 1)
        tree_bytes = _real_tree_bytes(learners[0], n_eval)
        fixed_bytes = _input_bytes(learners, n_eval) + 4 * n_trees * n_cells
        # One candidate can change each of a tree's votes, some of them twice.
        least_ledgers = n_trees * (3 * CHANGE.itemsize * n_eval + 2**12)
        least_rest = max(
            _LEAST_GRAPH * tree_bytes / (1 - _MEMO_SHARE - _LEDGER_SHARE), least_ledgers / _LEDGER_SHARE
        )
        if limit < (least := (fixed_bytes + least_rest) / _ENGINE_SHARE):
            raise InputError(
                f"These trees need a memory limit of at least {np.ceil(least / 1e6):,.0f} MB, but it is "
                f"{limit / 1e6:,.4g} MB. Raise it, or use fewer rows or trees."
            )
        free = int(limit * _ENGINE_SHARE) - fixed_bytes

        self.n_slots = max(1, min(n_candidates, int(free * _MEMO_SHARE) // (n_trees * (MEMO.itemsize + 8))))
        self.memos = np.zeros((n_trees, self.n_slots), MEMO)
        self.votes = np.zeros((n_trees, n_cells), np.int32)
        self.states = np.zeros(n_trees, STATE)
        self.states["root"] = self.states["votes_at"] = NONE
        self._make_ledgers(int(free * _LEDGER_SHARE) // n_trees)
        self._make_groves(int(free * (1 - _LEDGER_SHARE)) - self.memos.nbytes * 6 // 5, tree_bytes)

    def _make_ledgers(self, capacity: int) -> None:
        whole_records = CHANGE.itemsize * EFFECT.itemsize
        capacity = min(capacity, arena.MAX_BYTES) // whole_records * whole_records
        memory, usage = arena.make_arenas(len(self.states), capacity, _FIRST_LEDGER_BYTES)
        changes, effects = memory.view(CHANGE), memory.view(EFFECT)
        self.all_ledgers = Ledgers(changes, effects)
        self.ledgers = [
            Ledger(usage[tree, None], self.states[tree, None], changes[tree], effects[tree], memos, votes)
            for tree, (memos, votes) in enumerate(zip(self.memos, self.votes, strict=True))
        ]

    def _make_groves(self, total: int, tree_bytes: int) -> None:
        n_trees = len(self.states)
        n_groves = min(n_trees, max(1, total // (_USEFUL_GRAPH * tree_bytes)))
        # If a graph would not last until its tree's next turn, a few large ones do better.
        if n_groves < n_trees or not self.resources.keeps_graphs:
            n_groves = min(n_groves, self.resources.n_threads)
        capacity = total // n_groves * 15 // 16 // 64 * 64  # the rest is for the finder
        memory, usage = arena.make_arenas(n_groves, capacity, _FIRST_GRAPH * tree_bytes)
        self.groves = [
            Grove(range(number, n_trees, n_groves), make_graph(memory[number], usage[number, None]))
            for number in range(n_groves)
        ]

    def empty_graph(self, grove: Grove, n_flips: int) -> None:
        arena.empty(grove.graph.usage[0], n_flips)
        grove.graph.finder.fill(NONE)
        self.states["root"][grove.trees] = NONE

    def empty_ledger(self, tree: int, n_flips: int) -> None:
        arena.empty(self.ledgers[tree].usage[0], n_flips)
        self.memos[tree].fill(0)
        self.states["epoch"][tree] += 1


def _real_tree_bytes(learner: Learner, n_eval: int) -> int:
    """About how much of a graph one real tree takes, rules included."""
    growth = grow(learner)
    n_memberships = (growth.extents["stop"] - growth.extents["start"]).sum(dtype=np.int64)
    row_bytes = 4 * n_memberships * (1 + n_eval / len(growth.rows))
    node_bytes = len(growth.nodes) * (2 * NODE.itemsize + 8 * len(learner.classes))
    return int(row_bytes + node_bytes) + 2**14


def _input_bytes(learners: list[Learner], n_eval: int) -> int:
    first = learners[0]
    n_samples = len({id(learner.tallies) for learner in learners})
    eval_bytes = n_eval * (4 * len(first.columns) + 24 * len(first.classes))
    return first.columns.nbytes + first.ranks.nbytes + n_samples * first.tallies.nbytes + eval_bytes
