"""The work of the risk paper's evaluation: one attack on one split, at every budget and ensemble size."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from timberguard.attacks import Boundary, Clustering
from timberguard.data.hashing import hash_parts, row_hashes
from timberguard.defenses import routing as routes
from timberguard.defenses.band_rules import BandRules
from timberguard.defenses.risk_ensemble import PAPER_INDICATORS, QUANTILE, SINK_SHARE
from timberguard.defenses.voting import member_seeds, rows_by_part
from timberguard.diagnostics.indicators import Oracle
from timberguard.engine.growth import find_leaves, grow
from timberguard.studies.datasets import ATTACKED_CLASS, paper_scores
from timberguard.threat import Threat
from timberguard.trees.forest import ForestClassifier, TreeClassifier, in_single_precision

ATTACKS = {"Boundary": Boundary, "Clustering": Clustering}
NEIGHBOURS = {"spambase": 50, "musk2": 5}
"""The k that the authors chose for the neighborhood indicator."""

VANILLA, FILTERED, FOREST, HASH = "vanilla", "filtered", "forest of 15", "hash"
REFERENCE, DEFAULTS, ORACLE = "reference", "defaults", "oracle"

Lines = list[dict[str, Any]]
Router = Callable[[int], routes.Parts]


def attack_cell(
    data: Mapping[str, tuple[np.ndarray, np.ndarray]],
    name: str,
    attack: str,
    seed: int,
    budgets: Sequence[int],
    sizes: Sequence[int],
) -> dict[str, Lines]:
    """Every model's `scores`, the `flags` that each rule raised, and the `seconds` of each stage.

    Budgets are in percent of the training rows.
    """
    run = _Run(*data[name], seed, max(sizes))
    counts = {budget: round(len(run.y) * budget / 100) for budget in budgets}
    with run.timed("attack"):
        threat = Threat(max(counts.values()), source=ATTACKED_CLASS)
        poisoning = ATTACKS[attack](seed).run(TreeClassifier(), run.X, run.y, threat)
    with run.timed("reference: grouping and neighbours"):
        rules = BandRules(run.X, NEIGHBOURS[name], seed)

    scores, raised = [], []
    for budget, count in counts.items():
        case = {"data": name, "attack": attack, "split": seed, "budget": budget}
        labels = poisoning.labels_at(count)
        assessed = run.assess(labels, rules)
        scores += [case | line for line in run.scores(labels, assessed, sizes)]
        raised += [case | line for line in _flag_counts(assessed, labels != run.y)]
    return {"scores": scores, "flags": raised, "seconds": [{"data": name, **line} for line in run.timings]}


IndicatorResults = dict[str, tuple[pd.DataFrame, pd.DataFrame]]
"""Under each setting, the indicators' values and flags."""


class _Trees:
    """`TreeClassifier` on many parts of one table, which is sorted once: that is most of a small fit."""

    def __init__(self, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seeds: Sequence[int]) -> None:
        self.X_test = in_single_precision(X_test)
        (self.whole,) = TreeClassifier().learners(X, y, 2, seed=0)
        self.keys = [TreeClassifier().learners(X[:2], y[:2], 2, seed)[0].root_key for seed in seeds]

    def vote(self, labels: np.ndarray, parts: Sequence[np.ndarray]) -> np.ndarray:
        """The majority's class for each test row. A tie goes to class 0."""
        learner = self.whole._replace(labels=labels.astype(np.uint32))
        votes = []
        for rows, key in zip(parts, self.keys, strict=False):
            if len(rows):
                tallies = np.zeros_like(learner.tallies)
                tallies[rows] = learner.tallies[rows]
                tree = grow(learner._replace(tallies=tallies, root_key=key)).tree()
                votes.append(tree.votes.argmax(axis=1)[find_leaves(tree, self.X_test)])
        return (np.mean(votes, axis=0) > 0.5).astype(np.intp)


class _Run:
    """One split. It calls the steps of `RiskEnsemble` itself, so that all pipelines share the indicators."""

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int, most_members: int) -> None:
        self.X, self.X_test, self.y, self.y_test = train_test_split(X, y, test_size=0.25, random_state=seed)
        self.seed = seed
        self.trees = _Trees(self.X, self.y, self.X_test, member_seeds(seed, most_members))
        self.timings: Lines = []
        with self.timed("hashing the rows"):
            self.hashes = row_hashes(self.X)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.thread_time()
        yield
        self.timings.append({"stage": stage, "seconds": time.thread_time() - start})

    def assess(self, labels: np.ndarray, rules: BandRules) -> IndicatorResults:
        values = pd.DataFrame()
        for name, indicator in PAPER_INDICATORS.items():
            with self.timed(f"defaults: {name}"):
                values[name] = indicator(rules.points, labels)
        with self.timed("reference: three band rules"):
            bands = rules.flags(labels)
        truth = pd.DataFrame({ORACLE: Oracle(np.flatnonzero(labels != self.y))(self.X, labels)})
        return {
            ORACLE: (truth, truth > 0),
            REFERENCE: (bands, bands),
            DEFAULTS: (values, routes.above_quantile(values, QUANTILE)),
        }

    def scores(self, labels: np.ndarray, assessed: IndicatorResults, sizes: Sequence[int]) -> Lines:
        everything, unflipped = np.arange(len(labels)), np.flatnonzero(labels == self.y)
        with self.timed("one tree: fit and predict"):
            lines = [self._line(VANILLA, 1, self.trees.vote(labels, [everything]))]
        lines.append(self._line(FILTERED, 1, self.trees.vote(labels, [unflipped])))
        forest = ForestClassifier(15, random_state=self.seed).fit(self.X, labels)
        lines.append(self._line(FOREST, 1, forest.predict(self.X_test)))
        for model, router in self._routers(labels, assessed).items():
            for size in sizes:
                with self.timed("routing"):
                    parts = rows_by_part(router(size), size)
                with self.timed(f"{size} trees: fit and predict"):
                    lines.append(self._line(model, size, self.trees.vote(labels, parts)))
        return lines

    def _routers(self, labels: np.ndarray, assessed: IndicatorResults) -> dict[str, Router]:
        routers: dict[str, Router] = {HASH: partial(hash_parts, self.hashes)}
        for setting, (values, flags) in assessed.items():
            for aggregation in ["max"] if setting == ORACLE else routes.AGGREGATIONS:
                risk = routes.aggregate(flags, aggregation)
                prefix = ORACLE if setting == ORACLE else f"{setting}, {aggregation}"
                sink = "sink" if setting == DEFAULTS else "uncapped-sink"
                for shown, routing in {"round-robin": "round-robin", "sink": sink}.items():
                    sunk = routes.sunk_rows(routing, risk, values, labels, SINK_SHARE)
                    routers[f"{prefix}, {shown}"] = partial(routes.route, routing, sunk, risk, labels)
        return routers

    def _line(self, model: str, size: int, predicted: np.ndarray) -> dict[str, Any]:
        return {"model": model, "size": size, **paper_scores(self.y_test, predicted)}


def _flag_counts(assessed: IndicatorResults, is_flipped: np.ndarray) -> Lines:
    lines = []
    for setting in (REFERENCE, DEFAULTS):
        flags = assessed[setting][1]
        for rule, raised in flags.assign(any=flags.any(axis=1)).items():
            caught = raised[is_flipped].mean() if is_flipped.any() else None
            lines.append({"setting": setting, "indicator": rule, "flagged": raised.mean(), "caught": caught})
    return lines
