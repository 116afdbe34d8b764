"""The gate for CI: did any attack take a score below the user's threshold?"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from timberguard.errors import InputError, unknown
from timberguard.evaluation.scores import METRICS
from timberguard.studies.study import records

FailUnder = str | Sequence[str] | Mapping[str, float] | None


class Threshold(NamedTuple):
    metric: str
    least: float
    label: Any = None
    """The class that is judged; None for the worst one."""


def parse_thresholds(fail_under: FailUnder, classes: Sequence[Any], source: Any) -> list[Threshold]:
    """Thresholds from "f1=0.85", "recall:spam=0.9", a list of such texts, or {"f1": 0.85}.

    A `source` names the class for those that name none.
    """
    if isinstance(fail_under, Mapping):
        fail_under = [f"{name}={least}" for name, least in fail_under.items()]
    texts = [fail_under] if isinstance(fail_under, str) else fail_under or []
    return [_parse(text, {str(label): label for label in classes}, source) for text in texts]


def _parse(text: str, classes: Mapping[str, Any], source: Any) -> Threshold:
    match = re.fullmatch(r"\s*(\w+)(?::(.+))?=\s*(\d+\.?\d*|\.\d+)\s*", str(text), re.DOTALL)
    if match is None or float(match[3]) > 1:
        raise InputError(f"A threshold is a score from 0 to 1, as in f1=0.85 or f1:CLASS=0.85, not {text!r}.")
    metric, name, least = match[1].lower(), match[2], float(match[3])
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if metric == "accuracy":
        if name is not None:
            raise InputError("Accuracy is counted over all classes. For one class, use recall:CLASS.")
        return Threshold(metric, least)
    if name is not None and name not in classes:
        raise unknown("class", name, classes)
    return Threshold(metric, least, source if name is None else classes[name])


def judge(thresholds: Sequence[Threshold], scores: pd.DataFrame, *, complete: bool) -> dict[str, Any] | None:
    """The gate's finding, from a line per attack, budget and class, the clean ones included.

    `complete` says whether every planned attack ran and was measured. If not, the gate cannot pass.
    """
    if not thresholds:
        return None
    checks = [_check(threshold, scores) for threshold in thresholds]
    is_missed = any(check["missed"] for check in checks)
    return {"outcome": "missed" if is_missed else "passed" if complete else "unfinished", "checks": checks}


def _check(threshold: Threshold, scores: pd.DataFrame) -> dict[str, Any]:
    metric, least, label = threshold
    lines = scores if label is None else scores[scores["class"] == label]
    check = {"metric": metric, "threshold": least, "named_class": label, "lowest": None, "missed": False}
    if lines.empty:
        return check
    (lowest,) = records(lines.sort_values([metric, "flips"], kind="stable").head(1))
    found = {name: lowest[name] for name in ("source", "attack", "flips")}
    found |= {"class": None if metric == "accuracy" else lowest["class"], "score": lowest[metric]}
    return check | {"lowest": found, "missed": lowest[metric] < least}
