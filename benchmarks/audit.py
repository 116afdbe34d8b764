"""The default audit of whole files: CPU time in fits of a default forest, the plan's estimate, and memory."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.ensemble import RandomForestClassifier

from benchmarks import common
from timberguard import read_table
from timberguard.encoding import FeatureEncoder

SECTIONS = ("worst", "defenses", "certificate", "scan", "flips")


def run_audit(file: Path, time_limit: float, out: Path) -> tuple[dict[str, Any], float, float]:
    """The result, the CPU seconds and the peak megabytes of the whole command, on one core."""
    options = ["--jobs", "1", "--time-limit", str(time_limit), "--out", str(out)]
    command = [sys.executable, "-m", "timberguard", "audit", str(file), *options]
    used = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)[2]
    result = json.loads((out / "result.json").read_bytes())
    return (
        result,
        used.ru_utime + used.ru_stime,
        used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )


def measure(file: Path, time_limit: float, out: Path) -> dict[str, Any]:
    result, seconds, megabytes = run_audit(file, time_limit, out / file.stem)
    table, plan = read_table(file), result["plan"]
    features = FeatureEncoder().fit_transform(table.X)
    one_fit = common.cpu_seconds(lambda: RandomForestClassifier(random_state=0).fit(features, table.y), 2)
    return {
        "Set": file.stem,
        "Rows": len(table),
        "CPU s": seconds,
        "Estimate": plan["estimated_seconds"],
        "Forest fits": seconds / one_fit,
        "Peak MB": megabytes,
        "Trained on": plan["train_rows"],
        "Budgets": len(plan["budgets"]),
        "Attacks": len(plan["attacks"] + plan["spot_attacks"]),
        "Defenses": len(plan["defenses"]),
        "Every section": all(result[name] for name in SECTIONS) and not result["failures"],
    }


def main() -> None:
    parser = common.parser(__doc__, ["spambase", "adult", "fars"])
    parser.add_argument("--time-limit", type=float, default=600)
    parser.add_argument("--keep", type=Path, help="keep the reports in this new folder")
    options = parser.parse_args()
    if options.data_dir is None:
        parser.error("--data-dir is needed")
    if options.keep is not None and options.keep.exists():
        parser.error("--keep needs a new folder: stored cells would not be computed again")
    with TemporaryDirectory() as scratch:
        out = options.keep or Path(scratch)
        lines = [measure(options.data_dir / f"{name}.csv", options.time_limit, out) for name in options.sets]
    common.print_table("The default audit", lines, digits=0)


if __name__ == "__main__":
    main()
