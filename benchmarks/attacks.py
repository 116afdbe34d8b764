"""LeafKernel against Timber and the baselines: damage, cost, scale, and chosen rows."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks import common
from timberguard import Threat
from timberguard.attacks import (
    Boundary,
    ChosenRows,
    Clustering,
    Entropy,
    KMedoids,
    LeafKernel,
    Random,
    Timber,
)
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.errors import import_extra
from timberguard.evaluation.scores import refit_scores, summarize
from timberguard.models.fitting import fit_model
from timberguard.models.stand_in import closest_forest
from timberguard.studies.datasets import ATTACKED_CLASS, PAPER_SETS, Split, paper_split

BASELINES = (Random, Entropy, KMedoids, Boundary, Clustering)
OTHER_SETS = ("adult", "phishing", "electricity")
SHARES = (0.01, 0.05, 0.1)
SAMPLE_ROWS = 5_000
CHOSEN_ROWS = 50


def sampled_split(name: str, data_dir: Path, seed: int) -> Split:
    if name in PAPER_SETS:
        return common.split(name, data_dir, seed)
    X, y = common.load(name, data_dir)
    X, _, y, _ = train_test_split(X, y, train_size=SAMPLE_ROWS, stratify=y, random_state=seed)
    return paper_split(X, y, seed)


def victims(name: str) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """Each model with its refit seeds. The default boosters draw no random numbers, so one seed does."""
    return {
        "forest": (common.victim(name), common.VICTIM_SEEDS),
        "XGBoost": (import_extra("xgboost", "xgboost").XGBClassifier(n_jobs=1), (0,)),
        "LightGBM": (import_extra("lightgbm", "lightgbm").LGBMClassifier(n_jobs=1, verbose=-1), (0,)),
    }


def f1_after(model: Any, seeds: tuple[int, ...], data: Split, labels: np.ndarray) -> float:
    test = data.X_test, data.y_test
    return summarize(refit_scores(model, data.X_train, labels, test, seeds=seeds, positive=ATTACKED_CLASS))[
        "f1"
    ]


def damage_lines(name: str, data: Split) -> Iterator[dict[str, Any]]:
    """Timber and the baselines choose their flips once, on the forest; LeafKernel is told each victim."""
    forest = common.victim(name)
    shared = {"Timber": common.cached_poisoning(Timber(), forest, data, loss_on_train=True)}
    for baseline in BASELINES:
        shared[baseline.__name__] = baseline(0).run(
            forest, data.X_train, data.y_train, common.standard_threat()
        )
    for kind, (model, seeds) in victims(name).items():
        clean = f1_after(model, seeds, data, data.y_train)
        for share in SHARES:
            ours = LeafKernel(random_state=0).run(
                model, data.X_train, data.y_train, Threat(share, ATTACKED_CLASS)
            )
            labels = {"LeafKernel": ours.labels} | {
                key: each.labels_at(share) for key, each in shared.items()
            }
            scores = {key: f1_after(model, seeds, data, each) for key, each in labels.items()}
            yield {"victim": kind, "set": name, "budget": f"{share:.0%}", "Clean": clean} | scores


def damage(options: Any) -> None:
    lines = pd.DataFrame(
        line
        for name in options.sets
        for seed in range(options.splits)
        for line in damage_lines(name, sampled_split(name, options.data_dir, seed))
    )
    means = lines.groupby(["victim", "set", "budget"], sort=False).mean().reset_index()
    standard = means.query("victim == 'forest' and budget == '10%'").drop(columns=["victim", "budget"])
    ratios = (standard["Clean"] - standard["LeafKernel"]) / (standard["Clean"] - standard["Timber"])
    common.print_table("F1 of the forest after 10% flips", standard.assign(**{"Damage / Timber's": ratios}))
    print(f"\nGeometric mean of the last column: {np.exp(np.log(ratios).mean()):.2f}")
    over_sets = means.drop(columns="set").groupby(["victim", "budget"], sort=False).mean().reset_index()
    common.print_table(f"F1, mean over {', '.join(options.sets)}", over_sets)


def cost(options: Any) -> None:
    lines = []
    for name in options.sets:
        data, forest = common.split(name, options.data_dir, 0), RandomForestClassifier(random_state=0)
        arguments = forest, data.X_train, data.y_train
        LeafKernel(n_steps=1).run(*arguments, Threat(1))  # loads the compiled kernels
        fit = common.cpu_seconds(partial(fit_model, forest, Dataset.of(*arguments[1:])))
        attack = common.cpu_seconds(partial(LeafKernel(random_state=0).run, *arguments, Threat(0.1)))
        lines.append({"set": name, "one fit, s": fit, "LeafKernel, s": attack, "fits": attack / fit})
    common.print_table("CPU time against a default scikit-learn forest", lines, digits=2)


def attack_fars(attack: Any, data_dir: Path, n_rows: int | None = None) -> None:
    """Flip 10% of the rows, from any class to any class."""
    X, y = common.load("fars", data_dir)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    attack.run(RandomForestClassifier(random_state=0), X[rows], y[rows], Threat(0.1))


def scale(options: Any) -> None:
    n_rows = len(common.load("fars", options.data_dir)[1])
    attack_fars(LeafKernel(n_steps=1), options.data_dir, 1_000)
    lines = []
    for attack in [kind(random_state=0) for kind in (LeafKernel, *BASELINES)]:
        tenth, whole = (
            common.cpu_seconds(partial(attack_fars, attack, options.data_dir, size))
            for size in (n_rows // 10, n_rows)
        )
        lines.append(
            {"attack": attack.name, "a tenth, s": tenth, "all rows, s": whole, "ratio": whole / tenth}
        )
    common.print_table(f"CPU time on fars ({n_rows:,} rows)", lines, digits=1)
    peak = common.peak_megabytes(attack_fars, LeafKernel(random_state=0), options.data_dir)
    print(f"\nLeafKernel's peak memory: {peak:.0f} MB")


def neighbours_needed(model: Any, data: Split, row: Any, order: np.ndarray) -> float:
    """How many rows, flipped in this order, first change the answer for the row."""
    labels = data.y_train.copy()
    for count, flipped in enumerate(order, start=1):
        labels[flipped] = 1 - ATTACKED_CLASS
        if fit_model(model, Dataset.of(data.X_train, labels)).predict(row)[0] != ATTACKED_CLASS:
            return count
    return np.inf


def chosen_line(name: str, data: Split) -> dict[str, Any]:
    # Our forest in the victim's shape: the thousands of refits would take scikit-learn's five times as long.
    model = closest_forest(common.victim(name)).set_params(random_state=0)
    scaler = FeatureEncoder(categories="onehot", scale="standard", impute=True).fit(data.X_train)
    sources = np.flatnonzero(data.y_train == ATTACKED_CLASS)
    points, threat = scaler.transform(data.X_train)[sources], common.standard_threat()
    predicted = fit_model(model, Dataset.of(data.X_train, data.y_train)).predict(data.X_test)
    ours, theirs = [], []
    for position in np.flatnonzero((predicted == ATTACKED_CLASS) & (data.y_test == ATTACKED_CLASS))[
        :CHOSEN_ROWS
    ]:
        row = take_rows(data.X_test, [position])
        found = LeafKernel(random_state=0).run(
            model, data.X_train, data.y_train, threat, goal=ChosenRows(row)
        )
        ours.append(len(found.rows) if found.success else np.inf)
        nearest = sources[np.linalg.norm(points - scaler.transform(row), axis=1).argsort(kind="stable")]
        theirs.append(neighbours_needed(model, data, row, nearest[: found.budget]))
    fewer, more = np.less(ours, theirs).sum(), np.greater(ours, theirs).sum()
    medians = {"LeafKernel": np.median(ours), "Nearest neighbours": np.median(theirs)}
    return {"set": name} | medians | {"rows with fewer": fewer, "rows with more": more}


def chosen(options: Any) -> None:
    lines = [chosen_line(name, sampled_split(name, options.data_dir, 0)) for name in options.sets]
    common.print_table(f"Flips that change one test row's answer, median of {CHOSEN_ROWS}", lines, digits=1)


PARTS: dict[str, Callable[[Any], None]] = {"damage": damage, "cost": cost, "scale": scale, "chosen": chosen}


def main() -> None:
    parser = common.parser(__doc__)
    parser.epilog = f"LeafKernel was not tuned on: --sets {' '.join(OTHER_SETS)}"
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
