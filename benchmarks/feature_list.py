"""What `benchmarks.features` measures: each public feature, and the baseline that it is held against."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import timberguard as tg
from timberguard import attacks, defenses

SHAPE = {"n_estimators": 15, "max_depth": 12, "random_state": 0}
MODEL = [f"--param={name}={value}" for name, value in SHAPE.items()]
ROUNDS = 10
GREEDY_REACH = 6


class Data:
    """Two overlapping classes in 20 features: training rows, and a quarter as many test rows."""

    def __init__(self, rows: int, folder: Path) -> None:
        X, y = make_classification(rows + rows // 4, 20, n_informative=8, flip_y=0.02, random_state=rows)
        self.train, self.test, self.folder = (X[:rows], y[:rows]), (X[rows:], y[rows:]), folder

    def saved(self, suffix: str) -> str:
        """The training rows as a file, with an id and with one feature turned into text."""
        X, y = self.train
        frame = pd.DataFrame(X.round(4)).add_prefix("x").rename_axis("id").reset_index()
        frame = frame.assign(x0=np.where(X[:, 0] > 0, "north", "south"), label=y)
        write = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[suffix]
        write(self.folder / f"data.{suffix}", index=False)
        return str(self.folder / f"data.{suffix}")


class Feature(NamedTuple):
    prepare: Callable[[Data], Any]
    """Does the untimed work, and returns the call to time or the arguments of a command."""
    baseline: str = "default forest fit"
    rows: int = 1_000
    repeats: Callable[[int], float] = lambda rows: 1
    """How often the baseline would have to run to do this feature's job."""
    repeated_for: str = ""
    warm_up: bool = True


def victim() -> RandomForestClassifier:
    return RandomForestClassifier(**SHAPE)


def forest() -> Any:
    return tg.ForestClassifier(**SHAPE)


def threat(budget: float = 0.1) -> Any:
    return tg.Threat(budget, source=1)


def fitting(make: Callable[[], Any]) -> Callable[[Data], Any]:
    return lambda data: partial(make().fit, *data.train)


def predicting(make: Callable[[], Any]) -> Callable[[Data], Any]:
    return lambda data: partial(make().fit(*data.train).predict, data.train[0])


def reading(read: Callable[[str], Any], suffix: str) -> Callable[[Data], Any]:
    return lambda data: partial(read, data.saved(suffix))


def attacking(name: str, budget: float = 0.1, **settings: Any) -> Callable[[Data], Any]:
    return lambda data: partial(getattr(attacks, name)(**settings).run, forest(), *data.train, threat(budget))


def greedy(data: Data, early_stopping: bool = False) -> Any:
    reachable = np.isin(np.arange(len(data.train[1])), np.flatnonzero(data.train[1])[:GREEDY_REACH])
    return partial(
        attacks.Greedy(early_stopping, n_jobs=1).run,
        victim(),
        *data.train,
        tg.Threat(1, 1, reachable=reachable),
    )


def certifying(make: Callable[[], Any]) -> Callable[[Data], Any]:
    return lambda data: partial(tg.certify, make().fit(*data.train), *data.test, budgets=[0, 5, 0.02])


def review(X: np.ndarray, y: np.ndarray) -> Any:
    session = tg.Review(X, y, random_state=0)
    rows = session.ask(10)
    session.tell(rows, y[rows])
    return session.suspects


def tracing(data: Data) -> Any:
    model, X = victim().fit(*data.train), data.test[0][:10]
    return partial(tg.trace, model, *data.train, X, 1 - model.predict(X))


def studying(name: str) -> Callable[[Data], Any]:
    return lambda data: partial(getattr(tg, name), victim(), *data.train, threat(), data.test)


def command(name: str, *options: str, rows: int = 1_000) -> Feature:
    return Feature(lambda data: [name, data.saved("csv"), "--source=1", *options], rows=rows)


BASELINES = {
    "default forest fit": Feature(fitting(RandomForestClassifier), warm_up=False),
    "scikit-learn forest fit": Feature(fitting(victim)),
    "scikit-learn forest predict": Feature(predicting(victim)),
    "scikit-learn tree fit": Feature(fitting(DecisionTreeClassifier)),
    "BaggingClassifier": Feature(fitting(lambda: BaggingClassifier(victim(), 15, max_samples=1 / 15))),
    "5-fold forest predictions": Feature(lambda data: partial(cross_val_predict, victim(), *data.train)),
    "pandas.read_csv": Feature(reading(pd.read_csv, "csv")),
    "pandas.read_parquet": Feature(reading(pd.read_parquet, "parquet")),
    "pandas.read_excel": Feature(reading(pd.read_excel, "xlsx")),
}

