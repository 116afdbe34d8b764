"""The engine against refitting scikit-learn: speed, threads, memory, and the accuracy of its forest."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import cpu_seconds, parser, peak_megabytes, print_table, split
from timberguard import ForestClassifier, Poisoning, Threat
from timberguard.attacks import Timber
from timberguard.studies.datasets import PAPER_SETS, forest_parameters
from timberguard.studies.timber_paper.cells import GESByEngine, refits_needed

LARGE_PAPER_SETS = ("spambase", "musk2", "wine")
WIDE_ROUNDS = 50


class Job(NamedTuple):
    """An attack with the loss on the training rows."""

    name: str
    forest: dict[str, Any]
    threat: Threat
    data_dir: Path | None

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        if self.name == "random labels":
            random = np.random.default_rng(0)
            return random.normal(size=(4000, 20)), random.integers(2, size=4000)
        rows = split(self.name, self.data_dir, seed=0)
        return rows.X_train, rows.y_train


class Timed(NamedTuple):
    poisoning: Poisoning
    cpu: float
    wall: float


def run(job: Job, attack: Any) -> Timed:
    X, y = job.data()
    cpu, wall = time.process_time(), time.perf_counter()
    poisoning = attack.run(ForestClassifier(**job.forest, random_state=0), X, y, job.threat, (X, y))
    return Timed(poisoning, time.process_time() - cpu, time.perf_counter() - wall)


def refit_seconds(job: Job, poisoning: Poisoning, forest: type = RandomForestClassifier) -> float:
    """One fit and prediction, averaged over the labels at three points of the attack."""
    X, _ = job.data()
    model = forest(**job.forest, random_state=0)
    stages = [poisoning.labels_at(len(poisoning.rows) * sixths // 6) for sixths in (1, 3, 5)]
    return float(np.mean([cpu_seconds(lambda y=y: model.fit(X, y).predict(X), 2) for y in stages]))


def against_refitting(job: Job) -> tuple[Timed, dict[str, Any]]:
    timber, (_, y) = run(job, Timber(n_jobs=1)), job.data()
    n_sources, n_rounds = (y == job.threat.source).sum(), len(timber.poisoning.rows)
    n_candidates = int((n_sources - np.arange(n_rounds)).sum() * y.max())
    refitting = n_candidates * refit_seconds(job, timber.poisoning)
    return timber, {
        "Data": job.name,
        "Trees": job.forest["n_estimators"],
        "Candidates": f"{n_candidates:,}",
        "Refitting, CPU s": f"{refitting:,.0f}",
        "Timber, CPU s": f"{timber.cpu:.1f}",
        "Ratio": f"{refitting / timber.cpu:,.0f}",
        "Peak MB": f"{peak_megabytes(run, job, Timber(n_jobs=2)):,.0f}",
    }


def paper_job(name: str, data_dir: Path | None) -> Job:
    return Job(name, forest_parameters(name), Threat(0.1, source=1), data_dir)


def paper(data_dir: Path | None) -> None:
    lines = []
    for name in LARGE_PAPER_SETS:
        job = paper_job(name, data_dir)
        (one, line), two = against_refitting(job), run(job, Timber(n_jobs=2))
        assert one.poisoning.rows.tolist() == two.poisoning.rows.tolist()
        lines.append(line | {"Two threads": f"{one.wall / two.wall:.2f}x"})
    print_table("The paper's setting: the whole 10% attack", lines)


def early_stopping(data_dir: Path | None) -> None:
    """GES's time is that of its refits: the engine finds how many it makes, and some are timed."""
    lines = []
    for name in LARGE_PAPER_SETS:
        job = paper_job(name, data_dir)
        timber, tes, ges = (
            run(job, attack)
            for attack in (Timber(n_jobs=1), Timber(True, n_jobs=1), GESByEngine(True, n_jobs=1))
        )
        line = {"Data": name, "TES, CPU s": f"{tes.cpu:.1f}", "Timber / TES": f"{timber.cpu / tes.cpu:.1f}"}
        n_refits = refits_needed(ges.poisoning, job.data()[1], early_stopping=True)
        for kind, forest in ("scikit-learn's", RandomForestClassifier), ("ours", ForestClassifier):
            seconds = n_refits * refit_seconds(job, ges.poisoning, forest)
            line[f"GES on {kind} / TES"] = f"{seconds / tes.cpu:,.0f}"
        lines.append(line)
    print_table("Early stopping", lines)


def wide(data_dir: Path | None) -> None:
    """Unpruned trees with bootstrap and Gini; for the hard cases also without, and with entropy."""
    cases = [("spambase", 100, 1), ("electricity", 15, 1), ("letter", 15, 1)]
    hard = [("mammography", 15, 0), ("random labels", 15, 1)]
    plain = {"bootstrap": False, "criterion": "entropy"}
    lines = []
    for options, chosen in ({}, cases + hard), (plain, [cases[1], *hard]):
        for name, n_trees, source in chosen:
            job = Job(
                name, {"n_estimators": n_trees, **options}, Threat(WIDE_ROUNDS, source=source), data_dir
            )
            lines.append(
                against_refitting(job)[1] | {"Kind": "entropy, no bootstrap" if options else "defaults"}
            )
    print_table(f"Unpruned trees: the first {WIDE_ROUNDS} rounds", lines)


def stand_in(data_dir: Path | None) -> None:
    lines = []
    for name in PAPER_SETS:
        for kind, options in ("the paper's", forest_parameters(name)), ("defaults", {}):
            accuracy, seconds = np.zeros((2, 20)), np.zeros(2)
            for seed in range(20):
                rows = split(name, data_dir, seed)
                for which, forest in enumerate((ForestClassifier, RandomForestClassifier)):
                    model, start = forest(**options, random_state=seed), time.process_time()
                    model.fit(rows.X_train, rows.y_train)
                    seconds[which] += time.process_time() - start
                    accuracy[which, seed] = model.score(rows.X_test, rows.y_test)
            ours, theirs = 100 * accuracy.mean(axis=1)
            speed = {"Fit, times as fast": seconds[1] / seconds[0]}
            lines.append({"Data": name, "Forest": kind, "Ours, %": ours, "scikit-learn, %": theirs} | speed)
    print_table("Test accuracy over 20 seeds", lines, digits=2)


PARTS = {"paper": paper, "early-stopping": early_stopping, "wide": wide, "stand-in": stand_in}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    run(Job("breast", {"n_estimators": 2}, Threat(1), None), Timber())  # loads the compiled code
    for part in arguments.parts:
        PARTS[part](arguments.data_dir)
