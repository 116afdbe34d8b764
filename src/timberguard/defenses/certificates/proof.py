"""`certify` and `radii`: from a fitted model and test rows to what can be proven of them."""

import time
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.defenses.certificates.conditions import certifiable_part
from timberguard.defenses.certificates.many_trees import ManyTreesProver
from timberguard.defenses.certificates.one_tree import OneTreeProver
from timberguard.defenses.certificates.race import Floor, Prover
from timberguard.defenses.certificates.votes import VoteProver
from timberguard.defenses.certified_forest import CertifiedForest
from timberguard.defenses.hash_bagging import HashBagging
from timberguard.encoding import LabelCoding
from timberguard.errors import InputError, unknown
from timberguard.threat import Threat, budget_in_rows

GUARANTEES = {
    "given": "Measured from the training labels as given: the floor holds after any further flips "
    "within the budget.",
    "clean": "Measured from unknown clean labels: if the labels given hold no more flips than the budget, "
    "the model fitted on the clean ones reaches the floor.",
}
DEFAULT_BUDGETS = (0, 0.005, 0.01, 0.02, 0.05, 0.1)


def certify(
    fitted_model: Any,
    X: Any,
    y: Any,
    budgets: Iterable[float] | float = DEFAULT_BUDGETS,
    *,
    source: Any = None,
    target: Any = None,
    reachable: ArrayLike | None = None,
    labels: str = "given",
    flips_for: str = "accuracy",
    time_limit: float = 10.0,
) -> pd.DataFrame:
    """The least that a model scores on the test rows X, y, whichever training labels are flipped.

    Parameters
    ----------
    fitted_model : CertifiedForest or HashBagging
        Alone or at the end of a Pipeline. A set-up that voids the proof raises InputError.
    budgets : list of int or float
        Numbers of flips, or shares of the training rows.
    source, target, reachable : optional
        As in `Threat`. Each can only raise the floors.
    labels : "given" or "clean"
        "given": the flips are yet to come. "clean": they may have happened already, and the floor is
        for the model that the unknown clean labels would give.
    flips_for : str
        The column whose floor `flips` reaches.
    time_limit : float
        Seconds for all of HashBagging's integer programs. Less time gives lower floors, never wrong ones.

    Returns
    -------
    DataFrame with a row per budget: `budget` (in rows), the floors `accuracy`, `balanced_accuracy` and
    `recall_<class>`, the best constant answer's `constant_accuracy` and `constant_balanced_accuracy`,
    `exact`, `method`, `labels`, and `flips` (training position to new label; None unless exact).
    """
    model, X = certifiable_part(fitted_model, X)
    counts = _budgets_in_rows(budgets, len(model.label_codes_))
    if not (isinstance(time_limit, Real) and time_limit >= 0):
        raise InputError(f"time_limit must be a number of seconds, 0 or more, not {time_limit!r}.")
    prover = _prover(model, X, Threat(0, source, target, reachable), labels)
    truth, test_classes = _test_classes(y, model.classes_, len(prover.radii))
    metrics = _metrics(test_classes, len(model.classes_))
    if flips_for not in metrics:
        raise unknown("column for flips_for", flips_for, metrics)

    # More flips than there are training rows add nothing.
    distinct, positions = np.unique(
        [min(count, len(model.label_codes_)) for count in counts], return_inverse=True
    )
    deadline = time.monotonic() + time_limit
    table = pd.DataFrame({"budget": counts})
    floors: dict[str, list[Floor]] = {}
    for done, (name, (weights, total)) in enumerate(metrics.items()):
        # Accuracy comes first, and may use half of the time.
        seconds = (deadline - time.monotonic()) / (len(metrics) - done if done else 2)
        floors[name] = prover.floors(truth, weights, distinct.tolist(), seconds)
        table[name] = _never_rising([floor.value for floor in floors[name]])[positions] / total

    reported = [floors[flips_for][position] for position in positions]
    return table.assign(
        constant_accuracy=test_classes["rows"].max() / len(truth),
        constant_balanced_accuracy=1 / len(test_classes),
        exact=[floor.flips is not None for floor in reported],
        method=[floor.method for floor in reported],
        labels=labels,
        flips=[_in_labels(floor.flips, model.classes_) for floor in reported],
    )


