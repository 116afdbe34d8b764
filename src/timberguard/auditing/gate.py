"""The gate for CI: are the labels poisoned already, or did an attack take a score past a threshold?"""

import math

from timberguard.auditing.harm import Harm
from timberguard.auditing.request import classes_judged
from timberguard.auditing.thresholds import Threshold
from timberguard.results.parts import GateCheck, GateResult, LowestScore, ScanFindings, SliceHarm
from timberguard.storage import plain


def judge_gate(
    thresholds: list[Threshold],
    harm: Harm,
    slices: list[SliceHarm],
    scan: ScanFindings | None,
    unmeasured: list[str],
) -> GateResult:
    """Set each threshold against the worst score found. `unmeasured` names the steps that left a gap."""
    experiment = harm.trials.experiment
    sizes = experiment.class_sizes
    checks, untried = [], list(unmeasured)
    trusted = scan.evidence.get("trusted") if scan else None
    if trusted and not trusted["details"]["conclusive"]:
        untried.insert(0, trusted["summary"])

    for threshold in thresholds:
        untested = filter(threshold.depends_on, sizes.index[sizes["test_rows"] == 0])
        untried += [f"Class {label}: it has no test row" for label in untested]
        if threshold.of_slices:
            labels = plain(classes_judged(threshold.measure, experiment))
            scores = [_recall_of(line) for line in slices if line.source in labels]
        else:
            scores = harm.lowest_scores(threshold)
            untried += harm.undefined(threshold)
        check, doubts = threshold.check(scores)
        checks.append(check)
        untried += doubts

    poisoned = []
    reporters = scan.evidence.get("reporters") if scan else None
    # Reporters whose column was only guessed get no label changed, but they are no reason to pass.
    if scan and (scan.outcome == "poisoned" or (reporters and reporters["details"]["accused"])):
        poisoned = [scan.summary]
    elif trusted and trusted["outcome"] != "no evidence":
        poisoned = [trusted["summary"]]  # Honest drift looks the same, but needs a person's eye.
    return gate_result(checks, poisoned, list(dict.fromkeys(untried)))


def gate_result(checks: list[GateCheck], poisoned: list[str], untried: list[str]) -> GateResult:
    """A gate passes only on what it measured."""
    is_missed = bool(poisoned) or any(check.missed for check in checks)
    is_complete = not untried and all(check.lowest for check in checks)
    return GateResult(
        outcome="missed" if is_missed else "passed" if is_complete else "unfinished",
        checks=checks,
        poisoned=poisoned,
        untried=untried,
    )


def _recall_of(line: SliceHarm) -> LowestScore:
    """With the binomial standard error, sqrt(p (1 - p) / n)."""
    return LowestScore(
        source=line.source,
        attack="Slice",
        flips=line.flips,
        label=line.source,
        score=line.recall_after,
        clean=line.recall_before,
        se=math.sqrt(line.recall_after * (1 - line.recall_after) / line.test_rows),
        test_rows=line.test_rows,
        rule=line.rule,
    )
