"""`certify` and `radii`: from a fitted model and test rows to what can be proven of them."""

import time
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.data import Dataset
from timberguard.defenses.certificates.conditions import certifiable_part
from timberguard.defenses.certificates.many_trees import ManyTreesProver
from timberguard.defenses.certificates.margins import Floor, Prover
from timberguard.defenses.certificates.one_tree import OneTreeProver
from timberguard.defenses.certificates.votes import VoteProver
from timberguard.defenses.certified_forest import CertifiedForest
from timberguard.defenses.hash_bagging import HashBagging
from timberguard.encoding import LabelCoding
from timberguard.errors import InputError, check_count, unknown
from timberguard.threat import Threat, budget_in_rows

GUARANTEES = {
    "given": "Measured from the training labels as given: the floor holds after any further flips "
    "within the budget.",
    "clean": "Measured from unknown clean labels: if the labels given hold no more flips than the budget, "
    "the model fitted on the clean ones reaches the floor.",
}
_REPORTER_GUARANTEES = {
    "given": "Measured from the training rows as given: the floor holds whatever that many reporters go on "
    "to change, add or withdraw.",
    "clean": "Measured from unknown honest rows: if no more than that many reporters have cheated, "
    "the model fitted on the honest rows reaches the floor.",
}
DEFAULT_BUDGETS = (0, 0.005, 0.01, 0.02, 0.05, 0.1)


def certify(
    fitted_model: Any,
    X: Any,
    y: Any,
    budgets: Iterable[float] | float | Threat | None = None,
    *,
    compromised: Iterable[int] | int | None = None,
    source: Any = None,
    target: Any = None,
    reachable: ArrayLike | None = None,
    labels: str = "given",
    flips_for: str = "accuracy",
    time_limit: float = 10.0,
) -> pd.DataFrame:
    """The least that a model scores on the test rows X, y, whatever the attacker does.

    Parameters
    ----------
    fitted_model : CertifiedForest or HashBagging
        Alone or at the end of a Pipeline. A set-up that voids the proof raises InputError.
    budgets : list of int or float, or a Threat
        Numbers of flips, or shares of the training rows. By default from 0 to 10%.
    compromised : list of int, optional
        In place of budgets: numbers of reporters who may flip, edit, add or withdraw any rows of their
        own. It takes a HashBagging that was fitted with `reporters`.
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
    DataFrame with a row per budget: `budget` (in rows) or `compromised`, the floors `accuracy`,
    `balanced_accuracy` and `recall_<class>`, the best constant answer's `constant_accuracy` and
    `constant_balanced_accuracy`, `exact`, `method`, `labels`, and `flips` (training position to new label;
    None unless exact).
    """
    if isinstance(budgets, Threat):
        if not (source is None and target is None and reachable is None):
            raise InputError("Give source, target and reachable in the Threat, not beside it.")
        threat, budgets = budgets, None
    else:
        threat = Threat(0, source, target, reachable)
        budgets = DEFAULT_BUDGETS if budgets is None and compromised is None else budgets
    options: dict[str, Any] = {"labels": labels, "flips_for": flips_for, "time_limit": time_limit}
    return certify_on(fitted_model, Dataset.of(X, y), threat, budgets, compromised=compromised, **options)


def certify_on(
    fitted_model: Any,
    test: Dataset,
    threat: Threat,
    budgets: Iterable[float] | float | None = None,
    *,
    compromised: Iterable[int] | int | None = None,
    labels: str = "given",
    flips_for: str = "accuracy",
    time_limit: float = 10.0,
) -> pd.DataFrame:
    """`certify`, on rows that are already checked. Without `budgets` or `compromised`, the threat's count."""
    if budgets is not None and compromised is not None:
        raise InputError("Give budgets (of flips) or compromised (reporters), not both.")
    compromised = threat.compromised if compromised is None else compromised
    by_reporter = compromised is not None
    model, X = certifiable_part(fitted_model, test.X, by_reporter=by_reporter)
    if by_reporter and isinstance(model, HashBagging):
        column, most = "compromised", len(model.parts_)
        numbers = _listed(compromised, "number of compromised reporters")
        counts = [check_count(column, each, least=0) for each in numbers]
    else:
        column, most = "budget", len(model.label_codes_)
        numbers = _listed(threat.budget if budgets is None else budgets, column)
        counts = [budget_in_rows(each, most) for each in numbers]
    if not (isinstance(time_limit, Real) and time_limit >= 0):
        raise InputError(f"time_limit must be a number of seconds, 0 or more, not {time_limit!r}.")
    prover = _prover(model, X, threat, labels, by_reporter)
    truth, test_classes = _test_classes(test, model.classes_)
    metrics = _metrics(test_classes, len(model.classes_))
    if flips_for not in metrics:
        raise unknown("column for flips_for", flips_for, metrics)

    # More flips than there are rows add nothing, nor do more reporters than there are members.
    distinct, positions = np.unique([min(count, most) for count in counts], return_inverse=True)
    deadline = time.monotonic() + time_limit
    table = pd.DataFrame({column: counts})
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


