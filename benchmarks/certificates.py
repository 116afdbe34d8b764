"""Certified accuracy of CertifiedForest and of hash ensembles, and what a certificate costs."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks import common
from timberguard import certify
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.studies.datasets import PAPER_SETS, Split

SHARES = [0, 0.01, 0.05, 0.1]
CURVE = [step / 200 for step in range(21)]
MEMBERS = [15, 51, 101, 301, 1001]


def floors(model: object, data: Split, time_limit: float) -> dict[str, float]:
    fitted = model.fit(data.X_train, data.y_train)
    proof = certify(fitted, data.X_test, data.y_test, SHARES, time_limit=time_limit)
    return {
        **{f"{share:.0%}": floor for share, floor in zip(SHARES, proof["accuracy"], strict=True)},
        "balanced, 10%": proof["balanced_accuracy"].iloc[-1],
        "recall of 1, 10%": proof["recall_1"].iloc[-1],
        "constant": proof["constant_accuracy"].iloc[0],
    }


def quality(name: str, splits: list[Split], time_limit: float) -> list[dict]:
    """The default forest, and for each column the best size of ensemble, chosen on the test rows."""

    def mean_floors(model: object) -> dict[str, float]:
        return pd.DataFrame([floors(model, data, time_limit) for data in splits]).mean().to_dict()

    ensembles = pd.DataFrame([mean_floors(HashBagging(DecisionTreeClassifier(), size)) for size in MEMBERS])
    return [
        {"set": name, "model": "CertifiedForest", **mean_floors(CertifiedForest())},
        {"set": name, "model": "best HashBagging", **ensembles.max()},
    ]


def resampled(name: str, data_dir: Path, n_train: int, n_test: int = 10_000) -> Split:
    """Rows drawn from a set with replacement, and jittered so that they are distinct."""
    X, y = common.load(name, data_dir)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(y), size=n_train + n_test)
    X = FeatureEncoder(impute=True).fit_transform(take_rows(X, rows))
    X *= rng.normal(1, 0.05, X.shape)
    return Split(X[:n_train], X[n_train:], y[rows[:n_train]], y[rows[n_train:]])


def fit_and_certify(name: str, data_dir: Path, n_train: int, n_trees: int) -> None:
    data = resampled(name, data_dir, n_train)
    certify(CertifiedForest(n_trees).fit(data.X_train, data.y_train), data.X_test, data.y_test, CURVE)


def cost(name: str, data_dir: Path, n_train: int) -> list[dict]:
    data = resampled(name, data_dir, n_train)
    peer = common.cpu_seconds(lambda: RandomForestClassifier(random_state=0).fit(data.X_train, data.y_train))

    def measured(model: CertifiedForest) -> dict:
        fit = common.cpu_seconds(lambda: model.fit(data.X_train, data.y_train))
        curve = common.cpu_seconds(lambda: certify(model, data.X_test, data.y_test, CURVE))
        peak = common.peak_megabytes(fit_and_certify, name, data_dir, n_train, model.n_estimators)
        shape = {"rows of": name, "training rows": n_train, "trees": model.n_estimators}
        return shape | {"fit": fit / peer, "curve": curve / peer, "peak MB": round(peak)}

    return [measured(CertifiedForest(n_trees)) for n_trees in (1, 10)]


def main() -> None:
    parser = common.parser(__doc__, [*PAPER_SETS, "adult"])
    parser.add_argument("--only", choices=["quality", "cost"])
    parser.add_argument("--time-limit", type=float, default=2, help="solver seconds for each ensemble")
    options = parser.parse_args()
    if options.only != "cost":
        rows = []
        for name in options.sets:
            splits = [common.split(name, options.data_dir, seed) for seed in range(options.splits)]
            rows += quality(name, splits, options.time_limit)
        common.print_table("Certified accuracy, by share of training labels flipped", rows)
    if options.only != "quality":
        sizes = [("spambase", 1_000), ("spambase", 10_000), ("spambase", 100_000), ("letter", 10_000)]
        rows = [row for name, n_train in sizes for row in cost(name, options.data_dir, n_train)]
        common.print_table("CPU time in fits of a default forest: 21 budgets, 10,000 test rows", rows)


if __name__ == "__main__":
    main()
