"""The scan without a reviewer: its safety on honest tables, what it repairs, and its speed."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks import common, wide
from timberguard import Review, scan
from timberguard.encoding import FeatureEncoder


def repair(suspects: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the mask of the rows to keep."""
    labels = np.where(suspects["action"] == "relabel", suspects["likely_label"], suspects["label"])
    return labels, (suspects["action"] != "drop").to_numpy()


def report_honest(options: Namespace) -> None:
    lines = []
    for path in sorted([*options.data_dir.glob("*.csv"), *options.data_dir.glob("wide/*.csv.gz")]):
        X, y = wide.read(path)
        suspects = scan(X, y, random_state=0)
        changed, found = suspects["action"] != "keep", suspects.attrs["evidence"]
        line = {"table": path.name, "rows": len(y), "outcome": suspects.attrs["outcome"]}
        line |= {"by": ", ".join(kind for kind in found if found[kind]["found"]), "changed": changed.mean()}
        lines.append(line | {"most of a class": changed.groupby(y).mean().max()})
    common.print_table("Whole tables, as published", lines)


def wide_lines(data: wide.Split, options: Namespace) -> Iterator[dict[str, Any]]:
    for run in [wide.Run(data, "none", 0, data.y), *wide.runs(data, options.attacks)]:
        suspects, flips = scan(data.X, run.y), run.flipped.sum()
        is_poisoned = suspects.attrs["outcome"] == "poisoned"
        is_counted = abs(suspects.attrs["estimated_flips"] - flips) <= 0.2 * flips
        yield {
            "sets": wide.group_of(data.name),
            "attack": run.attack,
            "damage": run.damage,
            "won": data.score(*repair(suspects)) - run.poisoned if is_poisoned else 0,
            "poisoned": is_poisoned,
            "disputed": suspects.attrs["outcome"] == "disputed",
            "count within 20%": float(is_counted) if is_poisoned else np.nan,
            "AP": average_precision_score(run.flipped, suspects["risk"]) if flips else np.nan,
        }


def report_wide(options: Namespace) -> None:
    splits = (wide.split(name, options.data_dir) for name in options.sets)
    lines = pd.DataFrame(line for data in splits for line in wide_lines(data, options))
    groups = pd.concat([lines, lines[lines["attack"] != "none"].assign(attack="all four")])
    groups = groups.groupby(["sets", "attack"])
    table = groups[["poisoned", "disputed", "count within 20%", "AP"]].mean()
    table["undone"] = groups["won"].sum() / groups["damage"].sum().replace(0, np.nan)
    common.print_table("The wide setting", table.assign(worst=groups["won"].min()).reset_index())


def large_table(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """30 columns, and 5% positives."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 30))
    scores = X[:, :8].sum(axis=1) + 2 * X[:, 8] * X[:, 9] + rng.standard_normal(rows)
    return X, (scores > np.quantile(scores, 0.95)).astype(int)


def large_text(rows: int) -> tuple[Any, np.ndarray]:
    """50,000 words, of which a row holds about 80. Each class favours its own."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    words = (rng.zipf(1.2, (rows, 120)) + 500 * y[:, None] * (rng.random((rows, 120)) < 0.2)) % 50_000
    cells = np.repeat(np.arange(rows), 120), words.ravel()
    return sparse.csr_array((np.ones(words.size), cells), (rows, 50_000)), y


def scan_large(rows: int) -> None:
    scan(*large_table(rows), random_state=0)


def review_text(rows: int) -> None:
    X, y = large_text(rows)
    review = Review(X, y, random_state=0)
    for _ in range(3):
        asked = review.ask(10)
        review.tell(asked, y[asked])


def cleanlab_issues(X: np.ndarray, y: np.ndarray, model: Any) -> None:
    from cleanlab.filter import find_label_issues

    find_label_issues(y, cross_val_predict(model, X, y, cv=5, method="predict_proba"), n_jobs=1)


def report_speed(options: Namespace) -> None:
    import cleanlab.filter  # noqa: F401  (so that its import is not timed)

    tables = {name: wide.read(options.data_dir / f"{name}.csv") for name in ("spambase", "letter", "adult")}
    rivals = {"LightGBM": LGBMClassifier(n_jobs=1, verbose=-1), "forest": RandomForestClassifier()}
    lines = []
    for name, (X, y) in (tables | {"synthetic": large_table(100_000)}).items():
        numbers = FeatureEncoder(impute=True).fit_transform(X)
        line = {
            "table": name,
            "rows": len(y),
            "scan": common.cpu_seconds(partial(scan, X, y, random_state=0)),
        }
        for rival in rivals if len(y) < 10_000 else ["LightGBM"]:
            line[f"cleanlab, {rival}"] = common.cpu_seconds(
                partial(cleanlab_issues, numbers, y, rivals[rival])
            )
        given = np.where(np.random.default_rng(0).random(len(y)) < 0.05, 0, y)
        review = Review(X, given, random_state=0)
        for count in 100, 10:
            asked = review.ask(count)
            review.tell(asked, y[asked])
        lines.append(line | {"batch of ten": common.cpu_seconds(partial(review.ask, 10))})
    common.print_table("CPU seconds", lines, digits=2)


def report_scale(options: Namespace) -> None:
    X, y = large_table(options.rows)
    fit = common.cpu_seconds(partial(LGBMClassifier(n_jobs=1, verbose=-1).fit, X, y))
    ours = common.cpu_seconds(partial(scan, X, y, random_state=0))
    del X, y
    line = {"rows": options.rows, "scan, CPU s": ours, "LightGBM fits": ours / fit}
    line |= {"peak MB": common.peak_megabytes(scan_large, options.rows)}
    line |= {"peak MB, review of 20,000 x 50,000 sparse": common.peak_megabytes(review_text, 20_000)}
    common.print_table("Large tables", [line], digits=1)


def main() -> None:
    reports = report_honest, report_wide, report_speed, report_scale
    parts, parser = (
        {report.__name__.removeprefix("report_"): report for report in reports},
        wide.parser(__doc__),
    )
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest table")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
