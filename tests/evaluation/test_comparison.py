import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from timberguard import Threat, compare_defenses
from timberguard.attacks import OverallError, Random
from timberguard.data import Dataset
from timberguard.defenses import HashBagging, KNNSanitizer, LabelRepair
from timberguard.errors import InputError
from timberguard.evaluation import contenders
from timberguard.evaluation.comparison import comparison_seconds
from timberguard.evaluation.planning import Size
from timberguard.evaluation.scenarios import Arena, blind_spot_cell, confined_attack_cell
from timberguard.evaluation.scene import Scene
from timberguard.models.fitting import fit_model

points, blob = make_blobs(600, centers=[[0, 0], [5, 5]], random_state=0)
labels = np.where(blob, "spam", "ham")
TRAIN, VALIDATION, TEST = [(points[part], labels[part]) for part in np.split(np.arange(600), 3)]
TREE, THREAT = DecisionTreeClassifier(), Threat(0.1, source="spam")
POISONING = Random().run(TREE, *TRAIN, THREAT)
ARENA = Arena(Scene(TREE, *TRAIN, TEST, THREAT, OverallError()), VALIDATION, "f1", "spam")


@pytest.fixture(scope="module", autouse=True)
def small_plain_forest():
    forest = contenders.RandomForestClassifier
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contenders, "RandomForestClassifier", lambda **settings: forest(1, **settings))
        yield


def compare(test=TEST, threat=THREAT, **settings):
    settings = {"validation": VALIDATION, "attacks": (), "refits": 1, "defenses": ["knn"], **settings}
    return compare_defenses(TREE, *TRAIN, threat, test, **settings)


@pytest.fixture(scope="module")
def comparison():
    return compare(defenses=None, poisonings={"Known": POISONING})


def test_the_table_has_every_contender_under_every_attack(comparison):
    table = comparison.table.set_index("defense")
    attacks = ["Clean", "Known", "LeafKernel", "Opposite", "Aimed"]
    assert list(table.index) == ["No defense", "Plain forest", *contenders.DEFENSE_NAMES.values(), "Oracle"]
    assert not comparison.failures and table[attacks].notna().all(axis=None)
    np.testing.assert_allclose(table["worst"], table[attacks].min(axis=1))
    assert table.loc["Oracle", "benefit"] + table.loc["Oracle", "residual"] == pytest.approx(
        table.loc["No defense", "Clean"] - table.loc["No defense", "worst"]
    )


def test_the_attack_aimed_at_a_certified_forest_turns_its_leaves(comparison):
    line = comparison.table.set_index("defense").loc["CertifiedForest"]
    assert line["Aimed"] < line["Clean"] - 0.05


def test_scores_are_those_of_a_refit(comparison):
    def f1(X, y):
        tree = clone(TREE).set_params(random_state=comparison.refit_seeds[0]).fit(X, y)
        return f1_score(TEST[1], tree.predict(TEST[0]), pos_label="spam")

    clean, poisoned = f1(*TRAIN), f1(TRAIN[0], POISONING.labels)
    filtered = f1(*(np.delete(part, POISONING.rows, axis=0) for part in TRAIN))
    scores = comparison.scores.set_index(["defense", "attack"])[["f1", "benefit", "delta_self", "residual"]]
    assert poisoned < filtered
    assert scores.loc["No defense", "Known"].tolist() == pytest.approx(
        [poisoned, 0, poisoned - clean, clean - poisoned]
    )
    assert scores.loc[("Oracle", "Known"), "benefit"] == pytest.approx(filtered - poisoned)


def test_the_test_rows_do_not_choose():
    defenses = {"stump": DecisionTreeClassifier(max_depth=1), "constant": DummyClassifier()}
    true, scrambled = (compare(test, defenses=defenses) for test in [TEST, (TEST[0], TEST[1][::-1])])
    assert true.recommended == scrambled.recommended
    pd.testing.assert_series_equal(true.scores["validation"], scrambled.scores["validation"])
    assert (true.scores["f1"] != scrambled.scores["f1"]).any()


def test_says_when_nothing_helps():
    result = compare(threat=Threat(1, source="spam"), defenses=[DummyClassifier()])
    assert result.recommended is None and result.code is None
    assert "No defense helps" in result.verdict


def test_the_code_builds_each_contender(comparison):
    for contender in comparison.contenders.values():
        namespace = {"model": TREE}
        exec(contenders.python_code(contender, TREE), namespace)
        assert repr(namespace["defended"]) == repr(contender)
    weak = dict.fromkeys(["LeafKernel", "Opposite"], POISONING)
    assert "LabelRepair(model" in compare(defenses=["label-repair"], poisonings=weak).code


def test_a_failing_defense_is_listed_and_never_recommended():
    result = compare(defenses=[KNNSanitizer(n_neighbors=0)])
    assert "n_neighbors" in result.failures["KNNSanitizer under Clean"]
    assert result.recommended != "KNNSanitizer"


def test_holds_out_its_own_rows_and_tunes():
    y = pd.Series(labels, index=np.arange(600)[::-1])
    result = compare_defenses(TREE, points, y, Threat(0.1), defenses="knn", refits=1, tune=True)
    assert result.scores["flips"].max() == int(600 * 0.8 * 0.8 * 0.1)
    assert result.tuned == ["KNNSanitizer"] and not result.failures
    assert "Opposite" not in result.table


@pytest.mark.parametrize("defense", [KNNSanitizer(threshold=0.6), HashBagging(), LabelRepair(source="spam")])
def test_the_aimed_attack_keeps_to_the_blind_spots(defense):
    avoided = blind_spot_cell(ARENA, defense, 20, seed=0)
    flips = confined_attack_cell(ARENA, Random(), 20, avoided, opposite=False)
    assert avoided and not set(avoided) & set(flips["rows"])
    assert len(flips["rows"]) == min(20, (TRAIN[1] == "spam").sum() - len(avoided))


def test_the_opposite_attack_flips_into_the_source():
    flips = confined_attack_cell(ARENA, Random(), 20, [], opposite=True)
    assert set(TRAIN[1][flips["rows"]]) == {"ham"} and list(flips["targets"]) == [1] * 20


def test_a_defense_around_xgboost_keeps_its_class_names():
    defense = LabelRepair(XGBClassifier(n_estimators=2, n_jobs=1), source="spam")
    assert fit_model(defense, Dataset.of(*TRAIN), seed=0).estimator.classes_.tolist() == ["ham", "spam"]


def test_the_cost_estimate_grows_with_the_work():
    small, large = (comparison_seconds(TREE, Size(rows, 10), THREAT) for rows in (1000, 10_000))
    assert all(0 < small[name] < large[name] for name in small)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"defenses": "prayer"}, "label-repair"),
        ({"metric": "auc"}, "recall"),
        ({"refits": 0}, "refits"),
        ({"threat": Threat(0.001)}, "no flip"),
        ({"validation": TEST[0]}, "pair"),
    ],
)
def test_bad_input(settings, cause):
    with pytest.raises(InputError, match=cause):
        compare(**settings)
