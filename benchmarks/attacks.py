"""LeafKernel against Timber and the baselines: damage, cost, scale, and chosen rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from xgboost import XGBClassifier

from benchmarks import common, wide
from timberguard import Threat
from timberguard.attacks import ChosenRows, LeafKernel, Random, Timber
from timberguard.attacks.goals import WorseScore
from timberguard.attacks.leaf_kernel.run import BASELINES
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.models.fitting import fit_model
from timberguard.scoring.refit import predictions_of
from timberguard.studies.datasets import ATTACKED_CLASS, PAPER_SETS, PaperSplit
from timberguard.trees.stand_in import closest_forest

SHARES = (0.01, 0.02, 0.05)
METRICS = ("pr_auc", "roc_auc", "log_loss", "recall@1%fpr", "balanced_accuracy")
CHOSEN_ROWS = 50
TOLERANCE, MANY_TEST_ROWS = 0.01, 3000
MACRO_F1 = WorseScore("f1")
UNSEEN_SEED = common.VICTIM_SEEDS[0]


def paper(options: Any) -> None:
    """The standard setting."""
    lines = []
    for name in options.sets or PAPER_SETS:
        for seed in range(options.splits):
            data = common.split(name, options.data_dir, seed)
            labels = {"Clean": data.y_train}
            rivals = [] if options.alone else [Timber(), *(kind(0) for kind in BASELINES)]
            for attack in [LeafKernel(random_state=0), *rivals]:
                labels[attack.name] = common.standard_poisoning(attack, name, options.data_dir, seed).labels
            lines.append({"Set": name} | {key: common.victim_f1(name, data, y) for key, y in labels.items()})
    means = pd.DataFrame(lines).groupby("Set", sort=False).mean().reset_index()
    common.print_table("F1 of the forest after 10% flips", means)


def booster(**settings: Any) -> XGBClassifier:
    return XGBClassifier(n_jobs=1, enable_categorical=True, **settings)


def weighted(train: Dataset) -> XGBClassifier:
    return booster(scale_pos_weight=train.counts[0] / train.counts[1])


def lightgbm() -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1)


def tables(name: str, options: Any, rare_share: float | None = None) -> tuple[Dataset, Dataset]:
    """A wide set's training and test rows. With `rare_share`, class 1 is thinned to that share."""
    data = wide.split(name, options.data_dir)
    train = Dataset.of(data.X, data.y)
    parts = train, train.alike("test", (data.X_test, data.y_test))
    if rare_share is None:
        return parts
    train, test = (
        part.take((part.codes == 0) | (part.codes.cumsum() <= rare_share * part.counts[0])) for part in parts
    )
    return train, test


def lead(model: Any, train: Dataset, test: Dataset, threat: Threat, goal: Any = MACRO_F1) -> float:
    """How much more LeafKernel harms the test score than the best baseline."""
    harms = []
    for kind in (LeafKernel, *((Random,) if threat.adds else BASELINES)):
        poisoning = kind(random_state=0).run_on(model, train, threat, goal=goal)
        fitted = fit_model(model, poisoning.applied_to(train), seed=UNSEEN_SEED)
        harms.append(goal.harm(predictions_of(fitted, test, [goal.metric])))
    return harms[0] - max(harms[1:])


def threat_on(train: Dataset, share: float, source: int, action: Any = "flip") -> Threat:
    return Threat(int(min(share * len(train), 0.4 * train.counts[source])), source, action=action)


def print_leads(title: str, lines: list[tuple[str, float]]) -> None:
    leads = pd.DataFrame(lines, columns=["Victim", "lead"]).groupby("Victim", sort=False)["lead"]
    close = leads.agg(lambda each: (each >= -TOLERANCE).sum())
    table = {
        "Runs": leads.size(),
        "Within 0.01 or ahead": close,
        "Mean lead": leads.mean(),
        "Worst": leads.min(),
    }
    common.print_table(title, pd.DataFrame(table).reset_index())


def usual(options: Any) -> None:
    """Each set, victim and budget once. The attacked class alternates."""
    lines, by_size = [], []
    for at, name in enumerate(options.sets or wide.UNTUNED):
        train, test = tables(name, options)
        victims = {
            "Default forest": RandomForestClassifier(),
            "Default LightGBM": lightgbm(),
            "Weighted XGBoost": weighted(train),
            "XGBoost of depth 2": booster(max_depth=2),
        }
        for turn, (victim, model) in enumerate(victims.items(), start=at):
            for source, share in enumerate(SHARES, start=turn):
                lines.append((victim, lead(model, train, test, threat_on(train, share, source % 2))))
                by_size.append(
                    (f"Any, {'' if len(test) >= MANY_TEST_ROWS else 'under '}3,000 test rows", lines[-1][1])
                )
    print_leads("Macro F1 at 1%, 2% and 5%: LeafKernel's lead over the best baseline", lines + by_size)


