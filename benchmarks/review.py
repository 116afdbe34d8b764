"""How much damage a review undoes in the wide setting, beside fixing labels in cleanlab's order."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import zscore
from sklearn.model_selection import cross_val_predict

from benchmarks import common, wide
from timberguard import Review
from timberguard.encoding import FeatureEncoder

BATCH = 10
SETTINGS: dict[str, dict[str, Any]] = {
    "standard": {},
    "2% flips": {"share": 0.02},
    "10% flips": {"share": 0.1},
    "ten pockets": {"pockets": 10},
    "5% wrong answers": {"slips": 0.05},
    "many classes": {"two_classes": False},
}


def reviews(
    X: Any, y: np.ndarray, answers: np.ndarray, counts: Iterable[int]
) -> Iterator[tuple[int, Review]]:
    """One review, as it stands after each of these numbers of answers."""
    review = Review(X, y, random_state=0)
    for count in sorted(counts):
        while (told := len(review.reviewed)) < min(count, len(y)):
            rows = review.ask(min(BATCH - told % BATCH, count - told))
            review.tell(rows, answers[rows])
        yield count, review


def cleanlab_order(X: Any, y: np.ndarray) -> np.ndarray:
    """From the victim's probabilities over five folds."""
    from cleanlab.rank import get_label_quality_scores

    probabilities = cross_val_predict(wide.victim(), X, y, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(y, probabilities), kind="stable")


def fixed(y: np.ndarray, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
    return np.where(np.isin(np.arange(len(y)), rows), answers, y)


def measure(run: wide.Run, options: Namespace, slips: float, *, rival: bool) -> Iterator[dict[str, Any]]:
    data = run.split
    answers = np.where(np.random.default_rng(0).random(len(data.y)) < slips, 1 - data.y, data.y)
    order = cleanlab_order(data.X, run.y) if rival else None
    for count, review in reviews(data.X, run.y, answers, options.answers):
        found = review.result
        labels = np.where(found.relabelled, found.likely, run.y)
        line = {
            "answers": count,
            "sets": wide.group_of(data.name),
            "attack": run.attack,
            "damage": run.damage,
        }
        line["won"] = data.score(labels, ~found.dropped) - run.poisoned
        unchecked = found.relabelled & ~found.reviewed
        line |= {"relabelled": unchecked.sum(), "were wrong": run.flipped[unchecked].sum()}
        if order is not None:
            line["cleanlab"] = data.score(fixed(run.y, order[:count], answers)) - run.poisoned
        yield line


def report_setting(name: str, options: Namespace) -> None:
    settings = dict(SETTINGS[name])
    slips, two_classes = settings.pop("slips", 0), settings.pop("two_classes", True)
    sets = [each for each in options.sets if two_classes or each in wide.MANY_CLASSES]
    attacks = ["region"] if "pockets" in settings else options.attacks
    lines = pd.DataFrame(
        line
        for each in sets
        for run in wide.runs(wide.split(each, options.data_dir, two_classes=two_classes), attacks, **settings)
        for line in measure(run, options, slips, rival=name == "standard")
    )
    groups = lines.groupby(["sets", "answers"])
    sums, by_attack = groups.sum(numeric_only=True), lines.groupby(["sets", "answers", "attack"]).sum()
    table = sums.filter(["won", "cleanlab"]).div(sums["damage"], axis=0).rename(columns={"won": "review"})
    table["unchecked relabels that were wrong"] = sums["were wrong"] / sums["relabelled"]
    table = table.join((by_attack["won"] / by_attack["damage"]).unstack()).assign(worst=groups["won"].min())
    common.print_table(f"Share of the damage undone, and the worst change in F1: {name}", table.reset_index())


def errors_removed(X: Any, given: np.ndarray, true: np.ndarray) -> dict[str, int]:
    ((_, review),) = reviews(X, given, true, [100])
    left = {"review": review.result.likely, "cleanlab": fixed(given, cleanlab_order(X, given)[:100], true)}
    errors = np.sum(given != true)
    return {"errors": errors} | {method: errors - np.sum(labels != true) for method, labels in left.items()}


def report_real_errors(options: Namespace) -> None:
    lines = []
    for path in sorted((options.data_dir / "real-errors").glob("*-*.csv.gz")):
        frame = pd.read_csv(path)
        X, given, true = frame.drop(columns=["given", "true"]), *frame[["given", "true"]].to_numpy(int).T
        lines.append({"file": path.name, **errors_removed(X, given, true)})
    total = {"file": "all", **pd.DataFrame(lines).sum(numeric_only=True)}
    common.print_table("Errors removed, net, by 100 answers", [*lines, total])


def report_scattered_errors(options: Namespace) -> None:
    """Honest errors in 5% of 1,500 rows, likelier on ambiguous rows and along a direction of the features."""
    lines = []
    for name in options.sets:
        data, rng = wide.split(name, options.data_dir), np.random.default_rng(0)
        X, true = data.X[:1500], data.y[:1500]
        points = FeatureEncoder("onehot", "quantile", impute=True).fit_transform(X)
        chances = cross_val_predict(wide.victim(), X, true, method="predict_proba")[np.arange(len(X)), true]
        odds = np.exp(zscore(points @ rng.normal(size=points.shape[1])) - logit(chances.clip(0.02, 0.98)) / 2)
        given = fixed(true, rng.choice(len(X), len(X) // 20, replace=False, p=odds / odds.sum()), 1 - true)
        lines.append({"sets": wide.group_of(name), **errors_removed(X, given, true)})
    totals = pd.DataFrame(lines).groupby("sets").sum().reset_index()
    common.print_table("Scattered errors removed, net, by 100 answers", totals)


def report_bound(options: Namespace) -> None:
    """A small table with a flipped region, and a user who looks after every batch."""
    rng, lines = np.random.default_rng(0), []
    for trial in range(options.trials):
        X = rng.normal(size=(500, 4))
        truth = (X[:, 0] + X[:, 1] + rng.normal(size=500) > 0).astype(int)
        region = np.argsort(np.square(X - X[0]).sum(axis=1))[:50]
        review, missed = Review(X, fixed(truth, region, 1 - truth), random_state=trial), np.zeros(2, bool)
        for batch in range(10):
            rows = review.ask(20, at_random=batch >= 2)
            review.tell(rows, truth[rows])
            wrong = np.sum(review.result.likely != truth)
            missed |= [review.bound(confidence) < wrong for confidence in (0.95, 0.7)]
        lines.append([*~missed, wrong, review.bound()])
    names = ["always held, 95%", "always held, 70%", "wrong at the end", "bound at the end"]
    common.print_table("The bound", [pd.DataFrame(lines, columns=names).mean().to_dict()])


def main() -> None:
    others = {"real errors": report_real_errors, "scattered": report_scattered_errors, "bound": report_bound}
    parser, parts = wide.parser(__doc__), [*SETTINGS, *others]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--answers", nargs="+", type=int, default=[10, 25, 50, 100, 200])
    parser.add_argument("--trials", type=int, default=100, help="simulations of the bound")
    options = parser.parse_args()
    for part in options.parts:
        if part in SETTINGS:
            report_setting(part, options)
        else:
            others[part](options)


if __name__ == "__main__":
    main()
