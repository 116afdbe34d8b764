"""The wide setting: many kinds of table, four attacks on each, and one victim.

A set is shuffled and cut into up to 3,000 training and 3,000 test rows. In its two-class form the class
codes are taken modulo 2. Each of the two largest classes in turn loses 5% of the training rows, but at most
40% of itself. The victim is LightGBM with 60 trees at a rate of 0.15, and the score is macro F1.

    python -m benchmarks.wide --data-dir DIR    # fills the cache, and prints each attack's damage
"""

import argparse
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from filelock import FileLock
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score

from benchmarks.common import CACHE, print_table
from timberguard import Threat, attacks
from timberguard.encoding import FeatureEncoder

TUNED = tuple(
    "spambase wine adult electricity phishing letter magic penbased pageblocks churn credit email".split()  # noqa: SIM905
)
UNTUNED = tuple(
    "german mushroom yeast satimage splice vehicle marketing contraceptive caravan crashes".split()  # noqa: SIM905
)
MANY_CLASSES = ("letter", "penbased", "satimage", "splice", "vehicle", "marketing", "contraceptive")
GROUPS = {"tuned": TUNED, "untuned": UNTUNED}
ATTACKS = ("LeafKernel", "Boundary", "Random", "region")
_MOST_ROWS = 3000
_MOST_OF_A_CLASS = 0.4


def victim() -> LGBMClassifier:
    return LGBMClassifier(n_estimators=60, learning_rate=0.15, n_jobs=1, verbose=-1, random_state=0)


@dataclass(frozen=True, eq=False)
class Split:
    """Frames whose text columns are categories, and clean class codes."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def score(self, labels: np.ndarray, keep: Any = slice(None)) -> float:
        """The victim's macro F1 on the test rows, fitted on the rows under the mask `keep`."""
        predictions = victim().fit(self.X[keep], labels[keep]).predict(self.X_test)
        return float(f1_score(self.y_test, predictions, average="macro"))

    @cached_property
    def clean(self) -> float:
        return self.score(self.y)


@dataclass(frozen=True, eq=False)
class Run:
    """One attack on one class of a split."""

    split: Split
    attack: str
    source: int
    y: np.ndarray
    """The poisoned labels."""

    @property
    def flipped(self) -> np.ndarray:
        return self.y != self.split.y

    @cached_property
    def poisoned(self) -> float:
        return self.split.score(self.y)

    @property
    def damage(self) -> float:
        return self.split.clean - self.poisoned


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser of --data-dir, --sets and --attacks, to which a benchmark adds its own options."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data-dir", type=Path, required=True, help="holds NAME.csv or wide/NAME.csv.gz")
    options.add_argument("--sets", nargs="+", default=[*TUNED, *UNTUNED], help="data sets, by name")
    options.add_argument("--attacks", nargs="+", default=list(ATTACKS), choices=ATTACKS)
    return options


def group_of(name: str) -> str:
    return "tuned" if name in TUNED else "untuned"


def read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A file whose last column is the label: its features, and class codes."""
    frame = pd.read_csv(path)
    X = frame.iloc[:, :-1]
    text = X.columns.difference(X.select_dtypes(["number", "bool"]).columns)
    return X.astype(dict.fromkeys(text, "category")), pd.factorize(frame.iloc[:, -1], sort=True)[0]


@cache
def split(name: str, data_dir: Path, *, two_classes: bool = True, seed: int = 0) -> Split:
    plain = Path(data_dir) / f"{name}.csv"
    X, y = read(plain if plain.exists() else plain.parent / "wide" / f"{name}.csv.gz")
    y = y % 2 if two_classes else y
    order = np.random.default_rng(seed).permutation(len(y))
    size = min(_MOST_ROWS, 2 * len(y) // 3)
    train, test = order[:size], order[size : size + _MOST_ROWS]
    X_train, X_test = (X.iloc[rows].reset_index(drop=True) for rows in (train, test))
    return Split(name, X_train, y[train], X_test, y[test])


def runs(
    data: Split, attacks: Iterable[str] = ATTACKS, *, share: float = 0.05, pockets: int = 1
) -> Iterator[Run]:
    """Each attack on each of the two largest classes."""
    for source in np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:2]).tolist():
        for attack in attacks:
            yield poison(data, attack, source, share=share, pockets=pockets)


def poison(data: Split, attack: str, source: int, *, share: float = 0.05, pockets: int = 1) -> Run:
    """`pockets` is the number of places that the region attack takes."""
    budget = int(min(share * len(data.y), _MOST_OF_A_CLASS * (data.y == source).sum()))
    if attack == "region":
        return Run(data, attack, source, _flip_regions(data, source, budget, pockets))
    return Run(data, attack, source, _cached_labels(data, attack, source, budget))


def undone(won_back: Iterable[float], damage: Iterable[float]) -> float:
    """The sum of what a defense wins back, over the sum of the damage."""
    return sum(won_back) / sum(damage)


def _flip_regions(data: Split, source: int, budget: int, pockets: int) -> np.ndarray:
    """The rows nearest to a random one, on rank-scaled features, all get one other label."""
    rng = np.random.default_rng(source)
    points = FeatureEncoder("onehot", "quantile", impute=True).fit_transform(data.X)
    labels = data.y.copy()
    for pocket in np.array_split(np.arange(budget), pockets):
        rows = np.flatnonzero(labels == source)
        distances = np.square(points[rows] - points[rng.choice(rows)]).sum(axis=1)
        target = rng.choice(np.setdiff1d(data.y, [source]))
        labels[rows[np.argsort(distances, kind="stable")[: len(pocket)]]] = target
    return labels


def cache_folder() -> Path:
    """$WIDE_CACHE, or else benchmarks/.cache. Empty it after changing an attack."""
    folder = Path(os.environ.get("WIDE_CACHE", CACHE))
    folder.mkdir(exist_ok=True)
    return folder


def _cached_labels(data: Split, attack: str, source: int, budget: int) -> np.ndarray:
    path = cache_folder() / f"{data.name}-{attack}-{source}-{budget}-{joblib.hash(data.y.tolist())[:8]}.npy"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            threat = Threat(budget, source=source)
            poisoning = getattr(attacks, attack)(random_state=0).run(victim(), data.X, data.y, threat)
            labels = data.y.copy()
            labels[poisoning.rows] = poisoning.targets
            np.save(path.with_suffix(".part.npy"), labels)
            path.with_suffix(".part.npy").rename(path)
        return np.load(path)


def main() -> None:
    options = parser(__doc__).parse_args()
    lines = []
    for name in options.sets:
        data = split(name, options.data_dir)
        damage = pd.DataFrame([(run.attack, run.damage) for run in runs(data, options.attacks)])
        lines.append({"Set": name, "Clean": data.clean, **damage.groupby(0)[1].mean()})
    print_table("Macro F1, and what each attack takes from it", lines)


if __name__ == "__main__":
    main()
