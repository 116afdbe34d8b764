"""The labels as a model gets them: the user's own, or their codes if it cannot take those."""

from typing import Any

from numpy.typing import NDArray
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

from timberguard.models.parts import booster_of, final_step, is_defense, parts, settings

# What these hold sees codes of their making, and its class weights are keyed by those.
_RECODERS = (
    BaggingClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    StackingClassifier,
    VotingClassifier,
)


def needs_codes(model: Any, classes: NDArray[Any]) -> bool:
    """XGBoost takes only 0, 1, 2...; scikit-learn takes text and whole numbers; a defense takes any label."""
    if is_defense(final_step(model)):
        return False
    boosters = {booster_of(part) for part in _seeing_the_labels(model)}
    if "xgboost" in boosters or ("catboost" in boosters and classes.dtype.kind == "b"):
        return True
    if classes.dtype.kind == "f":
        return bool((classes % 1).any())
    return classes.dtype.kind not in "iub" and not all(isinstance(label, str) for label in classes)


def rename_class_weights(model: Any, classes: NDArray[Any], coded: bool) -> None:
    """Keep class weights to the classes that the rows hold, under the names that the model will see."""
    seen_as = dict(zip(classes.tolist(), range(len(classes)) if coded else classes.tolist(), strict=True))
    for part in _seeing_the_labels(model):
        for name, weights in settings(part).items():
            is_by_class = name in ("class_weight", "class_weights") and isinstance(weights, dict)
            if is_by_class and weights.keys() & seen_as.keys() and (coded or weights.keys() - seen_as.keys()):
                part.set_params(**{name: {new: weights.get(label, 1.0) for label, new in seen_as.items()}})


def suit_objectives(model: Any, n_classes: int) -> None:
    """A booster that is set up for several classes must also fit rows that hold only two of them."""
    for _, part in parts(model, lambda part: not is_defense(part)) if n_classes == 2 else ():
        given = settings(part)
        if not str(given.get("objective")).startswith("multi"):
            continue
        if booster_of(part) == "lightgbm":
            part.set_params(num_class=2)
        elif booster_of(part) == "xgboost" and given.get("num_class"):
            # With "multi:softprob", which grows the same trees, it would predict two labels for each row.
            part.set_params(objective="multi:softmax", num_class=2)
        elif booster_of(part) == "xgboost":  # A fit on more classes has overwritten the objective.
            part.set_params(objective="binary:logistic")


def _seeing_the_labels(model: Any) -> list[Any]:
    return [
        part for _, part in parts(model, lambda part: not (isinstance(part, _RECODERS) or is_defense(part)))
    ]
