"""The scan on any files: clean, and under scattered and aimed flips from each of the two largest classes."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine, make_classification
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import common
from timberguard import Threat, attacks, read_table, scan
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.studies.datasets import paper_split

MOST_ROWS = 5_000
BUDGETS = (0.03, 0.1)
MOST_OF_A_CLASS = 0.6
synthetic = partial(make_classification, n_informative=8, class_sep=1.5, random_state=0)
BUILT_IN = {
    "cultivars": partial(load_wine, return_X_y=True),
    "synthetic-2": partial(synthetic, 3_000, 30, weights=[0.7]),
    "synthetic-4": partial(synthetic, 3_000, 15, n_classes=4),
}


def sample(file: str) -> tuple[Any, np.ndarray]:
    """Rows of a built-in set, or of PATH, or of PATH:LABEL."""
    if file in BUILT_IN:
        return BUILT_IN[file]()
    table = read_table(*file.split(":"))
    rows = np.random.default_rng(0).permutation(len(table))[:MOST_ROWS]
    return take_rows(table.X, rows), np.unique(table.y.iloc[rows], return_inverse=True)[1]


def macro_f1(data: common.Split, labels: np.ndarray, kept: Any = slice(None)) -> float:
    fits = (common.victim("", seed).fit(data.X_train[kept], labels[kept]) for seed in common.VICTIM_SEEDS)
    return float(np.mean([f1_score(data.y_test, fit.predict(data.X_test), average="macro") for fit in fits]))


def labellings(data: common.Split, sources: list[int]) -> Iterator[tuple[str, list[int], np.ndarray]]:
    """The attack's name, the sources to tell the scan, and the labels."""
    yield "clean", sources, data.y_train
    for attack, source, share in product((attacks.Random, attacks.LeafKernel), sources, BUDGETS):
        budget = int(min(share * len(data.y_train), MOST_OF_A_CLASS * np.sum(data.y_train == source)))
        threat = Threat(budget, source)
        poisoning = common.cached_poisoning(attack(random_state=0), common.victim(""), data, threat)
        yield attack.__name__, [source], poisoning.labels


def runs(X: Any, y: np.ndarray, seed: int) -> Iterator[dict[str, Any]]:
    raw = paper_split(X, y, seed)
    encoder = FeatureEncoder(impute=True).fit(raw.X_train)
    data = raw._replace(X_train=encoder.transform(raw.X_train), X_test=encoder.transform(raw.X_test))
    clean = macro_f1(data, data.y_train)
    for attack, sources, labels in labellings(data, np.argsort(-np.bincount(y))[:2].tolist()):
        unrepaired, flipped = macro_f1(data, labels), labels != data.y_train
        for source in [None, *sources]:
            suspects = scan(raw.X_train, labels, source, random_state=0)
            likely, found = suspects["likely_label"].to_numpy(), suspects.attrs["directions"]
            kept = (suspects["action"] != "drop").to_numpy()
            is_right = bool(found) and flipped.any() and found[0]["source"] in sources
            yield {
                "attack": attack,
                "told": source is not None,
                "clean": clean,
                "damage": clean - unrepaired,
                "gain": macro_f1(data, likely, kept) - unrepaired if found else 0,
                "found": is_right,
                "wrong": bool(found) and not is_right,
                "AP": average_precision_score(flipped, suspects["risk"]) if flipped.any() else np.nan,
            }


def report_files(options: Namespace) -> None:
    results = pd.DataFrame(
        {"set": Path(file.split(":")[0]).stem} | run
        for file in options.files
        for seed in range(options.splits)
        for run in runs(*sample(file), seed)
    )
    means = {name: (name, "mean") for name in ("clean", "damage", "gain", "AP")}
    counts = {"scans": ("gain", "size"), "found": ("found", "sum"), "wrong": ("wrong", "sum")}
    for title, keys in {"each set": ["set", "attack", "told"], "all sets": ["attack", "told"]}.items():
        cells = results.groupby(keys, sort=False).agg(**means, worst=("gain", "min"), **counts)
        common.print_table(f"Macro F1 lost to flips and gained by repair: {title}", cells.reset_index())
