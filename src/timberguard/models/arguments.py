"""The arguments of a model's `fit`, each under the name that takes it to the part that needs it."""

from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.parts import final_step, is_defense, is_search, is_splitter, parts, settings

_CHANGED_BY_FIT = ("callbacks", "eval_metric")
# These hand on no fit argument unless it is routed.
_ROUTERS = (
    FixedThresholdClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    TunedThresholdClassifierCV,
)


def uses_routing(model: Any, data: Dataset) -> bool:
    """Whether the fit needs metadata routing: the user's parts ask for it, or nothing else works.

    The global switch is not read, so that every process decides alike.
    """
    if is_defense(final_step(model)):
        return False
    if any(map(_has_requests, parts(model)[1:])) or _has_requests(settings(model).get("scoring")):
        return True
    if data.groups is not None and (splitters := _group_splitters(model)):
        search = final_step(model)
        if not (is_search(search) and splitters == [search.cv]):  # A final search gets groups without it.
            return True
    last = innermost_classifier(model)[1]
    within = parts(last)
    wraps_pipelines = "estimators" in settings(last) and any(isinstance(part, Pipeline) for part in within)
    needs_it = wraps_pipelines or any(isinstance(part, _ROUTERS) for part in within)
    has_arguments = data.weights is not None or bool(data.fit_params)
    return bool(settings(model).get("transform_input")) or (needs_it and has_arguments)


def fit_arguments(model: Any, data: Dataset, routes: bool) -> dict[str, Any]:
    """An argument that names no step goes to the final classifier."""
    prefix, last = ("", model) if routes else innermost_classifier(model)
    given = dict(data.fit_params)
    if data.weights is not None:
        parameters = signature(last.fit).parameters.values()
        if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
            raise InputError(f"{type(last).__name__} does not take sample weights.")
        given["sample_weight"] = data.weights
    if is_defense(last):
        roles = {"groups": data.groups, "times": data.times, "reporters": data.reporters}
        given |= {role: values for role, values in roles.items() if values is not None}
    arguments = {}
    for name, value in given.items():
        addressed = name if "__" in name else prefix + name
        arguments[addressed] = deepcopy(value) if name.endswith(_CHANGED_BY_FIT) else value
    if data.groups is not None and not is_defense(last) and _group_splitters(model):
        arguments[("" if routes else _steps_prefix(model)) + "groups"] = _without_gaps(data.groups)
    return arguments


def request_unclaimed(model: Any, names: list[str]) -> None:
    """Unless the user says otherwise, classifiers and scorers get an argument, and transformers do not."""
    for part in parts(model):
        if isinstance(scoring := settings(part).get("scoring"), str) and hasattr(part, "cv"):
            part.set_params(scoring=get_scorer(scoring))
        for consumer in (part, settings(part).get("scoring")):
            requests = get_routing_for_object(consumer)
            if not isinstance(requests, MetadataRequest):
                continue
            for method in ("fit", "score"):
                said = getattr(requests, method).requests
                if unclaimed := [name for name in names if said.get(name, False) is None]:
                    is_wanted = consumer is not part or is_classifier(part)
                    getattr(consumer, f"set_{method}_request")(**dict.fromkeys(unclaimed, is_wanted))


def _has_requests(part: Any) -> bool:
    scoring = settings(part).get("scoring")
    requests = getattr(part, "__dict__", {}).get("_metadata_request")
    if isinstance(requests, MetadataRequest) and any(
        wish is not None for method in (requests.fit, requests.score) for wish in method.requests.values()
    ):
        return True
    return scoring is not None and _has_requests(scoring)


def innermost_classifier(model: Any) -> tuple[str, Any]:
    """The prefix that takes an argument through Pipelines and searches, and the part at which it arrives."""
    prefix, last = _steps_prefix(model), final_step(model)
    if not is_search(last):
        return prefix, last
    further, last = innermost_classifier(last.estimator)
    return prefix + further, last


def _steps_prefix(model: Any) -> str:
    return f"{model.steps[-1][0]}__{_steps_prefix(model.steps[-1][1])}" if isinstance(model, Pipeline) else ""


def _group_splitters(model: Any) -> list[Any]:
    """The splitters that take groups, as any that is not scikit-learn's own may."""
    return [
        part
        for part in filter(is_splitter, parts(model))
        if not type(part).__module__.startswith("sklearn.")
        or get_routing_for_object(part).consumes("split", ["groups"])
    ]


def _without_gaps(groups: np.ndarray) -> np.ndarray:
    """A row without a group is a group of its own."""
    if not pd.isna(groups).any():
        return groups
    codes = pd.factorize(groups)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
