"""How well scan finds flipped rows, how much damage LabelRepair undoes, and both beside cleanlab."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks import common
from benchmarks.defenses import spambase_like
from benchmarks.scan_files import BUILT_IN, report_files
from timberguard import attacks, scan
from timberguard.defenses import LabelRepair
from timberguard.encoding import FeatureEncoder
from timberguard.studies.datasets import ATTACKED_CLASS, PAPER_SETS

PARTS = ("repair", "clean", "speed", "files")
DIRECTIONS = {"told": ATTACKED_CLASS, "not told": None}
BREAST_SPLITS = 10
SCALE_ROWS = 100_000


def cleanlab_risk(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """cleanlab's ranking, from a default forest and 5 folds."""
    from cleanlab.rank import get_label_quality_scores

    probabilities = cross_val_predict(
        RandomForestClassifier(random_state=0), X, y, cv=5, method="predict_proba"
    )
    return 1 - get_label_quality_scores(y, probabilities)


def splits(name: str, options: Namespace) -> Iterator[tuple[int, common.Split]]:
    """The standard splits, with text coded as numbers for the victim."""
    for seed in range(BREAST_SPLITS if name == "breast" else options.splits):
        data = common.split(name, options.data_dir, seed)
        encoder = FeatureEncoder(impute=True).fit(data.X_train)
        yield (
            seed,
            data._replace(X_train=encoder.transform(data.X_train), X_test=encoder.transform(data.X_test)),
        )


def repair(X: Any, labels: np.ndarray, source: int | None) -> pd.DataFrame:
    """What LabelRepair does to the rows, which does not depend on its estimator."""
    return LabelRepair(DummyClassifier(), source=source, random_state=0).fit(X, labels).suspects_


def repaired_f1(name: str, data: common.Split, suspects: pd.DataFrame, unrepaired: float) -> float:
    if (suspects["action"] == "keep").all():
        return unrepaired
    kept = (suspects["action"] != "drop").to_numpy()
    return common.victim_f1(name, data._replace(X_train=data.X_train[kept]), suspects["likely_label"][kept])


def poisoned_runs(name: str, options: Namespace) -> Iterator[dict[str, Any]]:
    for seed, data in splits(name, options):
        clean = common.victim_f1(name, data, data.y_train)
        for attack in options.attacks:
            method = attacks.Timber() if attack == "Timber" else getattr(attacks, attack)(random_state=0)
            labels = common.standard_poisoning(method, name, options.data_dir, seed).labels
            precision = partial(average_precision_score, labels != data.y_train)
            poisoned = common.victim_f1(name, data, labels)
            run = {"set": name, "attack": attack, "clean": clean, "poisoned": poisoned}
            for direction, source in DIRECTIONS.items():
                suspects = repair(data.X_train, labels, source)
                run[f"F1 {direction}"] = repaired_f1(name, data, suspects, poisoned)
                run[f"AP {direction}"] = precision(suspects["risk"])
            if seed < options.cleanlab_splits:
                risk = cleanlab_risk(data.X_train, labels)
                run |= {"AP cleanlab told": precision(risk * (labels != ATTACKED_CLASS))}
                run |= {"AP cleanlab": precision(risk)}
            yield run


def report_repair(options: Namespace) -> None:
    runs = pd.DataFrame(run for name in options.sets for run in poisoned_runs(name, options))
    cells = runs.groupby(["set", "attack"], sort=False).mean()
    for direction in DIRECTIONS:
        undone = (cells[f"F1 {direction}"] - cells["poisoned"]) / (cells["clean"] - cells["poisoned"])
        cells[f"undone {direction}"] = undone.clip(upper=1)
    cells.loc[("mean", ""), :] = cells.mean()
    common.print_table("F1, and the share of damage undone", cells.filter(regex="^(?!AP)").reset_index())
    common.print_table("Average precision", cells.filter(regex="^AP").reset_index())


def clean_runs(name: str, options: Namespace) -> Iterator[dict[str, Any]]:
    for seed, data in splits(name, options):
        raw_rows = common.split(name, options.data_dir, seed).X_train
        run: dict[str, Any] = {"set": name, "F1": common.victim_f1(name, data, data.y_train)}
        for direction, source in {"not told": None, "source 1": 1, "source 0": 0}.items():
            suspects = repair(raw_rows, data.y_train, source)
            run[f"cost, {direction}"] = run["F1"] - repaired_f1(name, data, suspects, run["F1"])
            run[f"flagged, {direction}"] = suspects["flagged"].mean()
        yield run


def report_clean(options: Namespace) -> None:
    runs = pd.DataFrame(run for name in options.clean_sets for run in clean_runs(name, options))
    means = runs.groupby("set", sort=False).mean().reset_index()
    common.print_table("Clean labels: the cost in F1, and the share of rows flagged", means)


def repair_many_rows(data_dir: Path) -> None:
    X, y = spambase_like(data_dir, SCALE_ROWS)
    LabelRepair(random_state=0).fit(X, y * (np.random.default_rng(0).random(len(y)) > 0.25))


def report_speed(options: Namespace) -> None:
    lines = []
    for name in options.speed_sets:
        X, y = common.load(name, options.data_dir)
        ours = common.cpu_seconds(partial(scan, X, y, random_state=0))
        theirs = common.cpu_seconds(partial(cleanlab_risk, FeatureEncoder(impute=True).fit_transform(X), y))
        lines.append({"set": name, "rows": len(y), "scan": ours, "cleanlab": theirs, "ratio": theirs / ours})
    common.print_table("CPU seconds", lines, digits=2)
    peak = common.peak_megabytes(repair_many_rows, options.data_dir)
    print(f"\nLabelRepair on {SCALE_ROWS:,} Spambase-like rows: {peak:,.0f} MB at the peak")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--attacks", nargs="+", choices=["Timber", "LeafKernel", "Random"], default=["Timber", "LeafKernel"]
    )
    parser.add_argument("--cleanlab-splits", type=int, default=1, help="splits on which cleanlab runs too")
    parser.add_argument("--clean-sets", nargs="+", default=[*PAPER_SETS, "adult", "mammography"])
    parser.add_argument("--speed-sets", nargs="+", default=[*PAPER_SETS, "phishing", "letter", "adult"])
    parser.add_argument(
        "--files", nargs="+", default=list(BUILT_IN), help="PATH, PATH:LABEL or a built-in set"
    )
    options = parser.parse_args()
    import cleanlab.rank  # noqa: F401  (so that its import is not timed)

    for part, report in zip(PARTS, (report_repair, report_clean, report_speed, report_files), strict=True):
        if part in options.parts:
            report(options)


if __name__ == "__main__":
    main()
