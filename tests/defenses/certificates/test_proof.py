import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat, attacks, certify
from timberguard.defenses import CertifiedForest, HashBagging, KNNSanitizer, LabelRepair, RiskEnsemble
from timberguard.defenses.certificates import radii
from timberguard.evaluation.tuning import tune_defense
from timberguard.studies.datasets import paper_split

cancer = load_breast_cancer(as_frame=True)
X, X_test, y, y_test = paper_split(cancer.data.iloc[:300, :8], cancer.target_names[cancer.target[:300]], 0)


class Coin(ClassifierMixin, BaseEstimator):
    """Ignores every seed."""

    def fit(self, X, y):
        self.classes_, self.toss_ = np.unique(y), np.random.default_rng().integers(2**32)
        return self

    def predict(self, X):
        return np.random.default_rng(self.toss_).choice(self.classes_, len(X))


class Nosy(StandardScaler):
    """A subclass could do anything with y."""


def jitter(rows):
    return rows + np.random.default_rng().normal(size=rows.shape)


@pytest.fixture(scope="module")
def forest():
    return CertifiedForest().fit(X, y)


def test_a_row_per_budget_in_the_order_given(forest):
    proof = certify(forest, X_test, y_test, [0.1, 0, 10**30, 24])
    assert proof["budget"].tolist() == [24, 0, 10**30, 24]
    assert proof["accuracy"][1] == forest.score(X_test, y_test) > proof["accuracy"][0] > proof["accuracy"][2]
    assert proof["recall_benign"][2] == proof["recall_malignant"][2] == 0
    assert proof["constant_accuracy"][0] == max(np.mean(y_test == label) for label in forest.classes_)


def test_direction_and_reach_tighten_and_clean_labels_reverse_the_direction(forest):
    def floors(**threat):
        return certify(forest, X_test, y_test, [40], **threat).iloc[0]

    clean, free, one_way = certify(forest, X_test, y_test, 0).iloc[0], floors(), floors(source="benign")
    assert one_way["recall_malignant"] == clean["recall_malignant"] > free["recall_malignant"]
    assert floors(source="benign", labels="clean")["recall_benign"] == clean["recall_benign"]
    assert floors(reachable=np.arange(len(y)) < 10)["accuracy"] > free["accuracy"]


@pytest.mark.parametrize("model", [CertifiedForest(), CertifiedForest(3), HashBagging()], ids=str)
def test_a_class_that_training_lacked_is_always_wrong(model):
    labels = np.where(np.arange(len(y_test)) < 20, "other", y_test)
    proof = certify(model.fit(X, y), X_test, labels, [0])
    assert proof["accuracy"][0] == model.score(X_test, labels)
    assert proof["recall_other"][0] == 0


def test_radii_keep_the_index(forest):
    table = radii(forest, X_test)
    assert table.index.equals(X_test.index)
    assert table["prediction"].tolist() == forest.predict(X_test).tolist()


def test_a_pipeline_of_label_free_steps_is_certified():
    frame, test = (part.assign(kind=np.where(part.iloc[:, 0] > 14, "big", None)) for part in (X, X_test))
    columns = make_column_transformer((StandardScaler(), list(X)), ("drop", ["kind"]))
    pipeline = make_pipeline(columns, "passthrough", make_pipeline(CertifiedForest())).fit(frame, y)
    proof = certify(pipeline, test, y_test, [20]).iloc[0]
    poisoned = pd.Series(y)
    poisoned.update(pd.Series(proof["flips"]))
    assert clone(pipeline).fit(frame, poisoned).score(test, y_test) == proof["accuracy"]


@pytest.mark.parametrize(
    "step", [PCA(3), TruncatedSVD(3, random_state=1), FunctionTransformer(np.sqrt)], ids=str
)
def test_a_repeatable_shared_step_is_certified(step):
    model = make_pipeline(step, CertifiedForest())
    floor = certify(model.fit(X, y), X_test, y_test, [0])["accuracy"][0]
    assert floor == clone(model).fit(X, y).score(X_test, y_test)


@pytest.mark.parametrize("model", [CertifiedForest(), HashBagging()], ids=str)
def test_a_threat_is_certified_unless_it_adds_rows(model):
    model.fit(X, y)
    by_threat = certify(model, X_test, y_test, Threat(0.02, source="benign"))
    pd.testing.assert_frame_equal(by_threat, certify(model, X_test, y_test, 0.02, source="benign"))
    with pytest.raises(InputError, match="added rows"):
        certify(model, X_test, y_test, Threat(1, action="add"))


