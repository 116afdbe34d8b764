"""`trace` in the wide setting: how well it ranks the flipped rows, what refits confirm, and its cost."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, pairwise_distances

from benchmarks import common, wide
from timberguard import trace
from timberguard.encoding import FeatureEncoder
from timberguard.models.leaves import read_leaves

EXAMPLES, TOP = 10, 20


def cases(options: Any, attack: str) -> Iterator[tuple[wide.Run, Any, pd.DataFrame, pd.DataFrame]]:
    """Each run that breaks ten test rows, its fitted victim, those rows, and the clean model's mistakes."""
    for name in options.sets:
        for seed in range(options.splits):
            data = wide.split(name, options.data_dir, seed=seed)
            was_right = wide.victim().fit(data.X, data.y).predict(data.X_test) == data.y_test
            for run in wide.runs(data, [attack]):
                model, is_source = wide.victim().fit(data.X, run.y), data.y_test == run.source
                broken = data.X_test[is_source & was_right & (model.predict(data.X_test) != run.source)]
                if len(broken) >= EXAMPLES:
                    yield run, model, broken[:EXAMPLES], data.X_test[is_source & ~was_right][:EXAMPLES]


def rankings(run: wide.Run, model: Any, examples: pd.DataFrame) -> dict[str, np.ndarray]:
    X, scaler = run.split.X, FeatureEncoder("onehot", "quantile", impute=True)
    leaves, theirs = read_leaves(model, X), read_leaves(model, examples)
    shared = (leaves[:, :, None] == theirs[:, None, :]).astype(np.float32)
    distances = pairwise_distances(scaler.fit_transform(X), scaler.transform(examples))
    return {
        "trace": trace(model, X, run.y, examples, run.source, confirm=False)["blame"].to_numpy(),
        "Shared leaves alone": (shared / shared.sum(axis=1, keepdims=True)).sum(axis=(0, 2)),
        "Nearest neighbours": -distances.min(axis=1),
    }


def ranking(options: Any) -> None:
    lines = []
    for attack in options.attacks:
        for run, model, examples, _ in cases(options, attack):
            suspects = run.y != run.source
            for method, scores in rankings(run, model, examples).items():
                flipped, order = run.flipped[suspects], np.argsort(-scores[suspects], kind="stable")
                quality = average_precision_score(flipped, scores[suspects]), flipped[order[:TOP]].mean()
                lines.append((attack, wide.group_of(run.split.name), method, *quality))
    frame = pd.DataFrame(lines, columns=["Attack", "Sets", "Method", "Average precision", "Of the top 20"])
    groups = frame.groupby(["Attack", "Sets", "Method"], sort=False)
    common.print_table("Finding the flipped rows", groups.mean().assign(Runs=groups.size()).reset_index())


def confirmation(options: Any) -> None:
    lines = []
    for run, model, broken, honest in cases(options, "region"):
        data = run.split
        tasks = {"poisoned": (model, data.X, run.y, broken)}
        if len(honest) == EXAMPLES:
            tasks["honest"] = (wide.victim(), data.X, data.y, honest)
        for kind, task in tasks.items():
            found = trace(*task, run.source, validation=(data.X_test, data.y_test)).attrs["confirmation"]
            others = found["others"] or {"mended": 0, "broken": 0}
            gains = others["mended"] > others["broken"]
            lines.append((kind, found["mended"] == EXAMPLES, found["mended"], found["rows"], gains))
    frame = pd.DataFrame(lines, columns=["Mistakes", "All mended", "Mended", "Rows", "Test rows gain"])
    groups = frame.groupby("Mistakes", sort=False)
    common.print_table("Means over the runs", groups.mean().assign(Runs=groups.size()).reset_index(), 2)


def timed(n_rows: int) -> dict[str, Any]:
    X, y = make_classification(n_rows + 1000, 30, n_informative=12, flip_y=0.1, random_state=0)
    model = LGBMClassifier(n_jobs=1, verbose=-1)
    fit = common.cpu_seconds(partial(model.fit, X[:n_rows], y[:n_rows]))
    wrong = n_rows + np.flatnonzero((model.predict(X[n_rows:]) == 0) & (y[n_rows:] == 1))[:EXAMPLES]
    call = partial(trace, model, X[:n_rows], y[:n_rows], X[wrong], 1)
    ranked, confirmed = (common.cpu_seconds(partial(call, confirm=confirm)) for confirm in (False, True))
    return {"Rows": n_rows, "One fit, s": fit, "Ranking, fits": ranked / fit, "In all, fits": confirmed / fit}


def cost(options: Any) -> None:
    common.print_table("CPU time, with default LightGBM on 30 columns", [timed(10_000), timed(100_000)], 2)
    print(f"\nPeak memory on 100,000 rows: {common.peak_megabytes(timed, 100_000):.0f} MB")


PARTS = {"ranking": ranking, "confirmation": confirmation, "cost": cost}


def main() -> None:
    parser = wide.parser(__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.set_defaults(attacks=["region"])
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