def guarantee(proof: pd.DataFrame) -> str:
    """What one of `certify`'s tables promises, in a sentence."""
    return (_REPORTER_GUARANTEES if "compromised" in proof else GUARANTEES)[proof["labels"].iloc[0]]


def radii(
    fitted_model: Any,
    X: Any,
    *,
    by_reporter: bool = False,
    source: Any = None,
    target: Any = None,
    reachable: ArrayLike | None = None,
    labels: str = "given",
) -> pd.DataFrame:
    """Each row's `prediction`, and its `radius`: a number of flips that cannot change it.

    With `by_reporter`, it is a number of compromised reporters.
    A prediction that no allowed flips can change gets the number of training rows.
    """
    model, features = certifiable_part(fitted_model, X, by_reporter=by_reporter)
    radius = _prover(model, features, Threat(0, source, target, reachable), labels, by_reporter).radii
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame({"prediction": model.predict(features), "radius": radius}, index=index)


def _prover(
    model: CertifiedForest | HashBagging, X: Any, threat: Threat, labels: str, by_reporter: bool
) -> Prover:
    if labels not in GUARANTEES:
        raise unknown("labels", labels, GUARANTEES)
    if by_reporter and isinstance(model, HashBagging):
        return _reporter_prover(model, X, threat)
    if threat.adds:
        raise InputError(
            "This certificate covers flipped labels only, and added rows would void it. For a floor that "
            "covers them, fit HashBagging with reporters and give the number of compromised reporters."
        )
    codes, coding = model.label_codes_, LabelCoding(model.classes_)
    source = None if threat.source is None else coding.code_of(threat.source)
    target = None if threat.target is None else coding.code_of(threat.target)
    if labels == "clean":  # The way back to the clean labels undoes the attacker's flips.
        source, target = target, source
    flippable = threat.reach(len(codes)) & (codes != target) & (source is None or codes == source)

    if isinstance(model, HashBagging):
        reached = np.array([flippable[rows].any() for rows in model.parts_])
        votes = model.member_votes(X)
        return VoteProver(votes, model.hash_functions_, reached, len(model.classes_), most=len(codes))
    kind = OneTreeProver if len(model.counts_) == 1 else ManyTreesProver
    return kind(model.counts_, model.leaves_, codes, flippable, target, model.apply(X))


def _reporter_prover(model: HashBagging, X: Any, threat: Threat) -> Prover:
    """Every member is within reach, whatever the threat's limits: even an empty one, under a new id."""
    if threat.reporters is not None:
        fitted = pd.factorize(model.reporters_, use_na_sentinel=False)[0]
        if np.size(threat.reporters) != len(fitted) or (threat.owners(len(fitted))[0] != fitted).any():
            raise InputError("The threat's reporters are not those that HashBagging was fitted with.")
    votes, reached = model.member_votes(X), np.ones(len(model.parts_), dtype=bool)
    return VoteProver(
        votes, model.hash_functions_, reached, len(model.classes_), len(reached), new_class=True
    )


def _listed(given: Any, name: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values:
        raise InputError(f"Give at least one {name}.")
    return values


def _test_classes(test: Dataset, classes: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each test row's class code; and each test class's code and size. An unseen class has code -1."""
    known = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([known.get(label, -1) for label in test.classes.tolist()])
    present = pd.DataFrame({"code": codes, "rows": test.counts}, index=test.classes)[test.counts > 0]
    if (present["code"] < 0).all():
        raise unknown("class", present.index.tolist()[0], map(repr, known))
    return codes[test.codes], present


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
