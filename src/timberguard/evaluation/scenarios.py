"""The cells of a comparison of defenses: find a defense's blind spots, attack, and fit on the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem, pose
from timberguard.data import Dataset
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.defenses.certificates import certify
from timberguard.diagnostics.geometry import svm_scores
from timberguard.encoding import LabelCoding, take_rows
from timberguard.evaluation.contenders import wraps_a_model
from timberguard.evaluation.scene import Scene, attack_cell
from timberguard.evaluation.scores import Scores, class_counts, score_counts
from timberguard.evaluation.tuning import PAPER_GRIDS, tune_defense
from timberguard.models.fitting import fit_model

MOST_PROBES = 3

FlipLists = dict[str, list[int]]
"""The flipped `rows`, and the class codes of their `targets`."""

NO_FLIPS: FlipLists = {"rows": [], "targets": []}


@dataclass(frozen=True, eq=False)
class Arena:
    """A scene, and the clean rows that choose between defenses. No attack sees them or the test rows."""

    scene: Scene
    validation: tuple[Any, Any]
    metric: str
    positive: Any


def blind_spot_cell(arena: Arena, defense: Any, budget: int, seed: int) -> list[int]:
    """The rows that an attacker who knows this defense would leave alone.

    Every eligible row is flipped in one of a few trial runs, to see whether the defense catches it.
    """
    if not wraps_a_model(defense):
        return []
    scene = arena.scene
    data = scene.data
    problem = pose(scene.model, data, scene.threat, seed=seed, budget=0)
    screen = clone(defense).set_params(estimator=DummyClassifier())
    if hasattr(screen, "random_state"):
        screen.set_params(random_state=seed)
    if isinstance(screen, HashBagging):
        return _outside_a_majority(screen.fit_on(data).parts_, problem.eligible)

    n_probes = int(np.clip(round(len(problem.eligible) / budget), 2, MOST_PROBES))
    targets, caught = _likeliest_targets(problem), []
    for rows in np.array_split(np.random.default_rng(seed).permutation(problem.eligible), n_probes):
        screen.fit_on(data.relabelled(problem.coding.flipped(rows, targets[rows])))
        caught += rows[getattr(screen, "caught_", np.zeros(len(targets), dtype=bool))[rows]].tolist()
    return sorted(caught)


def confined_attack_cell(
    arena: Arena, attack: Attack, budget: int, avoided: list[int], opposite: bool
) -> FlipLists:
    """An attack that keeps off some rows, or flips the other way. It spends what it can of the budget."""
    scene, threat = arena.scene, arena.scene.threat
    reachable = threat.reach(len(scene.y))
    reachable[avoided] = False
    source, target = (threat.target, threat.source) if opposite else (threat.source, threat.target)
    scene = replace(scene, threat=replace(threat, source=source, target=target, reachable=reachable))
    eligible = pose(scene.model, scene.data, scene.threat, seed=0, budget=0).eligible
    record = attack_cell(scene, attack, min(budget, len(eligible)))
    return {"rows": record["rows"], "targets": record["codes"]}


def worst_case_cell(arena: Arena, defense: CertifiedForest, budget: int, seed: int) -> FlipLists:
    """The exact worst flips for one label-free tree, as judged on its own training rows."""
    scene, threat = arena.scene, arena.scene.threat
    tree = clone(defense).set_params(n_estimators=1, random_state=seed).fit(scene.X, scene.y)
    aim = "accuracy" if arena.metric == "accuracy" or threat.source is None else f"recall_{threat.source}"
    limits = {"source": threat.source, "target": threat.target, "reachable": threat.reachable}
    (flips,) = certify(tree, scene.X, scene.y, [budget], flips_for=aim, **limits)["flips"]
    return {"rows": list(flips), "targets": list(map(LabelCoding(scene.y).code_of, flips.values()))}


def fit_cell(
    arena: Arena, model: Any, flips: FlipLists, seed: int, filtered: bool, tune: bool
) -> dict[str, Scores]:
    """A contender's scores after these flips. The `filtered` model is fitted without the flipped rows."""
    scene, coding = arena.scene, LabelCoding(arena.scene.y)
    codes = coding.flipped(flips["rows"], flips["targets"])
    kept = np.delete(np.arange(len(codes)), flips["rows"] if filtered else [])
    X, y = take_rows(scene.X, kept), coding.decode(codes[kept])
    weights = None if scene.sample_weight is None else scene.sample_weight[kept]
    if tune and type(model) in PAPER_GRIDS:
        settings = {"metric": arena.metric, "positive": arena.positive, "sample_weight": weights}
        model = clone(model).set_params(**tune_defense(model, X, y, arena.validation, **settings).best_params)
    fitted = fit_model(model, Dataset.of(X, y, sample_weight=weights), seed=seed)
    scores = {}
    for name, (rows, labels) in {"validation": arena.validation, "test": scene.test}.items():
        counts = class_counts(coding.encode(labels), coding.encode(fitted.predict(rows)), len(coding.classes))
        # Every contender's mean is over the same classes: those that these rows hold.
        counted = counts[1] > 0 if arena.positive is None else coding.classes == arena.positive
        scores[name] = score_counts(counts, counted)
    return scores


def _outside_a_majority(parts: list[np.ndarray], eligible: np.ndarray) -> list[int]:
    """Hashing catches nothing, but flips are wasted on members beyond a safe majority of two thirds."""
    return np.setdiff1d(eligible, np.concatenate(parts[: 2 * len(parts) // 3 + 1])).tolist()


def _likeliest_targets(problem: Problem) -> np.ndarray:
    """For each row, the allowed new class that would look least out of place."""
    if problem.n_classes == 2:
        return 1 - problem.codes
    scores = svm_scores(problem.scaled, problem.codes)[:, problem.targets]
    scores[problem.codes[:, None] == problem.targets] = -np.inf
    return problem.targets[scores.argmax(axis=1)]
