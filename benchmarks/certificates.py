"""Proven floors against flips and against reporters, and what a certificate costs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import make_classification

from benchmarks import common, wide
from timberguard import certify
from timberguard.defenses import CertifiedForest, HashBagging

SHARES = [0, 0.01, 0.05, 0.1]
CURVE = [step / 200 for step in range(21)]
COMPROMISED = [0, 1, 3]
N_REPORTERS = 50
TEST_ROWS = 10_000


def forest_floors(X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> dict[str, float]:
    proof = certify(CertifiedForest().fit(X, y), X_test, y_test, SHARES)
    floors = {f"{share:.0%}": floor for share, floor in zip(SHARES, proof["accuracy"], strict=True)}
    return floors | {"Constant answer": proof["constant_accuracy"][0]}


def by_group(title: str, lines: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(lines).T
    means = table.groupby(wide.group_of).mean().rename(index="mean, {}".format)
    common.print_table(title, pd.concat([table, means]).reset_index(names="Set"))


def flips(data_dir: Path) -> None:
    def floors(name: str, two_classes: bool = True) -> dict[str, float]:
        data = wide.split(name, data_dir, two_classes=two_classes)
        return forest_floors(data.X, data.y, data.X_test, data.y_test)

    by_group("CertifiedForest, two classes", {name: floors(name) for name in wide.TUNED + wide.UNTUNED})
    by_group("CertifiedForest, all classes", {name: floors(name, False) for name in wide.MANY_CLASSES})
    lines = []
    for name in "spambase", "letter":
        splits = [common.split(name, data_dir, seed) for seed in common.SPLIT_SEEDS]
        each = pd.DataFrame([forest_floors(s.X_train, s.y_train, s.X_test, s.y_test) for s in splits])
        lines.append({"Set": name, **each.mean()})
    common.print_table("CertifiedForest, three 80/20 splits of all rows", lines)


def reporters(data_dir: Path) -> None:
    lines = {}
    for name in wide.TUNED + wide.UNTUNED:
        data = wide.split(name, data_dir)
        who = np.random.default_rng(0).permutation(len(data.y)) % N_REPORTERS
        bagging = HashBagging(wide.victim()).fit(data.X, data.y, reporters=who)
        floors = certify(bagging, data.X_test, data.y_test, compromised=COMPROMISED)["accuracy"]
        unproven = wide.victim().fit(data.X, data.y).score(data.X_test, data.y_test)
        lines[name] = {"No proof": unproven, **dict(zip(map(str, COMPROMISED), floors, strict=True))}
    by_group(f"HashBagging of LightGBM, by compromised reporters out of {N_REPORTERS}", lines)


def made_up(n_rows: int, words: bool) -> tuple[Any, np.ndarray]:
    if not words:
        return make_classification(n_rows + TEST_ROWS, 30, n_informative=10, random_state=0)
    rng, y = np.random.default_rng(0), np.arange(n_rows + TEST_ROWS) % 2
    columns = (rng.zipf(1.2, (len(y), 100)) * (1 + y[:, None])) % 50_000
    starts = np.arange(len(y) + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape=(len(y), 50_000)), y


def fit_and_prove(n_rows: int, words: bool, by_reporter: bool) -> tuple[float, float]:
    X, y = made_up(n_rows, words)
    model = HashBagging(booster()) if by_reporter else CertifiedForest()
    who = np.arange(n_rows) % N_REPORTERS if by_reporter else None
    threat = {"compromised": COMPROMISED} if by_reporter else {"budgets": CURVE}
    return (
        common.cpu_seconds(lambda: model.fit(X[:n_rows], y[:n_rows], reporters=who)),
        common.cpu_seconds(lambda: certify(model, X[n_rows:], y[n_rows:], **threat)),
    )


def booster() -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1)


def cost(_: Path) -> None:
    lines = []
    for n_rows, words in (10_000, False), (100_000, False), (1_000_000, False), (20_000, True):
        X, y = made_up(n_rows, words)
        peer = common.cpu_seconds(lambda: booster().fit(X[:-TEST_ROWS], y[:-TEST_ROWS]))  # noqa: B023
        for by_reporter in (False, True)[: 1 if words else 2]:
            fit, proof = fit_and_prove(n_rows, words, by_reporter)
            peak = common.peak_megabytes(fit_and_prove, n_rows, words, by_reporter)
            lines.append(
                {"Model": "HashBagging" if by_reporter else "CertifiedForest", "Rows": f"{n_rows:,}"}
                | {"Columns": f"{X.shape[1]:,}", "Fit, CPU s": fit, "Fit": fit / peer, "Proof": proof / peer}
                | {"Peak MB": round(peak)}
            )
    common.print_table(
        f"CPU time in fits of a default LightGBM, with {TEST_ROWS:,} test rows", lines, digits=2
    )


PARTS = {"flips": flips, "reporters": reporters, "cost": cost}

if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data_dir)