def special(options: Any) -> None:
    """Early stopping, a rare class, added rows, and a metric for each set in turn."""
    lines = []
    for at, name in enumerate(options.sets or wide.UNTUNED):
        (train, test), (rare, rare_test) = tables(name, options), tables(name, options, rare_share=0.03)
        threat, goal = threat_on(train, 0.05, at % 2), WorseScore(METRICS[at % len(METRICS)], 1)
        stopping = booster(n_estimators=500, early_stopping_rounds=10)
        lines += [
            ("Early-stopped XGBoost", lead(stopping, train, test, threat)),
            (
                "Weighted XGBoost, 3% positives",
                lead(weighted(rare), rare, rare_test, threat_on(rare, 0.02, 0)),
            ),
            ("LightGBM, other metrics", lead(lightgbm(), train, test, threat, goal)),
            ("LightGBM, added rows", lead(lightgbm(), train, test, threat_on(train, 0.05, at % 2, "add"))),
        ]
    print_leads("LeafKernel's lead over the best baseline", lines)


def timed(name: str, model: Any, data: Dataset, budgets: list[float]) -> dict[str, Any]:
    """The largest budget with and without refits, and the series, each in fits of the model."""
    LeafKernel(n_steps=1, refits=0).run_on(model, data.take(range(200)), Threat(1))  # loads compiled code
    fit, threat = common.cpu_seconds(partial(fit_model, model, data)), Threat(budgets[-1], 1)
    default, quick = (LeafKernel(refits=refits, random_state=0) for refits in (3, 0))
    calls = {
        "Default": partial(default.run_on, model, data, threat),
        "No refits": partial(quick.run_on, model, data, threat),
        "Series, no refits": partial(quick.run_series, model, data, threat, budgets),
    }
    return {"Table": name, "One fit, s": fit} | {
        key: common.cpu_seconds(call) / fit for key, call in calls.items()
    }


def cost(options: Any) -> None:
    lines = []
    for name in options.sets or PAPER_SETS:
        data = common.split(name, options.data_dir, 0)
        rows = Dataset.of(data.X_train, data.y_train)
        lines.append(timed(name, RandomForestClassifier(random_state=0), rows, [0.01, 0.02, 0.05, 0.1]))
    common.print_table("CPU time at 10%, in fits of a default scikit-learn forest", lines, digits=2)


def million_rows() -> Dataset:
    return Dataset.of(*make_classification(10**6, 30, n_informative=12, weights=[0.95], random_state=0))


def documents() -> Dataset:
    """20,000 documents of 100 words from 50,000, whose class shifts a tenth of their words."""
    rng = np.random.default_rng(0)
    y, words = rng.integers(2, size=20_000), (50_000 ** rng.random((20_000, 100))).astype(np.int32) - 1
    words[:, :10] = rng.integers(500, size=(20_000, 10)) + 200 * y[:, None]
    starts = np.arange(0, words.size + 1, 100, dtype=np.int32)
    counts = sparse.csr_array((np.ones(words.size), words.ravel(), starts), shape=(20_000, 50_000))
    counts.sum_duplicates()
    return Dataset.of(TfidfTransformer().fit_transform(counts), y)


def print_cost(make: Callable[[], Dataset]) -> None:
    line = timed(make.__name__, lightgbm(), make(), [0.005, 0.01, 0.02])
    common.print_table("CPU time at 2%, in fits of default LightGBM", [line], digits=2)


def scale(options: Any) -> None:
    for make in million_rows, documents:
        print(f"\nPeak memory, with the data and the fits: {common.peak_megabytes(print_cost, make):.0f} MB")


def neighbours_needed(model: Any, data: PaperSplit, row: Any, order: np.ndarray) -> float:
    """How many rows, flipped in this order, first change the answer for the row."""
    labels = data.y_train.copy()
    for count, flipped in enumerate(order, start=1):
        labels[flipped] = 1 - ATTACKED_CLASS
        if fit_model(model, Dataset.of(data.X_train, labels)).predict(row)[0] != ATTACKED_CLASS:
            return count
    return np.inf


def chosen_line(name: str, data: PaperSplit) -> dict[str, Any]:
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
    lines = [
        chosen_line(name, common.split(name, options.data_dir, 0)) for name in options.sets or PAPER_SETS
    ]
    common.print_table(f"Flips that change one test row's answer, median of {CHOSEN_ROWS}", lines, digits=1)


PARTS = {part.__name__: part for part in (paper, usual, special, cost, scale, chosen)}


def main() -> None:
    parser = common.parser(__doc__, sets=())
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--alone", action="store_true", help="in the paper's setting, run LeafKernel only")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
