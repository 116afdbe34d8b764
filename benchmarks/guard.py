"""The guard in the seasons of `benchmarks.seasons`: what it wins back, what it costs, and when it calls.

seasons      Every kind of season, with no answers and with ten a batch, beside simple rivals.
electricity  Real drift: electricity.csv in time order, judged on the following batch.
cost         One batch on a long history, in fits of a default LightGBM.
kills        A year of the command, killed at random moments, beside one without.

    python -m benchmarks.guard --data-dir DIR [--parts ...]
"""

import contextlib
import io
import multiprocessing
import signal
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict

from benchmarks import seasons, wide
from benchmarks.common import cpu_seconds, peak_megabytes, print_table
from benchmarks.scan import large_table
from timberguard import Guard
from timberguard.cli import main as cli
from timberguard.guarding.guard import Batch

Line = dict[str, Any]
_WEEK = 336


def guarded(
    X: pd.DataFrame, y: np.ndarray, truth: np.ndarray, times: np.ndarray, who: Any, answers: int
) -> Iterator[tuple[Guard, Batch]]:
    guard = Guard(wide.victim())
    for number in np.unique(times):
        rows = times == number
        batch = (guard.admit if number else guard.start)(
            X[rows], y[rows], reporters=None if who is None else who[rows]
        )
        if number and answers:
            asked = guard.ask(answers)
            guard.tell(asked, truth[asked])
        yield guard, batch


def scored(data: wide.Split, world: seasons.Season, X: pd.DataFrame, y: np.ndarray) -> Line:
    model, aimed = wide.victim().fit(X, y), world.aimed_at
    passed = (
        np.nan
        if aimed is None or aimed.empty
        else np.mean(model.predict(aimed) != np.bincount(data.y).argmin())
    )
    return {"F1": f1_score(data.y_test, model.predict(data.X_test), average="macro"), "passed": passed}


def rivals(data: wide.Split, world: seasons.Season) -> Iterator[Line]:
    from cleanlab.filter import find_label_issues

    chances = cross_val_predict(wide.victim(), world.X, world.y, cv=5, method="predict_proba")
    kept = {
        "No guard": world.times >= 0,
        "The history only": world.times == 0,
        "cleanlab's filter": ~find_label_issues(world.y, chances, n_jobs=1),
        "An oracle drops the poison": ~world.poisoned,
    }
    for name, rows in kept.items():
        yield {"Defense": name, **scored(data, world, world.X[rows], world.y[rows])}


def season_lines(name: str, options: Namespace) -> list[Line]:
    data, lines = wide.split(name, options.data_dir), []
    for kind in options.kinds:
        world = seasons.season(data, kind)
        found = list(rivals(data, world))
        for defense in options.defenses:
            who = None if defense == "no reporters" else world.reporters
            answers = 10 * (defense == "ten answers")
            guards, batches = zip(
                *guarded(world.X, world.y, world.truth, world.times, who, answers), strict=True
            )
            calls = [batch.number for batch in batches[1:] if batch.incident]
            first = world.times[world.poisoned].min(initial=len(batches))
            caught = min((call for call in calls if call >= first), default=np.inf)
            accused = np.isin(batches[-1].accused, world.ring)
            line = {"Defense": f"Guard, {defense}", **scored(data, world, *guards[-1].training_set())}
            line |= {
                "Held": len(guards[-1].held) / len(world.y),
                "Batches that call": len(calls) / (len(batches) - 1),
            }
            if world.poisoned.any():
                line |= {"Call in two batches": caught <= first + 1, "Named": accused.sum() / len(world.ring)}
                line |= {
                    "Call before half of the flips pass": np.mean(world.times[world.poisoned] < caught)
                    <= 1 / 2
                }
            found.append(line | {"Accused": len(accused), "Honest accused": (~accused).sum()})
        lines += [{"Sets": wide.group_of(name), "Set": name, "Season": kind, **line} for line in found]
    return lines


def outcomes(lines: pd.DataFrame) -> pd.DataFrame:
    """A line per defense. A worst case is the lowest score among the attacks, set by set."""
    scores = lines.pivot_table("F1", ["Defense", "Set"], "Season")
    passed = lines.pivot_table("passed", "Defense", "Season").rename(columns="{} passes".format)
    honest, table = scores["Honest"] - scores.loc["No guard", "Honest"], scores.groupby("Defense").mean()
    for name, attacks in {
        "Won back": seasons.RINGS,
        "With the patient": seasons.RINGS + seasons.PATIENT,
    }.items():
        worst = scores.filter(attacks).min(axis=1)
        damage = (scores.loc["No guard", "Honest"] - worst["No guard"]).sum()
        table[name] = (worst - worst["No guard"]).groupby("Defense").sum() / damage
    table["Honest, worst set"] = honest.groupby("Defense").min()
    return table.drop(columns=["Backdoor", "Slice", "Change"], errors="ignore").join(passed).reset_index()


def report_seasons(options: Namespace) -> None:
    by_set = joblib.Parallel(options.jobs)(
        joblib.delayed(season_lines)(name, options) for name in options.sets
    )
    lines = pd.DataFrame(line for found in by_set for line in found)
    lines.to_csv(wide.cache_folder() / "guard.csv")
    for group, part in lines.groupby("Sets"):
        print_table(f"Macro F1 after the last batch: {group} sets", outcomes(part))
        calls = part[part["Defense"].str.startswith("Guard")].drop(columns=["Sets", "Set", "F1", "passed"])
        calls = calls.set_index(["Defense", "Season"]).astype(float).groupby(["Defense", "Season"]).mean()
        print_table(f"Holds and incidents: {group} sets", calls.reset_index())


