import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import NearestCentroid
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from timberguard import Threat, compare_defenses
from timberguard.attacks import LeafKernel, Random, Region
from timberguard.data import Dataset
from timberguard.defenses import HashBagging, KNNSanitizer, LabelRepair
from timberguard.errors import InputError
from timberguard.evaluation import comparison as comparing
from timberguard.evaluation import defense_list
from timberguard.evaluation.aimed import BlindSpots
from timberguard.models.fitting import fit_model

points, blob = make_blobs(600, centers=[[0, 0], [5, 5]], random_state=0)
labels = np.where(blob, "spam", "ham")
TRAIN, VALIDATION, TEST = [(points[part], labels[part]) for part in np.split(np.arange(600), 3)]
TREE, THREAT = DecisionTreeClassifier(), Threat(0.1, source="spam")
POISONING = Random().run(TREE, *TRAIN, THREAT)


@pytest.fixture(scope="module", autouse=True)
def a_small_plain_forest_and_search():
    forest = defense_list.RandomForestClassifier
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(defense_list, "RandomForestClassifier", lambda **settings: forest(1, **settings))
        patch.setattr(comparing, "_TRIES", 1)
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
    assert list(table.index) == ["No defense", *defense_list.DEFENSE_NAMES.values(), "Oracle"]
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


def test_the_recommended_code_builds_the_defense_that_was_measured():
    centroids = NearestCentroid(metric="manhattan")
    result, namespace = (
        compare(defenses={"centroids": centroids}, threat=Threat(0.2, "spam")),
        {"model": TREE},
    )
    exec(result.code, namespace)
    assert result.recommended == "centroids" and repr(namespace["defended"]) == repr(centroids)


def test_a_review_is_a_contender_but_nothing_to_ship():
    result = compare(defenses=["re-check:200"], threat=Threat(0.3, source="spam"))
    lines = result.table.set_index("defense")
    assert lines.loc["Re-check 200 labels", "worst"] == lines.loc["No defense", "Clean"]
    assert result.review == "Re-check 200 labels" != result.recommended


def test_an_attacker_who_holds_back_is_found():
    class Alarmed(DecisionTreeClassifier):
        """Sees through every attack that spends over half of the budget."""

        def fit(self, X, y):
            return super().fit(
                X, np.where(X.sum(axis=1) > 5, "spam", "ham") if (y != TRAIN[1]).sum() > 30 else y
            )

    worst = compare(threat=Threat(60, source="spam"), defenses={"alarmed": Alarmed()}).worst_attacks
    line = worst.set_index("defense").loc["alarmed"]
    assert line["attack"] == "Aimed" and line["flips"] <= 30 and line["f1"] < 0.9


def test_no_other_attack_goes_far_below_the_reported_worst_case():
    result = compare(defenses=["label-repair"])
    defense, reported = result.estimators["LabelRepair"], result.table.set_index("defense")["worst"]
    for attack in [Region(random_state=11), Region(pockets=3, random_state=12), LeafKernel(random_state=13)]:
        labels = attack.run(TREE, *TRAIN, Threat(14, source="spam")).labels
        predicted = clone(defense).fit(TRAIN[0], labels).predict(TEST[0])
        assert f1_score(TEST[1], predicted, pos_label="spam") >= reported["LabelRepair"] - 0.03


def test_for_a_loss_the_worst_is_the_highest():
    table = compare(metric="log_loss").table.set_index("defense")
    assert table["worst"].equals(table[["Clean", "LeafKernel", "Opposite", "Aimed"]].max(axis=1))
    assert table.loc["Oracle", "benefit"] > 0 < table.loc["No defense", "residual"]


def test_a_failing_defense_is_listed_and_never_recommended():
    result = compare(defenses=[KNNSanitizer(n_neighbors=0)])
    assert "n_neighbors" in result.failures["KNNSanitizer under Clean"]
    assert result.recommended != "KNNSanitizer"


def test_a_defense_whose_aimed_attack_failed_is_not_recommended(monkeypatch):
    settings = {"defenses": {"repair": LabelRepair(NearestCentroid())}, "threat": Threat(0.2, "spam")}
    assert compare(**settings).recommended == "repair"
    monkeypatch.setattr(BlindSpots, "_choose", lambda *_: 1 / 0)
    result = compare(**settings)
    assert result.recommended is None and "unknown for: repair" in result.verdict


def test_holds_out_its_own_rows_and_tunes():
    y = pd.Series(labels, index=np.arange(600)[::-1])
    result = compare_defenses(TREE, points, y, Threat(0.1), defenses="knn", refits=1, tune=True)
    assert result.scores["flips"].max() == int(600 * 0.8 * 0.1)
    assert not result.failures
    assert "Opposite" not in result.table


def test_the_aimed_attack_keeps_to_a_majority_of_the_members():
    rows = BlindSpots(HashBagging(n_estimators=9)).run(TREE, *TRAIN, THREAT).rows
    spared = np.concatenate(HashBagging(n_estimators=9).fit(*TRAIN).parts_[7:])
    assert len(rows) == 20 and not set(rows) & set(spared)


def test_the_opposite_attack_flips_into_the_source(comparison):
    assert set(comparison.scores.query("attack == 'Opposite'")["source"]) == {None}
    lines = comparison.scores.set_index(["defense", "attack"]).loc["No defense"]
    assert lines.loc["Opposite", "precision"] < lines.loc["LeafKernel", "precision"]


def test_a_defense_around_xgboost_keeps_its_class_names():
    defense = LabelRepair(XGBClassifier(n_estimators=2, n_jobs=1), source="spam")
    assert fit_model(defense, Dataset.of(*TRAIN), seed=0).estimator.classes_.tolist() == ["ham", "spam"]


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
