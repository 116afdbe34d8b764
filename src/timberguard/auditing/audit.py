"""`audit`: the whole audit in one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from timberguard.auditing.audit_report import AuditReport
from timberguard.auditing.request import Request
from timberguard.auditing.run import Audit
from timberguard.auditing.thresholds import FailUnder
from timberguard.data import Dataset
from timberguard.data.guessing import giveaways, with_guessed_roles
from timberguard.errors import InputError
from timberguard.evaluation.attack_list import AttackChoice
from timberguard.evaluation.defense_list import DefenseChoice
from timberguard.evaluation.experiment import TEST_SIZE, Experiment
from timberguard.runner import Progress, Runner
from timberguard.threat import Threat


def audit(
    model: Any,
    X: Any,
    y: Any,
    test: tuple[Any, Any] | None = None,
    *,
    threat: Threat | None = None,
    source: Any = None,
    target: Any = None,
    reachable: Any = None,
    compromised: int | None = None,
    action: str | None = None,
    editable: Sequence[Any] | None = None,
    budgets: Sequence[float] | None = None,
    budget: float | None = None,
    metric: Any = None,
    fail_under: FailUnder = None,
    attacks: AttackChoice = (),
    defenses: DefenseChoice = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    reporters: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    trusted: tuple[Any, Any] | None = None,
    reviewed: Mapping[int, Any] | None = None,
    keep: Sequence[Any] = (),
    test_size: float = TEST_SIZE,
    cv: Any = None,
    time_limit: float = 600,
    random_state: Any = 0,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """Attack a model, scan its labels, compare the defenses and prove a floor.

    Parameters
    ----------
    model, X, y, test, sample_weight, groups, times, reporters, fit_params, test_size, cv
        As in `damage_curve`.
    threat : Threat, optional
        What the attacker may do. Its budget is the one that is judged, unless `budget` is given.
    source, target, reachable, compromised, action, editable
        The parts of a `Threat`, in its place. By default each class is a source in turn, the rare ones first.
    budgets : list of int or float, optional
        The points of the curves. By default 1, 2, 5 and 10% of the training rows, and shares of a rare class.
    budget : int or float, optional
        The budget that the verdict and the gate judge. By default, the largest of `budgets`.
    metric : name or scikit-learn scorer, optional
        What the attacks aim at and the report is about. By default the gate's first metric, or else F1.
    fail_under : str, list or dict, optional
        The gate's thresholds: "f1=0.85" for the worst class, "recall:spam=0.9" for one, or {"f1": 0.85}.
    attacks, defenses : optional
        Further attacks to run; the defenses to compare, in place of those that the plan would choose.
    trusted, reviewed : optional
        As in `scan`. If the labels have changed against the trusted rows, the gate misses.
    keep : list of columns, optional
        Columns that are honest features, although they seem to have a role or to give the label away.
    time_limit : float
        The seconds on one core within which the work is planned.
    runner : Runner, optional
        Where the cells run and are stored. By default, on one core and in memory.
    progress : callable, optional
        Called as `progress(done, total)`.
    """
    keywords = {"source": source, "target": target, "reachable": reachable, "action": action}
    keywords |= {"editable": editable, "compromised": compromised}
    limits = {name: value for name, value in keywords.items() if value is not None}
    if threat is not None:
        _check_agreement(threat, limits, reporters)
        limits = {name: getattr(threat, name) for name in keywords}
        budget = threat.budget if budget is None else budget
        reporters = threat.reporters if reporters is None else reporters
    if limits.get("compromised") is not None:
        limits["reporters"] = reporters
    # An audit tries several budgets, so the request holds them and the threat does not.
    threat = Threat(None if limits.get("compromised") else 0, **limits)

    roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
    data = with_guessed_roles(Dataset.of(X, y, **roles, fit_params=fit_params), keep)
    if leaks := giveaways(data, keep):
        raise InputError(f"The column {leaks[0]!r} gives the label away. Drop it, or pass keep={leaks!r}.")
    experiment = Experiment.of(
        model, data, threat, test, test_size=test_size, cv=cv, random_state=random_state
    )
    request = Request(budgets, budget, metric, fail_under, attacks, defenses, time_limit)
    trusted_rows = None if trusted is None else data.without_role_columns().alike("trusted", trusted)
    planned = Audit(experiment, request, trusted_rows, reviewed)
    has_own_index = not data.index.equals(pd.RangeIndex(len(data)))
    ids = pd.DataFrame({"index": data.index.to_flat_index()}) if has_own_index else None
    with runner or Runner(1) as running:
        planned.check_model(running)
        return planned.run(running, progress, ids)


def _check_agreement(threat: Threat, limits: dict[str, Any], reporters: Any) -> None:
    """Refuse a keyword that says something else than the threat."""
    if not isinstance(threat, Threat):
        raise InputError(f"threat must be a Threat, such as Threat(0.1), not {type(threat).__name__}.")
    if reporters is not None and threat.reporters is not None:
        limits = limits | {"reporters": reporters}
    for name, value in limits.items():
        given, own = (pd.Series(np.array(each, object).ravel()) for each in (value, getattr(threat, name)))
        if not given.equals(own):
            raise InputError(f"{name}= differs from the threat's {name}. Give it once, in the threat.")