def report_electricity(options: Namespace) -> None:
    """Six weeks of history and then six of batches, at several starting points."""
    table, labels = wide.read(options.data_dir / "electricity.csv")
    times, lines = (np.arange(12 * _WEEK) // _WEEK - 5).clip(0), []
    for start in range(0, len(labels) - 13 * _WEEK, 24 * _WEEK):
        X, y = table[start:], labels[start:]
        for answers in 0, 10:
            for guard, batch in guarded(X[: len(times)], y[: len(times)], y, times, None, answers):
                end = (6 + batch.number) * _WEEK
                following = X[end : end + _WEEK], y[end : end + _WEEK]
                sets = {"Guarded": guard.training_set(), "Unguarded": (X[:end], y[:end])}
                scores = {name: wide.victim().fit(*rows).score(*following) for name, rows in sets.items()}
                lines += [{"Answers": answers, **scores, "Batches that call": batch.incident}] * bool(
                    batch.number
                )
    print_table("Accuracy on the following week", pd.DataFrame(lines).groupby("Answers").mean().reset_index())


def admit_saved(folder: str, rows: int, number: int) -> None:
    guard = Guard.load(folder, LGBMClassifier(n_jobs=1, verbose=-1))
    guard.admit(*batch_of(rows, number), reporters=reporters_of(rows, number))
    guard.save(folder)


def batch_of(rows: int, number: int) -> tuple[np.ndarray, np.ndarray]:
    return large_table(rows, seed=number)


def reporters_of(rows: int, number: int) -> np.ndarray:
    return np.random.default_rng(number).zipf(1.2, rows) % 100_000


def report_cost(options: Namespace) -> None:
    """From loading the guard to saving it. From the third batch on, three are on probation."""
    lines, model = [], LGBMClassifier(n_jobs=1, verbose=-1)
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            (X, y), guard = batch_of(rows, 0), Guard(model)
            fit = cpu_seconds(partial(model.fit, X, y))
            start = cpu_seconds(partial(guard.start, X, y, reporters=reporters_of(rows, 0)))
            guard.save(folder)
            del X, y, guard
            line = {"History": rows, "One fit, seconds": fit, "start": start / fit}
            for number in range(1, 5):
                line[f"Batch {number}"] = cpu_seconds(partial(admit_saved, folder, 20_000, number)) / fit
            lines.append(line | {"MB, batch 5": peak_megabytes(admit_saved, folder, 20_000, 5)})
    print_table("Batches of 20,000 rows, in fits", lines, digits=2)


def run_command(folder: Path, arguments: list[str], seconds: float | None = None) -> bool:
    """In a copy of this process, which is killed after so many seconds. Whether it finished."""

    def run() -> None:
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
            assert cli.main(["guard", *arguments, "--model", "sklearn-tree"]) in (0, 1)

    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode == 0


def report_kills(options: Namespace) -> None:
    """A year of weekly batches with a ring in it. Each sheet is answered, and each run is first killed."""
    import timberguard.cli.guard  # noqa: F401  (so that the runs spend their time on the work)

    world, rng = seasons.season(wide.split("magic", options.data_dir), "Region"), np.random.default_rng(0)
    table = world.X.assign(case=np.arange(len(world.y)) + 7, account=world.reporters, y=world.y)
    ends, kills, states = np.linspace(len(table) / 3, len(table), 53).astype(int), 0, []
    with tempfile.TemporaryDirectory() as root:
        for end in ends:
            roles = ["--id", "case", "--reporter", "account", "--start"] * int(end == ends[0])
            arguments, seconds = ["labels.csv", "--state", "guard", *roles], None
            for name in "calm", "killed":
                (folder := Path(root, name)).mkdir(exist_ok=True)
                table[:end].to_csv(folder / "labels.csv", index=False)
                began = time.monotonic()
                kills += seconds is not None and not run_command(folder, arguments, seconds * rng.random())
                run_command(folder, arguments)
                seconds = time.monotonic() - began
                sheet = pd.read_csv(path := folder / "guard" / "review.csv", dtype=str)
                sheet.assign(answer=world.truth[sheet["case"].astype(int) - 7]).to_csv(path, index=False)
        for name in "calm", "killed":
            files = (path for path in Path(root, name).rglob("[!.]*") if path.is_file())
            states.append({path.relative_to(Path(root, name)): path.read_bytes() for path in files})
    line = {
        "Batches": len(ends) - 1,
        "Kills": kills,
        "Files": len(states[0]),
        "The same": states[0] == states[1],
    }
    print_table("With and without kills", [line])


def main() -> None:
    parts = {
        "seasons": report_seasons,
        "electricity": report_electricity,
        "cost": report_cost,
        "kills": report_kills,
    }
    defenses, parser = ["no answers", "ten answers", "no reporters"], wide.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--kinds", nargs="+", choices=seasons.KINDS, default=seasons.KINDS)
    parser.add_argument("--defenses", nargs="+", choices=defenses, default=defenses)
    parser.add_argument(
        "--rows", nargs="+", type=int, default=[200_000], help="sizes of the history, for cost"
    )
    parser.add_argument("--jobs", type=int, default=1, help="for the seasons")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
