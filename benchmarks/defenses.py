"""RiskEnsemble under the risk paper's protocol, the indicators' speed, and the defenses' scaling."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import cpu_seconds, load, parser, peak_megabytes, print_table
from timberguard import Threat, defenses
from timberguard.attacks import Boundary, Clustering
from timberguard.diagnostics.indicators import Oracle, boundary, neighborhood, position
from timberguard.studies.datasets import paper_scores
from timberguard.studies.risk_paper.tables import delta

BUDGETS = (2, 5, 8, 11)
DEFENSES = ("KNNSanitizer", "HashBagging", "RiskEnsemble", "LabelRepair", "CertifiedForest")


def models(flipped: np.ndarray, seed: int, size: int) -> dict[str, Any]:
    ensemble = partial(defenses.RiskEnsemble, n_estimators=size, random_state=seed)
    return {
        "vanilla": DecisionTreeClassifier(random_state=seed),
        "hash": ensemble(routing="hash"),
        "oracle, round-robin": ensemble(indicators=Oracle(flipped), routing="round-robin"),
        "oracle, sink": ensemble(indicators=Oracle(flipped), routing="uncapped-sink"),
        "defaults": ensemble(),
        "scan, direction known": ensemble(indicators="scan", source=1),
    }


def protocol_scores(name: str, data_dir: Path | None, seed: int, size: int) -> list[dict[str, Any]]:
    X, X_test, y, y_test = train_test_split(*load(name, data_dir), test_size=0.25, random_state=seed)
    cases = {("Clean", 0): y}
    for attack in (Boundary(seed), Clustering(seed)):
        poisoning = attack.run(DecisionTreeClassifier(), X, y, Threat(max(BUDGETS) / 100, source=1))
        cases |= {(attack.name, budget): poisoning.labels_at(budget / 100) for budget in BUDGETS}
    return [
        {"split": seed, "attack": attack, "budget": budget, "model": label}
        | paper_scores(y_test, model.fit(X, labels).predict(X_test))
        for (attack, budget), labels in cases.items()
        for label, model in models(np.flatnonzero(labels != y), seed, size).items()
    ]


def show_protocol(name: str, data_dir: Path | None, splits: int, size: int) -> None:
    scores = pd.DataFrame(
        [line for seed in range(splits) for line in protocol_scores(name, data_dir, seed, size)]
    )
    metrics, is_vanilla = ["accuracy", "recall"], scores["model"] == "vanilla"
    scores[metrics] *= 100
    vanilla = scores[is_vanilla].groupby(["attack", "budget"], sort=False)[metrics].mean()
    print_table(f"{name}: the vanilla tree, in percent", vanilla.reset_index(), 1)

    for metric in metrics:
        scores[metric] = delta(scores, metric, is_vanilla, ["split", "attack", "budget"])
    by_budget = scores[~is_vanilla].groupby(["attack", "model", "budget"], sort=False)[metrics].mean()
    table = by_budget.groupby(["attack", "model"], sort=False).agg(
        accuracy=("accuracy", "mean"), recall=("recall", "mean"), lowest_accuracy=("accuracy", "min")
    )
    print_table(f"{name}: points above the vanilla tree, with {size} members", table.reset_index(), 1)


def spambase_like(data_dir: Path | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Copies of 3,450 Spambase rows, with 10% multiplicative noise."""
    X, y = load("spambase", data_dir)
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(y))[:3450], n_rows)
    return X[rows] * rng.normal(1, 0.1, (n_rows, X.shape[1])), y[rows]


def show_indicator_speed(data_dir: Path | None) -> None:
    lines = []
    for n_rows in (3_450, 34_500):
        X, y = spambase_like(data_dir, n_rows)
        times = {
            each.__name__: cpu_seconds(partial(each, X, y)) for each in (boundary, neighborhood, position)
        }
        forest = cpu_seconds(partial(RandomForestClassifier(random_state=0).fit, X, y))
        lines.append(
            {"rows": n_rows, **times, "forest fit": forest, "in forest fits": sum(times.values()) / forest}
        )
    print_table("The indicators' CPU seconds", lines, 2)


def fit_defense(name: str, data_dir: Path | None, n_rows: int) -> float:
    return cpu_seconds(partial(getattr(defenses, name)().fit, *spambase_like(data_dir, n_rows)))


def show_scaling(data_dir: Path | None) -> None:
    lines = [
        {
            "defense": name,
            "CPU s, 10,000 rows": fit_defense(name, data_dir, 10_000),
            "CPU s, 100,000 rows": fit_defense(name, data_dir, 100_000),
            "peak MB, 100,000 rows": round(peak_megabytes(fit_defense, name, data_dir, 100_000)),
        }
        for name in DEFENSES
    ]
    print_table("Each defense with its defaults, on Spambase-like rows", lines, 2)


def main() -> None:
    options = parser(__doc__, sets=["spambase"])
    options.set_defaults(splits=5)
    options.add_argument("--members", type=int, default=15, help="size of the ensembles")
    options.add_argument("--only", choices=["protocol", "indicators", "scaling"], help="one part alone")
    given = options.parse_args()
    if given.only in (None, "protocol"):
        for name in given.sets:
            show_protocol(name, given.data_dir, given.splits, given.members)
    if given.only in (None, "indicators"):
        show_indicator_speed(given.data_dir)
    if given.only in (None, "scaling"):
        show_scaling(given.data_dir)


if __name__ == "__main__":
    main()
