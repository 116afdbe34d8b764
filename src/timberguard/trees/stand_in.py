"""The forest that the engine works on for a user's model: the model itself, or the closest one."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder
from timberguard.engine.flips import Evaluated, FlipEngine
from timberguard.engine.learner import Learner
from timberguard.engine.stores import Resources
from timberguard.errors import InputError
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model
from timberguard.models.parts import final_step
from timberguard.models.seeds import own_seed, resolve_seed
from timberguard.trees.forest import EngineClassifier, ForestClassifier, TreeClassifier, in_single_precision

# A booster's shallow trees add up to a deep model, so its own depth and tree count do not carry over.
_GENERAL_FOREST = {"n_estimators": 15, "max_depth": 20, "criterion": "entropy", "bootstrap": False}


@dataclass(frozen=True)
class StandIn:
    """A model's counterpart in the engine, on its training rows."""

    learners: list[Learner]
    note: str | None  # how it differs from the model; None if it is the model
    _fitted: FittedModel | None  # a Pipeline, for its transformers
    _encoder: FeatureEncoder
    _n_jobs: int | None

    def engine(
        self,
        X: Any,
        prices: NDArray[np.integer],
        allowed: NDArray[np.bool_],
        *,
        memory_limit: int,
        n_jobs: int | None,
        keeps_graphs: bool = True,
    ) -> FlipEngine:
        """An engine that counts its loss on the rows X. It uses `n_jobs` cores, the model's, or all."""
        if not isinstance(memory_limit, Integral | float) or not 0 < memory_limit < math.inf:
            raise InputError(f"memory_limit is a number of bytes, not {memory_limit!r}.")
        features = in_single_precision(self._encoder.transform(_through_steps(self._fitted, X)))
        n_threads = effective_n_jobs(n_jobs or self._n_jobs or -1)
        resources = Resources(int(memory_limit), n_threads, keeps_graphs)
        return FlipEngine(self.learners, Evaluated(features, prices), allowed, resources)


def stand_in_for(model: Any, data: Dataset, seed: int) -> StandIn:
    """`seed` serves where the model has no whole-number seed of its own."""
    last = final_step(model)
    forest = closest_forest(last)
    if forest is last and own_seed(last) is not None:
        seed = resolve_seed(own_seed(last))

    differences = []
    if forest is not last:
        differences.append(f"the engine cannot refit {type(last).__name__} exactly")
    if data.weights is not None or getattr(last, "class_weight", None) is not None:
        differences.append("weights are left out")
    fitted = None
    if isinstance(model, Pipeline) and model.steps[0][1] is not last:
        fitted = fit_model(model, data, seed=seed)
        differences.append("the Pipeline's other steps are fitted once, on the given labels")
    described = " ".join(repr(forest).split())
    note = f"Worked on a stand-in, {described}: {'; '.join(differences)}." if differences else None

    encoder = FeatureEncoder()
    features = encoder.fit_transform(_through_steps(fitted, data.X))
    learners = forest.learners(features, data.codes, len(data.classes), seed)
    return StandIn(learners, note, fitted, encoder, getattr(last, "n_jobs", None))


def closest_forest(model: Any) -> EngineClassifier:
    if type(model) in (TreeClassifier, ForestClassifier):
        return model
    forest: EngineClassifier
    if isinstance(model, DecisionTreeClassifier | TreeClassifier):
        forest = TreeClassifier()
    elif isinstance(model, RandomForestClassifier | ExtraTreesClassifier | ForestClassifier):
        forest = ForestClassifier()
    else:
        return ForestClassifier().set_params(**_GENERAL_FOREST)
    given = model.get_params()
    shared = given.keys() & forest.get_params().keys() - {"random_state", "n_jobs"}
    forest.set_params(**{name: given[name] for name in shared})
    if given.get("max_leaf_nodes") is not None:
        depth = math.ceil(math.log2(given["max_leaf_nodes"])) + 1  # such trees are rarely balanced
        forest.set_params(max_depth=min(depth, given["max_depth"] or depth))
    return forest


def _through_steps(fitted: FittedModel | None, X: Any) -> Any:
    """The rows as the end of a Pipeline gets them."""
    return X if fitted is None else fitted.through_steps(X)