def test_members_may_read_their_own_labels():
    model = HashBagging(make_pipeline(SelectKBest(k=2), DecisionTreeClassifier()), 5).fit(X, y)
    assert certify(model, X_test, y_test, [1])["accuracy"][0] > 0.5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (RandomForestClassifier(2), "only CertifiedForest and HashBagging"),
        (RiskEnsemble(n_estimators=3), "routes rows"),
        (LabelRepair(HashBagging()), "repairs labels before"),
        (KNNSanitizer(CertifiedForest()), "repairs labels before"),
        (GridSearchCV(CertifiedForest(), {"n_leaves": [2]}, cv=2), "tuned on the suspect labels"),
        (make_pipeline(SelectKBest(k=3), CertifiedForest()), "SelectKBest is not known"),
        (make_pipeline(Nosy(), CertifiedForest()), "Nosy is not known"),
        (make_pipeline(make_union(StandardScaler(), SelectKBest(k=1)), HashBagging()), "SelectKBest"),
        (
            make_pipeline(make_column_transformer(("drop", [0]), remainder=TargetEncoder()), HashBagging()),
            "TargetEncoder",
        ),
        (HashBagging(Coin(), 3), "not repeatable"),
        (HashBagging(random_state=None), "not repeatable"),
        (CertifiedForest(random_state=None), "not repeatable"),
        (make_pipeline(TruncatedSVD(3), CertifiedForest()), "TruncatedSVD is not repeatable"),
        (make_pipeline(make_union(PCA(2, svd_solver="randomized")), HashBagging()), "PCA is not repeatable"),
        (make_pipeline(FunctionTransformer(jitter), CertifiedForest()), "steps are not repeatable"),
        (
            HashBagging(
                make_pipeline(FrozenEstimator(SelectKBest(k=2).fit(X, y)), DecisionTreeClassifier()), 3
            ),
            "frozen",
        ),
    ],
)
def test_what_voids_the_proof_is_refused(model, reason):
    model.fit(X, y)
    with pytest.raises(InputError, match=reason):
        certify(model, X_test, y_test)


def test_tuned_weighted_and_unfitted_models_are_refused():
    cases = {
        "tuned": tune_defense(HashBagging(), X, y, grid={"n_estimators": [3, 5]}).best_estimator,
        "weights": CertifiedForest().fit(X, y, sample_weight=1 + (y == "benign")),
        "not fitted": CertifiedForest(),
    }
    for reason, model in cases.items():
        with pytest.raises(InputError, match=reason):
            certify(model, X_test, y_test)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budgets": []}, "at least one"),
        ({"budgets": [-1]}, "A budget is"),
        ({"source": "spam"}, "'benign', 'malignant'"),
        ({"labels": "true"}, "given, clean"),
        ({"flips_for": "f1"}, "recall_benign"),
        ({"reachable": [True]}, "each of the 240"),
        ({"time_limit": -1}, "time_limit"),
        ({"y": y_test[1:]}, "60 rows"),
        ({"y": np.zeros(60)}, "Unknown class"),
    ],
)
def test_bad_input(forest, options, message):
    with pytest.raises(InputError, match=message):
        certify(forest, **{"X": X_test, "y": y_test, **options})


@pytest.mark.parametrize(
    "name", ["Timber", "LeafKernel", "Random", "Entropy", "KMedoids", "Boundary", "Clustering"]
)
def test_no_attack_gets_below_a_floor(name):
    """The attacks are even shown the test rows."""
    victim = RandomForestClassifier(3, max_depth=3, random_state=0)
    for threat in (Threat(2), Threat(24, source="benign")):
        labels = getattr(attacks, name)().run(victim, X, y, threat, (X_test, y_test)).labels
        for model in (CertifiedForest(), CertifiedForest(4), HashBagging(None, 9)):
            floor = certify(model.fit(X, y), X_test, y_test, threat.budget, source=threat.source)
            assert model.fit(X, labels).score(X_test, y_test) >= floor["accuracy"][0]


def test_greedy_on_the_certified_model_stays_at_or_above_the_floor():
    model = CertifiedForest().fit(X[:24], y[:24])
    labels = attacks.Greedy().run(model, X[:24], y[:24], Threat(2), (X_test, y_test)).labels
    floor = certify(model, X_test, y_test, [2])["accuracy"][0]
    assert floor <= clone(model).fit(X[:24], labels).score(X_test, y_test) < model.score(X_test, y_test)