def radii(
    fitted_model: Any,
    X: Any,
    *,
    source: Any = None,
    target: Any = None,
    reachable: ArrayLike | None = None,
    labels: str = "given",
) -> pd.DataFrame:
    """Each row's `prediction`, and its `radius`: a number of flips that cannot change it.

    A prediction that no allowed flips can change gets the number of training rows.
    """
    model, features = certifiable_part(fitted_model, X)
    radius = _prover(model, features, Threat(0, source, target, reachable), labels).radii
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame({"prediction": model.predict(features), "radius": radius}, index=index)


def _prover(model: CertifiedForest | HashBagging, X: Any, threat: Threat, labels: str) -> Prover:
    if labels not in GUARANTEES:
        raise unknown("labels", labels, GUARANTEES)
    codes, coding = model.label_codes_, LabelCoding(model.classes_)
    source, target = (
        None if label is None else coding.code_of(label) for label in (threat.source, threat.target)
    )
    if labels == "clean":  # The way back to the clean labels undoes the attacker's flips.
        source, target = target, source
    flippable = threat.reach(len(codes)) & (codes != target) & (source is None or codes == source)

    if isinstance(model, HashBagging):
        reached = np.array([flippable[rows].any() for rows in model.parts_])
        return VoteProver(
            model.member_votes(X), model.hash_functions_, reached, len(model.classes_), len(codes)
        )
    kind = OneTreeProver if len(model.counts_) == 1 else ManyTreesProver
    return kind(model.counts_, model.leaves_, codes, flippable, target, model.apply(X))


def _budgets_in_rows(budgets: Iterable[float] | float, n_rows: int) -> list[int]:
    counts = [
        budget_in_rows(each, n_rows) for each in (budgets if isinstance(budgets, Iterable) else [budgets])
    ]
    if not counts:
        raise InputError("Give at least one budget.")
    return counts


def _test_classes(y: Any, classes: np.ndarray, n_rows: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Each test row's class code; and each test class's code and size. An unseen class has code -1."""
    test = LabelCoding(y)
    if len(test.codes) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(test.codes)} labels.")
    known = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([known.get(label, -1) for label in test.classes.tolist()])
    if (codes < 0).all():
        raise unknown("class", test.classes.tolist()[0], map(repr, known))
    return codes[test.codes], pd.DataFrame(
        {"code": codes, "rows": np.bincount(test.codes)}, index=test.classes
    )


def _metrics(test_classes: pd.DataFrame, n_classes: int) -> dict[str, tuple[np.ndarray, int]]:
    """Per metric: the weight of a correct row of each of the model's classes, and the total weight."""
    is_class = (test_classes["code"].to_numpy()[:, None] == np.arange(n_classes)).astype(float)
    sizes = test_classes["rows"].to_numpy()
    recalls = zip(test_classes.index, is_class, sizes, strict=True)
    return {
        "accuracy": (np.ones(n_classes), sizes.sum()),
        # The largest class's rows weigh 1, which keeps all weights far above a solver's tolerance.
        "balanced_accuracy": (sizes.max() / sizes @ is_class, sizes.max() * len(sizes)),
        **{f"recall_{label}": (weights, size) for label, weights, size in recalls},
    }


def _never_rising(floors: list[float]) -> np.ndarray:
    """A floor for a larger budget holds for the smaller ones too."""
    return np.maximum.accumulate(np.maximum(floors, 0)[::-1])[::-1]


def _in_labels(flips: dict[int, int] | None, classes: np.ndarray) -> dict[int, Any] | None:
    return None if flips is None else dict(zip(flips, classes[list(flips.values())].tolist(), strict=True))
