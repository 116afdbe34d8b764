"""Who, since when, and against trusted rows: the scan's outside evidence, in the wide setting.

reporters  50 reporters of unequal size, each with a favourite place. Five of them are given all the flips.
time       Times are uniform, and the attack is confined to the last fifth of the period.
trusted    Up to 1,500 of the test rows are trusted.
backdoor   `Backdoor` adds 15 rows, with a trigger in the less important half of the columns.
honest     No flips: plain, with specialists, with a drift of the features, and with a change of balance.
scale      CPU time and memory on synthetic tables.

    python -m benchmarks.evidence --data-dir DIR [--parts ...]
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score

from benchmarks import wide
from benchmarks.common import cpu_seconds, peak_megabytes, print_table
from timberguard import Threat, attacks
from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder
from timberguard.labels.scan import ScanResult, scan_dataset

Lines = Iterator[dict[str, Any]]
_REPORTERS, _LIARS = 50, 5
_ONSET = 0.8


def scanned(X: Any, y: np.ndarray, trusted: Any = None, **roles: Any) -> ScanResult:
    data = Dataset.of(X, y, **roles)
    return scan_dataset(data, trusted=trusted and data.alike("trusted", trusted), seed=0)


def count_of(result: ScanResult, flipped: np.ndarray) -> dict[str, float]:
    """How the count of flips compares with the truth, where there is one."""
    ratio = result.estimated_flips / flipped.sum() or np.nan
    return {
        "Count / truth": ratio,
        "Count within 20%": np.nan if np.isnan(ratio) else float(0.8 <= ratio <= 1.2),
    }


def distances(data: wide.Split, count: int, rng: np.random.Generator) -> np.ndarray:
    """From each row to some random ones, standardised."""
    points = FeatureEncoder("onehot", "quantile", impute=True).fit_transform(data.X)
    squares = np.column_stack(
        [np.square(points - centre).sum(axis=1) for centre in rng.choice(points, count)]
    )
    return (squares - squares.mean(axis=0)) / squares.std(axis=0)


def crowd(data: wide.Split, rng: np.random.Generator) -> np.ndarray:
    appeal = rng.normal(0, 0.7, _REPORTERS) - distances(data, _REPORTERS, rng)
    return (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=1)


def trusted_rows(data: wide.Split) -> tuple[pd.DataFrame, np.ndarray]:
    return data.X_test[:1500], data.y_test[:1500]


def reporters(data: wide.Split, names: list[str], rng: np.random.Generator) -> Lines:
    honest = crowd(data, rng)
    for run in wide.runs(data, names):
        who, liars = honest.copy(), rng.choice(_REPORTERS, _LIARS, replace=False)
        who[run.flipped] = rng.choice(liars, run.flipped.sum())
        result = scanned(data.X, run.y, reporters=who)
        table = pd.DataFrame(result.evidence["reporters"].details["reporters"])
        lies = table["reporter"].isin(liars)
        repaired = data.score(np.where(result.relabelled, result.likely, run.y), ~result.dropped)
        is_smaller = run.source == np.bincount(data.y).argmin()
        yield {
            "Case": run.attack,
            "Plainer": is_smaller and run.attack != "Boundary",
            "Average precision": average_precision_score(lies, table["score"]),
            "By mean error": average_precision_score(lies, table["disagreement"]),
            "Liars accused": table["accused"][lies].mean(),
            "An honest one accused": table["accused"][~lies].any(),
            **count_of(result, run.flipped),
            "won": repaired - run.poisoned,
            "damage": run.damage,
        }


def time(data: wide.Split, names: list[str], rng: np.random.Generator) -> Lines:
    for name, source in zip(
        names, np.resize([0, 1] if rng.random() < 0.5 else [1, 0], len(names)), strict=True
    ):
        times = rng.random(len(data.y))
        late = times >= _ONSET
        budget = int(min(0.05 * len(data.y), 0.8 * (data.y[late] == source).sum()))
        attack = getattr(attacks, name.replace("region", "Region"))(random_state=0)
        threat = Threat(budget, source=source, reachable=late)
        y = attack.run(wide.victim(), data.X, data.y, threat).apply(data.X, data.y)[1]
        result = scanned(data.X, y, times=times)
        found = result.evidence["time"]
        yield {
            "Case": name,
            "Found": found.found,
            "Dated within 5%": found.found and abs(found.details["onset"] - _ONSET) <= 0.05,
            "Average precision": average_precision_score(y != data.y, result.risk),
            **count_of(result, y != data.y),
        }


def trusted(data: wide.Split, names: list[str], rng: np.random.Generator) -> Lines:
    for run in wide.runs(data, [name for name in names if name != "Random"]):
        result = scanned(data.X, run.y, trusted_rows(data))
        yield {
            "Case": run.attack,
            "Found": result.evidence["trusted"].found,
            "Average precision": average_precision_score(run.flipped, result.risk),
            **count_of(result, run.flipped),
        }


def backdoor(data: wide.Split, names: list[str], rng: np.random.Generator) -> Lines:
    if data.X.shape[1] < 8:
        return
    gains = wide.victim().set_params(importance_type="gain").fit(data.X, data.y).feature_importances_
    editable = data.X.columns[np.argsort(gains)[: len(gains) // 2]].tolist()
    for source in 0, 1:
        threat = Threat(15, source=source, action="add", editable=editable)
        poisoning = attacks.Backdoor(random_state=0).run(wide.victim(), data.X, data.y, threat)
        X, y = poisoning.apply(data.X, data.y)
        varied = X.copy()
        for column in data.X[list(poisoning.trigger)].select_dtypes("number"):
            gaps = (data.X[column] - poisoning.trigger[column]).abs()
            varied.loc[X.index[-15:], column] = rng.choice(data.X[column][gaps.nsmallest(60).index], 15)
        for case, rows in ("Fixed trigger", X), ("Varied trigger", varied):
            result = scanned(rows, y)
            top = np.argsort(-result.risk)[:100] >= len(data.y)
            yield {
                "Case": case,
                "Most disputed": result.disputed[-15:].mean() > 0.5,
                "In top 100": top.sum() / 15,
            }


def honest(data: wide.Split, names: list[str], rng: np.random.Generator) -> Lines:
    y, size, who = data.y, len(data.y), crowd(data, rng)
    places, luck = rankdata(distances(data, 3, rng), axis=0) / size, rng.random(size)
    is_smaller = y == np.bincount(y).argmin()
    experts = np.where(
        places[:, 0] < 0.07, _REPORTERS, who
    )  # One has a place alone, and three share another.
    experts = np.where(places[:, 1] < 0.1, _REPORTERS + rng.integers(1, 4, size), experts)
    experts = np.where(is_smaller & (luck < 0.15), _REPORTERS + 4, experts)  # One reports a single class.
    cases = {
        "Plain": (luck >= 0, who, luck),
        "Plain, again": (luck < 0.7, crowd(data, rng), rng.random(size)),
        "Specialists; features drift": (places[:, 2] < rng.random(size), experts, places[:, 2] + luck),
        "Specialists; balance changes": (is_smaller | (luck < 0.4), experts, rng.random(size) ** (1 + y)),
    }
    for case, (rows, ids, times) in cases.items():
        result = scanned(data.X[rows], y[rows], trusted_rows(data), reporters=ids[rows], times=times[rows])
        alarms = {kind: result.evidence[kind].found for kind in ("reporters", "time", "trusted", "backdoor")}
        yield {
            "Case": case.removesuffix(", again"),
            **alarms,
            "Rows changed": (result.action != "keep").mean(),
        }


def weigh(kind: str, rows: int) -> float:
    """CPU seconds of a scan with one kind of evidence, which finds a planted attack."""
    X, y = make_classification(rows + rows // 4, 20, n_informative=8, random_state=0)
    who, times = np.random.default_rng(0).integers(rows // 100, size=rows), np.arange(rows)
    guilty = (
        who < max(3, rows // 2000) if kind == "reporters" else (times > _ONSET * rows) & (X[:rows, 0] > 0)
    )
    given = {"reporters": who, "time": times, "trusted": (X[rows:], y[rows:])}
    roles, results = {"times" if kind == "time" else kind: given[kind]} if kind in given else {}, []
    seconds = cpu_seconds(lambda: results.append(scanned(X[:rows], y[:rows] * ~guilty, **roles)))
    assert results[0].evidence[kind].found or kind == "backdoor"
    return seconds


def scale(sizes: list[int]) -> Lines:
    for kind in "backdoor", "reporters", "time", "trusted":
        line = {"Evidence": kind} | {f"Seconds at {rows:,}": weigh(kind, rows) for rows in sizes}
        yield line | {"MB at 100,000": round(peak_megabytes(weigh, kind, 100_000))}


def summarise(lines: pd.DataFrame) -> Lines:
    for group, runs in lines.groupby("Sets"):
        cases = dict(list(runs.groupby("Case", sort=False))) | {"All": runs}
        if "Plainer" in runs:
            cases["Smaller class, no Boundary"] = runs[runs["Plainer"]]
        for case, part in cases.items():
            means = part.drop(columns=["Sets", "Case", "Plainer", "won", "damage"], errors="ignore").mean()
            undone = {"Undone": wide.undone(part["won"], part["damage"])} if "won" in part else {}
            yield {"Sets": group, "Case": case, "Runs": len(part), **means, **undone}


def main() -> None:
    by_set = {part.__name__: part for part in (reporters, time, trusted, backdoor, honest)}
    parser = wide.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=[*by_set, "scale"], help="as listed above")
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 100_000], help="sizes for scale")
    options = parser.parse_args()
    for part in options.parts:
        if part in by_set:
            lines = [
                {"Sets": wide.group_of(name), **line}
                for name in options.sets
                for line in by_set[part](
                    wide.split(name, options.data_dir),
                    options.attacks,
                    np.random.default_rng(list(name.encode())),
                )
            ]
            print_table(part, list(summarise(pd.DataFrame(lines))), digits=2)
        else:
            print_table(part, list(scale(options.rows)), digits=2)


if __name__ == "__main__":
    main()
