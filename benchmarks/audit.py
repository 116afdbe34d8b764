"""The default audit of whole files: CPU time in fits of the audited model, the plan's estimate, and memory.

Beside the files, "million" is a made-up table of 1,000,000 rows by 30 with 5% positives, and "sparse" one of
20,000 documents by 50,000 words. Those two are audited with default LightGBM, files with a default forest.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks import common
from timberguard import read_table
from timberguard.data import Dataset
from timberguard.models.fitting import fit_model

SECTIONS = ("worst", "defenses", "certificate", "scan", "flips")
MODELS = {"sklearn-forest": RandomForestClassifier(), "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1)}


def million(folder: Path) -> Path:
    X, y = make_classification(1_000_000, 30, n_informative=12, weights=[0.95], class_sep=1.3, random_state=1)
    pd.DataFrame(X).add_prefix("f").assign(label=y).to_parquet(folder / "million.parquet")
    return folder / "million.parquet"


def documents(folder: Path) -> Path:
    """Sixty words each, of Zipf's frequencies. A tenth of them come from a vocabulary of the class's own."""
    rng, rows, words = np.random.default_rng(0), 20_000, 50_000
    y = (rng.random(rows) < 0.3).astype(int)
    drawn = (rng.zipf(1.15, (rows, 60)) + 997 * y[:, None] * (rng.random((rows, 60)) < 0.1)) % words
    counts = sparse.csr_matrix(
        (np.ones(drawn.size), (np.arange(drawn.size) // 60, drawn.ravel())), (rows, words)
    )
    dump_svmlight_file(TfidfTransformer().fit_transform(counts), y, str(folder / "sparse.svm"))
    return folder / "sparse.svm"


MADE_UP = {"million": million, "sparse": documents}


def run_audit(file: Path, model: str, time_limit: float, out: Path) -> tuple[dict[str, Any], float, float]:
    """The result, the CPU seconds and the peak megabytes of the whole command, on one core."""
    options = [
        "--model",
        model,
        "--jobs",
        "1",
        "--time-limit",
        str(time_limit),
        "--out",
        str(out),
        "--overwrite",
    ]
    command = [sys.executable, "-m", "timberguard", "audit", str(file), *options]
    used = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)[2]
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return json.loads((out / "result.json").read_bytes()), used.ru_utime + used.ru_stime, megabytes


def measure(file: Path, model: str, time_limit: float, out: Path) -> dict[str, Any]:
    result, seconds, megabytes = run_audit(file, model, time_limit, out / file.stem)
    table, plan = read_table(file), result["plan"]
    data = Dataset.of(table.X, table.y)
    one_fit = common.cpu_seconds(lambda: fit_model(MODELS[model], data, seed=0), 2)
    return {
        "Set": file.stem,
        "Rows": len(table),
        "CPU s": seconds,
        "Estimate": plan["estimated_seconds"],
        "Fits": seconds / one_fit,
        "Peak MB": megabytes,
        "Trained on": plan["train_rows"],
        "Budgets": len(plan["budgets"]),
        "Attacks": len(plan["attacks"] + plan["spot_attacks"]),
        "Defenses": len(plan["defenses"]),
        "Every section": all(result[name] for name in SECTIONS) and not result["failures"],
    }


def main() -> None:
    parser = common.parser(__doc__, ["spambase", "adult", *MADE_UP])
    parser.add_argument("--time-limit", type=float, default=1200)
    parser.add_argument("--keep", type=Path, help="keep the reports in this folder")
    options = parser.parse_args()
    if options.data_dir is None and set(options.sets) - set(MADE_UP):
        parser.error("--data-dir is needed")
    with TemporaryDirectory() as scratch:
        out = options.keep or Path(scratch)
        lines = [
            measure(MADE_UP[name](Path(scratch)), "lightgbm", options.time_limit, out)
            if name in MADE_UP
            else measure(options.data_dir / f"{name}.csv", "sklearn-forest", options.time_limit, out)
            for name in options.sets
        ]
    common.print_table("The default audit", lines, digits=0)


if __name__ == "__main__":
    main()
