"""The proven floor beside the best attack found: the truth lies between the two."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from timberguard.attacks.leaf_kernel import LeafKernel
from timberguard.attacks.problem import no_progress
from timberguard.attacks.random import Random
from timberguard.defenses.certificates import certify
from timberguard.encoding import LabelCoding
from timberguard.evaluation.scores import score_predictions
from timberguard.threat import Threat


def floor_and_attack(
    model: Any,
    X: Any,
    y: Any,
    test: tuple[Any, Any],
    budgets: Iterable[float],
    *,
    source: Any = None,
    target: Any = None,
    reachable: ArrayLike | None = None,
    labels: str = "given",
    trusted: tuple[Any, Any] | None = None,
    time_limit: float = 10.0,
    seed: int = 0,
    progress: Callable[[int, int], None] = no_progress,
) -> pd.DataFrame:
    """Fit a certifiable model and return `certify`'s table, with `attack` and `attacked_accuracy` added.

    Where the bound is exact, the attack is its own flips, which are the worst for these test rows.
    Elsewhere it is the stronger of LeafKernel and random flips. Every attacked accuracy is a refit's.
    `trusted` is passed on to `CertifiedForest.fit`.
    """
    fit_options = {} if trusted is None else {"trusted": trusted}

    def attacked_accuracy(poisoned: Any) -> float:
        refitted = clone(model).fit(X, poisoned, **fit_options)
        return score_predictions(test[1], refitted.predict(test[0]))["accuracy"]

    limits: dict[str, Any] = {"source": source, "target": target, "reachable": reachable}
    fitted = clone(model).fit(X, y, **fit_options)
    proof = certify(fitted, *test, budgets, labels=labels, time_limit=time_limit, **limits)
    threat = (
        Threat(0, source, target, reachable) if labels == "given" else Threat(0, target, source, reachable)
    )

    found = []
    for budget, flips in zip(proof["budget"], proof["flips"], strict=True):
        attacks = _attacks(model, X, y, replace(threat, budget=budget), flips, seed)
        found.append(min((attacked_accuracy(poisoned), name) for name, poisoned in attacks))
        progress(len(found), len(proof))
    return proof.join(pd.DataFrame(found, columns=["attacked_accuracy", "attack"]))


def _attacks(
    model: Any, X: Any, y: Any, threat: Threat, exact_flips: Mapping[int, Any] | None, seed: int
) -> Iterator[tuple[str, Any]]:
    if exact_flips is not None and threat.budget:
        yield "exact worst case", _flipped(y, exact_flips)
        return
    yield "none", y
    if threat.budget:
        for attack in (LeafKernel(random_state=seed), Random(random_state=seed)):
            yield attack.name, attack.run(model, X, y, threat).labels


def _flipped(y: Any, flips: Mapping[int, Any]) -> Any:
    coding = LabelCoding(y)
    return coding.like_y(coding.flipped(list(flips), [coding.code_of(label) for label in flips.values()]))
