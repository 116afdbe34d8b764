"""CPU time and peak memory of every public feature, on a small and a ten times larger input.

The data is synthetic, and nothing was tuned on it. Each figure comes from a process of its own, on one
thread. A library call is timed after a warm-up; a command is timed whole, with its start-up.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import cpu_seconds, print_table
from benchmarks.feature_list import BASELINES, COMMANDS, LIBRARY, Data, Feature

WARM_UP_ROWS = 200
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@cache
def measure(name: str, rows: int) -> Cost:
    # A fork server is small, so its children do not inherit this process's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure_here, name, rows).result()


def _measure_here(name: str, rows: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        data = Data(rows, Path(folder))
        if name in COMMANDS:
            return _run_command(COMMANDS[name].prepare(data), data.folder)
        prepare = (LIBRARY | BASELINES)[name].prepare
        if (LIBRARY | BASELINES)[name].warm_up:
            prepare(Data(WARM_UP_ROWS, data.folder))()
        call = prepare(data)
        seconds = cpu_seconds(call)
        if seconds < 0.5:  # short calls are noisy
            seconds = min(seconds, cpu_seconds(call, repeats=2))
    return Cost(seconds, _megabytes(resource.getrusage(resource.RUSAGE_SELF)))


def _run_command(arguments: list[str], folder: Path) -> Cost:
    command = [sys.executable, "-m", "timberguard", *arguments]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {run.stderr}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(usage.ru_utime + usage.ru_stime, _megabytes(usage))


def _megabytes(usage: Any) -> float:
    return usage.ru_maxrss * BYTES_PER_RSS_UNIT / 2**20


def result_row(name: str, feature: Feature, scale: float) -> dict[str, Any]:
    print(f"Measuring {name}", file=sys.stderr, flush=True)
    rows = round(feature.rows * scale)
    small, large = measure(name, rows), measure(name, 10 * rows)
    ratios = [
        feature.repeats(size) * measure(feature.baseline, size).seconds / cost.seconds
        for size, cost in [(rows, small), (10 * rows, large)]
    ]
    ratio, small_ratio = (
        f"{each:,.0f}" if each > 99 else f"{each:.2g}" if each < 1 else f"{each:.1f}" for each in ratios[::-1]
    )
    return {
        "Feature": name,
        "Rows": f"{10 * rows:,}",
        "CPU s": f"{large.seconds:.2g}" if large.seconds < 10 else f"{large.seconds:.0f}",
        "Growth": f"{large.seconds / small.seconds:.1f}",
        "Peak MB": f"{large.megabytes:,.0f}",
        "Baseline": feature.baseline + feature.repeated_for,
        "Times as fast": ratio,
        "On a tenth of the rows": small_ratio,
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("only", nargs="*", help="measure only the features whose name holds one of these")
    options.add_argument("--scale", type=float, default=1, help="multiply every input's rows by this")
    arguments = options.parse_args()
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))
    multiprocessing.set_forkserver_preload(["benchmarks.common", "benchmarks.feature_list"])
    words = [word.lower() for word in arguments.only] or [""]
    for title, features in {"Library": LIBRARY, "Command line": COMMANDS}.items():
        chosen = [name for name in features if any(word in name.lower() for word in words)]
        if chosen:
            print_table(title, [result_row(name, features[name], arguments.scale) for name in chosen])


if __name__ == "__main__":
    main()