_FIT = "scikit-learn forest fit"
_PER_ROUND: dict[str, Any] = {"repeats": lambda rows: ROUNDS * rows / 2, "repeated_for": " per candidate"}
LIBRARY = {
    "read_table, CSV": Feature(reading(tg.read_table, "csv"), "pandas.read_csv", 10_000),
    "read_table, Parquet": Feature(reading(tg.read_table, "parquet"), "pandas.read_parquet", 10_000),
    "read_table, xlsx": Feature(reading(tg.read_table, "xlsx"), "pandas.read_excel"),
    "TreeClassifier.fit": Feature(fitting(lambda: tg.TreeClassifier()), "scikit-learn tree fit"),
    "ForestClassifier.fit": Feature(fitting(forest), _FIT),
    "ForestClassifier.predict": Feature(predicting(forest), "scikit-learn forest predict"),
    "flip_effects": Feature(
        lambda data: partial(tg.flip_effects, forest(), *data.train, data.test, n_jobs=1),
        _FIT,
        repeats=lambda rows: rows,
        repeated_for=" per row",
    ),
    "annotate": Feature(lambda data: partial(tg.annotate, forest(), *data.train), _FIT),
    f"Timber, {ROUNDS} flips": Feature(attacking("Timber", ROUNDS, n_jobs=1), _FIT, **_PER_ROUND),
    f"TES, {ROUNDS} flips": Feature(attacking("Timber", ROUNDS, early_stopping=True, n_jobs=1)),
    f"Greedy, {GREEDY_REACH} candidates": Feature(
        greedy, _FIT, repeats=lambda rows: GREEDY_REACH + 1, repeated_for=" per candidate, and one"
    ),
    f"GES, {GREEDY_REACH} candidates": Feature(partial(greedy, early_stopping=True), _FIT),
    **{
        name: Feature(attacking(name, random_state=0))
        for name in ("LeafKernel", "Random", "Entropy", "KMedoids", "Boundary", "Clustering", "Backdoor")
    },
    "scan": Feature(lambda data: partial(tg.scan, *data.train, random_state=0), "5-fold forest predictions"),
    "Review, 10 answers": Feature(lambda data: partial(review, *data.train), "5-fold forest predictions"),
    "rate_reporters": Feature(
        lambda data: partial(
            tg.rate_reporters, *data.train, np.arange(len(data.train[1])) % 50, random_state=0
        ),
        "5-fold forest predictions",
    ),
    "trace": Feature(tracing, _FIT),
    "weak_slices": Feature(
        lambda data: partial(tg.weak_slices, victim(), *data.train, threat(0.01), random_state=0), _FIT
    ),
    "LabelRepair": Feature(fitting(lambda: defenses.LabelRepair(victim(), random_state=0)), _FIT),
    "KNNSanitizer": Feature(fitting(lambda: defenses.KNNSanitizer(victim())), _FIT),
    "HashBagging": Feature(fitting(lambda: defenses.HashBagging(victim())), "BaggingClassifier"),
    "RiskEnsemble": Feature(
        fitting(lambda: defenses.RiskEnsemble(victim(), random_state=0)), "BaggingClassifier"
    ),
    "CertifiedForest": Feature(fitting(lambda: defenses.CertifiedForest()), _FIT),
    "certify, CertifiedForest": Feature(certifying(lambda: defenses.CertifiedForest())),
    "certify, HashBagging": Feature(certifying(lambda: defenses.HashBagging())),
    "tune_defense": Feature(
        lambda data: partial(tg.tune_defense, defenses.KNNSanitizer(victim()), *data.train), rows=200
    ),
    "damage_curve": Feature(studying("damage_curve"), rows=200, warm_up=False),
    "compare_defenses": Feature(studying("compare_defenses"), rows=200, warm_up=False),
    "audit": Feature(
        lambda data: partial(tg.audit, victim(), *data.train, source=1), rows=200, warm_up=False
    ),
}

COMMANDS = {
    "timberguard scan": command("scan", "--repair"),
    "timberguard review": command("review"),
    "timberguard certify": command("certify"),
    "timberguard attack": command("attack", "--jobs=1", *MODEL, rows=200),
    "timberguard defend": command("defend", "--jobs=1", *MODEL, rows=200),
    "timberguard audit": command("audit", "--jobs=1", *MODEL, rows=200),
}
