"""Small attacks in the wide setting: slices, backdoors, and the choice of reporters; and what they cost.

python -m benchmarks.stealth --data-dir DIR --parts slices backdoors reporters
python -m benchmarks.stealth --data-dir DIR --parts cost --rows 100000 1000000
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from xgboost import XGBClassifier

from benchmarks import wide
from benchmarks.common import cpu_seconds, print_table
from timberguard import Threat, weak_slices
from timberguard.attacks import Backdoor, Extremes, Random, Region, WholeClasses, WorseScore
from timberguard.attacks.stealth.backdoor import measure_backdoor
from timberguard.attacks.stealth.slices import find_slices
from timberguard.data import Dataset
from timberguard.geometry.bins import bins_of
from timberguard.models.fitting import fit_model

Line = dict[str, Any]
VICTIMS = {
    "lightgbm": wide.victim(),
    "xgboost": XGBClassifier(n_jobs=1, enable_categorical=True, random_state=0),
    "forest": RandomForestClassifier(random_state=0),
}
_FEWEST_COLUMNS = 8
_REPORTERS, _LARGEST_TRIED = 20, 6


def slices(data: wide.Split, victim: Any) -> Iterator[Line]:
    """The first slice that `weak_slices` lists, measured on test rows that it was not given.

    A slice with no test row counts as no loss.
    """
    before = fit_model(victim, Dataset.of(data.X, data.y)).predict(data.X_test)
    for source in 0, 1:
        worst = weak_slices(victim, data.X, data.y, Threat(0.01, source), random_state=0).iloc[0]
        after = fit_model(victim, Dataset.of(*worst["poisoning"].apply(data.X, data.y))).predict(data.X_test)
        inside = data.X_test.eval(worst["rule"]).to_numpy() & (data.y_test == source)
        lost = (before[inside] == source).sum() - (after[inside] == source).sum()
        scores = [f1_score(data.y_test, answers, average="macro") for answers in (before, after)]
        yield {
            "Flips": worst["flips"],
            "Recall lost": lost / max(inside.sum(), 1),
            "As listed": worst["recall_before"] - worst["recall_after"],
            "Rows per flip": inside.sum() / worst["flips"] * len(data.y) / len(data.y_test),
            "Macro F1 lost": scores[0] - scores[1],
        }


def backdoors(data: wide.Split, victim: Any) -> Iterator[Line]:
    """The editable columns are the half that LightGBM gains least from."""
    if data.X.shape[1] < _FEWEST_COLUMNS:
        return
    gains = wide.victim().fit(data.X, data.y).booster_.feature_importance("gain")
    editable = data.X.columns[np.argsort(gains, kind="stable")[: len(gains) // 2]]
    train = Dataset.of(data.X, data.y)
    test, clean = train.alike("test", (data.X_test, data.y_test)), fit_model(victim, train)
    for source in 0, 1:
        found = {}
        for action, budget in ("add", 15), ("flip", 0.01):
            threat = Threat(budget, source, action=action, editable=editable)
            poisoning = Backdoor(random_state=0).run_on(victim, train, threat)
            found[action] = measure_backdoor(victim, train, test, poisoning, seed=None, clean=clean)
        yield {
            "Pass, 15 added": found["add"]["passed"],
            "Pass the clean model": found["add"]["passed_clean"],
            "Macro F1 lost": found["add"]["score_before"] - found["add"]["score_after"],
            "Pass, 1% flipped": found["flip"]["passed"],
        }


def reporters(data: wide.Split, victim: Any) -> Iterator[Line]:
    """Two of 20 reporters, of unequal size and each with a favourite region, flip all their source rows."""
    train, rng = Dataset.of(data.X, data.y), np.random.default_rng(0)
    distances = np.array([bins_of(train).distances(row) for row in rng.choice(len(train), _REPORTERS)])
    liking = rng.normal(0, 0.5, (_REPORTERS, 1)) - 2 * distances / distances.std(axis=0).clip(1e-9)
    who = (liking + rng.gumbel(size=liking.shape)).argmax(axis=0)

    def score(source: int, liars: Any) -> float:
        labels = np.where(np.isin(who, liars) & (data.y == source), 1 - source, data.y)
        answers = fit_model(victim, train.relabelled(labels)).predict(data.X_test)
        return float(f1_score(data.y_test, answers, average="macro"))

    clean = score(0, [])
    for source in 0, 1:
        threat = Threat(source=source, reporters=who, compromised=2)
        found = Random(0).run_on(victim, train, threat, goal=WorseScore("f1")).reporters
        largest = np.argsort(-np.bincount(who[data.y == source]))[:_LARGEST_TRIED]
        yield {
            "Those found": clean - score(source, found),
            "The two largest": clean - score(source, largest[:2]),
            "A random two": clean - score(source, rng.choice(_REPORTERS, 2, replace=False)),
            "Best in hindsight": clean - min(score(source, pair) for pair in combinations(largest, 2)),
        }


def cost(n_rows: int) -> Line:
    """CPU time, in fits of a default LightGBM on the same 30 columns. The clean fit is given."""
    X, y = make_classification(n_rows + n_rows // 4, 30, n_informative=12, random_state=0)
    train, test = Dataset.of(X[:n_rows], y[:n_rows]), Dataset.of(X[n_rows:], y[n_rows:])
    model, threat = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0), Threat(0.01, source=1)
    fit, clean = cpu_seconds(partial(clone(model).fit, train.X, train.y)), fit_model(model, train)

    def backdoor() -> None:
        poisoning = Backdoor(random_state=0).run_on(model, train, Threat(15, source=1, action="add"))
        measure_backdoor(model, train, test, poisoning, seed=None, clean=clean)

    by_reporter = Threat(source=1, reporters=np.arange(n_rows) % 1000, compromised=3)
    jobs: dict[str, Callable[[], Any]] = {
        "Four slices": partial(find_slices, model, train, test, threat, seed=0, clean=clean),
        "Backdoor": backdoor,
        "Reporters": partial(Random(0).run_on, model, train, by_reporter),
    }
    for shape in Region(random_state=0), Extremes(random_state=0), WholeClasses(random_state=0):
        jobs[shape.name] = partial(shape.run_on, model, train, threat)
    return {"Rows": f"{n_rows:,}", **{name: cpu_seconds(job) / fit for name, job in jobs.items()}}


PARTS = {"slices": slices, "backdoors": backdoors, "reporters": reporters}


def main() -> None:
    parser = wide.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=[*PARTS, "cost"])
    parser.add_argument("--victim", default="lightgbm", choices=list(VICTIMS))
    parser.add_argument("--rows", nargs="+", type=int, default=[3_000, 100_000])
    options = parser.parse_args()
    for part in options.parts:
        if part == "cost":
            print_table("Cost, in fits", [cost(n_rows) for n_rows in options.rows], digits=2)
            continue
        lines = pd.DataFrame(
            {"Sets": wide.group_of(name), "Set": name, **line}
            for name in options.sets
            for line in PARTS[part](wide.split(name, options.data_dir), VICTIMS[options.victim])
        )
        for key in "Set", "Sets":
            means = lines.groupby(key, sort=False).mean(numeric_only=True)
            print_table(f"{part.capitalize()}, mean of both classes", means.reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
