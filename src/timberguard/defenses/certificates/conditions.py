"""The set-ups in which a proof holds. Anything not known to be safe is refused, with the reason."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import decomposition, impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer, text
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from timberguard.defenses.certified_forest import CertifiedForest
from timberguard.defenses.hash_bagging import HashBagging
from timberguard.encoding import FeatureEncoder
from timberguard.errors import InputError
from timberguard.geometry.blocks import hashes_of
from timberguard.models.fitted import FittedModel
from timberguard.models.seeds import unseeded_step

# Exact types: a subclass is free to read the labels.
_LABEL_FREE_STEPS = {
    FeatureEncoder,
    DictVectorizer,
    VarianceThreshold,
    decomposition.PCA,
    decomposition.TruncatedSVD,
    impute.KNNImputer,
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.FunctionTransformer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PolynomialFeatures,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    text.CountVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
}
# These learn nothing from the rows, so no reporter's rows reach another member through them.
_ROW_BY_ROW_STEPS = {
    preprocessing.Binarizer,
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    text.HashingVectorizer,
}
_REPAIRS_FIRST = "it repairs labels before the rows are partitioned, so one flip can change many others"
_REASONS = {
    "RiskEnsemble": "it routes rows by a risk that depends on the labels, so one flip reaches every member",
    "LabelRepair": _REPAIRS_FIRST,
    "KNNSanitizer": _REPAIRS_FIRST,
}
_TUNED = "its settings were tuned on the suspect labels, so one flip can change them. Fix them in advance"


def certifiable_part(model: Any, X: Any, *, by_reporter: bool) -> tuple[CertifiedForest | HashBagging, Any]:
    """The model at the end of any shared steps, and X as it sees it. Refuses what voids the proof."""
    if isinstance(model, FittedModel):
        if by_reporter and model.encoder is not None:
            _check_shared_step(model.encoder, by_reporter)
        return certifiable_part(model.estimator, model.prepare(X), by_reporter=by_reporter)
    if type(model) is Pipeline:
        _check_fitted(model)
        *shared, last = (step for _, step in model.steps)
        for step in shared:
            _check_shared_step(step, by_reporter)
        return certifiable_part(last, _through(model[:-1], X) if shared else X, by_reporter=by_reporter)
    reason = _why_not(model)
    if reason is None and by_reporter and getattr(model, "reporters_", None) is None:
        reason = "a floor by reporter needs a HashBagging that was fitted with reporters"
    if reason:
        raise InputError(f"Cannot certify {type(model).__name__}: {reason}.")
    return model, X


def _through(shared: Pipeline, X: Any) -> Any:
    """X after the shared steps. A user's own function has no seed to look at, so it is tried twice."""
    rows = shared.transform(X)
    has_function = any(type(step) is preprocessing.FunctionTransformer for step in _simple_steps(shared))
    if has_function and not np.array_equal(hashes_of(rows), hashes_of(shared.transform(X))):
        raise InputError(
            "Cannot certify this Pipeline: its shared steps are not repeatable, since they gave the same "
            "rows two results. Seed the function in its FunctionTransformer."
        )
    return rows


def _why_not(model: Any) -> str | None:
    if hasattr(model, "best_params_") or hasattr(model, "tuned_"):
        return _TUNED
    if type(model) not in (CertifiedForest, HashBagging):
        return _REASONS.get(type(model).__name__, "only CertifiedForest and HashBagging have a proof")
    _check_fitted(model)
    if model.sample_weight_ is not None and (model.sample_weight_ != 1).any():
        return "it was fitted with sample weights, which are not known to ignore the labels"
    if not isinstance(model.random_state, Integral):
        return "its fit is not repeatable without a seed. Set random_state to a number"
    return _why_not_members(model) if isinstance(model, HashBagging) else None


def _why_not_members(model: HashBagging) -> str | None:
    if any(isinstance(part, FrozenEstimator) for part in model.get_params().values()):
        return "its members share a frozen estimator, which may have seen the suspect labels"
    if model.data_arguments_:
        return f"its members share the fit argument {model.data_arguments_[0]}, which may hold suspect labels"
    if not model.repeatable_:
        return "a member's fit is not repeatable: the same rows and seed gave another model"
    return None


def _check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(f"Cannot certify {type(model).__name__}: it is not fitted yet.") from error


def _check_shared_step(step: Any, by_reporter: bool) -> None:
    for part in _simple_steps(step):
        if part is None or isinstance(part, str):
            continue
        if by_reporter and type(part) not in _ROW_BY_ROW_STEPS:
            problem = "may carry one reporter's rows to every member. Move it"
        elif type(part) not in _LABEL_FREE_STEPS:
            problem = "is not known to ignore the labels. Remove it, or move it"
        elif _needs_a_seed(part):
            problem = "is not repeatable without a seed. Set its random_state to a number, or move it"
        else:
            continue
        raise InputError(
            f"Cannot certify this Pipeline: the shared step {type(part).__name__} {problem} "
            "inside the estimator of a HashBagging."
        )


def _needs_a_seed(step: Any) -> bool:
    if unseeded_step(step) is None:
        return False
    # PCA takes a seed, but only some of its solvers draw random numbers.
    return getattr(step, "_fit_svd_solver", None) not in ("full", "covariance_eigh")


def _simple_steps(step: Any) -> Iterator[Any]:
    if type(step) is Pipeline:
        inner = [part for _, part in step.steps]
    elif type(step) is FeatureUnion:
        inner = [part for _, part in step.transformer_list]
    elif type(step) is ColumnTransformer:
        inner = [step.remainder, *(part for _, part, _ in step.transformers)]
    else:
        yield step
        return
    for part in inner:
        yield from _simple_steps(part)
