"""What the benchmarks share: data, the standard setting, measuring, and a cache of poisonings.

The standard setting: the Timber paper's four sets and forests, stratified 80/20 splits with seeds
0, 1 and 2, 10% of the training rows flipped from class 1, and F1 of class 1 on the test rows, by
scikit-learn's forest under seeds that the attack never saw.
"""

import argparse
import inspect
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from filelock import FileLock
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import timberguard
from timberguard.report.document import TableBlock
from timberguard.report.markdown import table_markdown
from timberguard.studies.datasets import (
    ATTACKED_CLASS,
    PAPER_SETS,
    TABLE_IV,
    PaperSplit,
    forest_parameters,
    load_dataset,
    paper_split,
    read_labelled_csv,
)

SPLIT_SEEDS = (0, 1, 2)
VICTIM_SEEDS = (101, 102, 103)
CACHE = Path(__file__).parent / ".cache"


def parser(description: str | None, sets: Iterable[str] = PAPER_SETS) -> argparse.ArgumentParser:
    """A parser of --data-dir, --sets and --splits, to which a benchmark adds its own options."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data-dir", type=Path, help="folder of NAME.csv files, label last")
    options.add_argument("--sets", nargs="+", default=list(sets), help="data sets, by name")
    options.add_argument("--splits", type=int, default=len(SPLIT_SEEDS), help="number of splits")
    return options


@cache
def load(name: str, data_dir: Path | None) -> tuple[Any, np.ndarray]:
    """Any set by name, with labels coded from 0 in sorted order. Sets with text stay frames."""
    if name in PAPER_SETS:
        return load_dataset(name, data_dir)
    if data_dir is None:
        sys.exit(f"{name}.csv needs --data-dir")
    X, y = read_labelled_csv(data_dir / f"{name}.csv")
    has_text = X.select_dtypes("number").shape != X.shape
    return X if has_text else X.to_numpy(np.float64), np.unique(y, return_inverse=True)[1]


def split(name: str, data_dir: Path | None, seed: int) -> PaperSplit:
    """The standard split of a set: X_train, X_test, y_train, y_test."""
    return paper_split(*load(name, data_dir), seed)


def victim(name: str, seed: int = 0) -> RandomForestClassifier:
    """scikit-learn's forest in the paper's shape; sets outside the paper get Spambase's."""
    shape = forest_parameters(name if name in TABLE_IV else "spambase")
    return RandomForestClassifier(**shape, random_state=seed)


def standard_threat() -> "timberguard.Threat":
    return timberguard.Threat(budget=0.1, source=ATTACKED_CLASS)


def victim_f1(name: str, data: PaperSplit, labels: np.ndarray, seeds: Iterable[int] = VICTIM_SEEDS) -> float:
    """Mean test F1 of the victim, refitted on these training labels."""
    fits = (victim(name, seed).fit(data.X_train, labels) for seed in seeds)
    return float(np.mean([f1_score(data.y_test, fit.predict(data.X_test)) for fit in fits]))


def cached_poisoning(
    attack: Any, model: Any, data: PaperSplit, threat: Any = None, *, loss_on_train: bool = False
) -> "timberguard.Poisoning":
    """`attack.run` on the training rows, kept on disk. `loss_on_train` is the paper's setting."""
    threat = threat or standard_threat()
    # Timber's result is defined exactly, so an edit of its source leaves the result as it is.
    sources = sorted(Path(inspect.getfile(type(attack))).parent.glob("*.py"))
    is_timber = type(attack).__name__ == "Timber"
    source = "" if is_timber else [path.read_text() for path in sources]
    recipe = (type(attack).__name__, vars(attack), source, type(model).__name__, model.get_params())
    path = CACHE / f"{joblib.hash((recipe, data.X_train, data.y_train, threat, loss_on_train))}.joblib"
    CACHE.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            validation = (data.X_train, data.y_train) if loss_on_train else None
            # One thread, so that benchmarks side by side do not crowd each other.
            attack = clone(attack).set_params(n_jobs=1) if is_timber else attack
            poisoning = attack.run(model, data.X_train, data.y_train, threat, validation)
            joblib.dump(poisoning, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
        return joblib.load(path)


def standard_poisoning(attack: Any, name: str, data_dir: Path | None, seed: int) -> "timberguard.Poisoning":
    """An attack in the standard setting, on split `seed`. Timber counts its loss as in the paper."""
    is_timber = type(attack).__name__ == "Timber"
    return cached_poisoning(attack, victim(name), split(name, data_dir, seed), loss_on_train=is_timber)


def cpu_seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    """The least CPU time of this process, all threads together, over some runs of `call`."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(function: Callable[..., Any], *arguments: Any) -> float:
    """Peak resident memory of a fresh process, imports included, that calls a module-level function."""
    # A fork server is small, so the child does not inherit this process's own peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_peak_after, function, arguments).result()


def _peak_after(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    function(*arguments)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 2**20


def print_table(title: str, rows: pd.DataFrame | list[dict[str, Any]], digits: int = 3) -> None:
    """Print a titled Markdown table."""
    frame = pd.DataFrame(rows)
    formats = dict.fromkeys(frame.select_dtypes("float"), f",.{digits}f")
    print(f"\n### {title}\n\n{table_markdown(TableBlock(title, frame, formats))}", flush=True)
