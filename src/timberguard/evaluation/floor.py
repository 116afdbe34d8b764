"""The proven floor beside the best attack found: the truth lies between the two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from timberguard.attacks import LeafKernel, Random
from timberguard.attacks.problem import Progress, no_progress
from timberguard.data import Dataset
from timberguard.defenses.certificates import certify_on
from timberguard.evaluation.aimed import certified_flips
from timberguard.evaluation.defense_list import wraps_a_model
from timberguard.evaluation.experiment import Experiment
from timberguard.scoring.metrics import Predictions, accuracy
from timberguard.scoring.refit import refit
from timberguard.threat import NO_FLIPS, Flips, Threat


def floor_and_attack(
    experiment: Experiment,
    certifiable: Any,
    budgets: Sequence[int],
    *,
    labels: str = "given",
    trusted: tuple[Any, Any] | None = None,
    time_limit: float = 10.0,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Fit a certifiable model and return `certify`'s table, with `attack` and `attacked_accuracy` added.

    `budgets` count flips or, if the threat names them, compromised reporters. Where the bound is exact, the
    attack is its own flips. Elsewhere it is the stronger of LeafKernel and random flips.
    """
    threat, test = experiment.threat, experiment.test
    by_reporter = threat.compromised is not None
    own = {} if trusted is None else {"trusted": trusted}
    # A proof counts rows, so it takes no weights. The fit arguments are those of the user's model.
    train = experiment.train
    passed_on = train.fit_params if wraps_a_model(certifiable) else {}
    reporters = train.reporters if by_reporter else None
    train = replace(train, weights=None, reporters=reporters, fit_params={**passed_on, **own})

    def predictions_after(flips: Flips) -> Predictions:
        return refit(certifiable, flips.applied_to(train), test, seed=None)

    clean, counted = predictions_after(NO_FLIPS), "compromised" if by_reporter else "budget"
    counts: dict[str, Any] = {"compromised" if by_reporter else "budgets": list(budgets)}
    proof = certify_on(clean.model, test, threat, labels=labels, time_limit=time_limit, **counts)
    if labels == "clean":
        threat = replace(threat, source=threat.target, target=threat.source)
    found, unharmed = [], (accuracy(clean), "none")
    for count, exact in zip(proof[counted].tolist(), proof["flips"], strict=True):
        attacks = _attacks(certifiable, train, replace(threat, **{counted: count}), exact, experiment.seed)
        results = [(accuracy(predictions_after(flips)), name) for name, flips in attacks] if count else []
        found.append(min(results) if exact and results else min([*results, unharmed]))
        progress(len(found), len(proof))
    if not by_reporter:
        proof.insert(1, "share", proof["budget"] / len(train))
    return proof.join(pd.DataFrame(found, columns=["attacked_accuracy", "attack"]))


def _attacks(
    model: Any, train: Dataset, threat: Threat, exact: dict[int, Any] | None, seed: int
) -> Iterator[tuple[str, Flips]]:
    if exact is not None:
        yield "exact worst case", certified_flips(exact, train)
        return
    threat = replace(threat, budget=min(threat.budget_on(train), len(threat.eligible(train))))
    plain = replace(train, fit_params={})
    for attack in (LeafKernel(random_state=seed, refits=0), Random(random_state=seed)):
        yield attack.name, attack.run_on(model, plain, threat)
