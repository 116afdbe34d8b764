import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, f1_score, get_scorer, log_loss, recall_score
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat, damage_curve
from timberguard.attacks import Boundary, ChosenRows, ClassRecall, LeafKernel, Random
from timberguard.plots.style import to_svg
from timberguard.runner import Runner

ALL_X, ALL_Y = make_classification(180, 5, random_state=0)
X, y, TEST = ALL_X[:120], ALL_Y[:120], (ALL_X[120:], ALL_Y[120:])
MODEL = RandomForestClassifier(3, max_depth=4, random_state=0)
THREAT = Threat(20, source=1)
ATTACKS = [LeafKernel(n_steps=4), "random", Boundary()]


class Broken(Random):
    def _rate(self, problem):
        raise ZeroDivisionError("no luck")


@pytest.fixture(scope="module")
def damage():
    return damage_curve(MODEL, X, y, THREAT, TEST, budgets=[0.05, 20], attacks=ATTACKS, refits=2)


def test_every_point_comes_from_refits_of_the_model(damage):
    assert damage.curves["budget"].tolist() == [0, 6, 20] * 3
    for point in damage.curves.itertuples():
        labels = damage.poisonings[point.attack, point.budget].labels if point.budget else y
        assert (labels != y).sum() == point.flips == point.budget
        fits = [clone(MODEL).set_params(random_state=seed).fit(X, labels) for seed in damage.refit_seeds]
        scores = [f1_score(TEST[1], fit.predict(TEST[0])) for fit in fits]
        assert (point.f1, point.f1_sd) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))


def test_the_models_own_seed_is_reported_apart(damage):
    predicted = clone(MODEL).fit(X, damage.strongest.labels).predict(TEST[0])
    assert damage.own_seed["recall"].iloc[-1] == pytest.approx(recall_score(TEST[1], predicted))
    assert MODEL.random_state not in damage.refit_seeds


def test_the_test_rows_have_no_say(damage):
    other = damage_curve(
        MODEL, X, y, THREAT, (TEST[0], 1 - TEST[1]), budgets=[6, 20], attacks=ATTACKS, refits=2
    )
    assert other.worst["attack"].tolist() == damage.worst["attack"].tolist()
    assert all((other.poisonings[point].rows == each.rows).all() for point, each in damage.poisonings.items())
    lowest = damage.held_out.loc[damage.held_out.groupby("budget")["accuracy"].idxmin()]
    assert damage.worst["attack"].tolist() == lowest["attack"].tolist()


def test_workers_give_the_same_curves(damage):
    again = damage_curve(
        MODEL, X, y, THREAT, TEST, budgets=[6, 20], attacks=ATTACKS, refits=2, runner=Runner(2)
    )
    assert again.curves.equals(damage.curves)


@pytest.mark.parametrize(("effort", "n_attacks"), [(0, 2), (1000, 9)])
def test_the_effort_decides_what_runs_beside_leaf_kernel_and_random(effort, n_attacks):
    damage = damage_curve(MODEL, X, y, THREAT, TEST, budgets=[4], refits=1, effort=effort)
    ran = damage.curves["attack"].unique().tolist()
    assert (damage.metric, damage.positive) == ("f1", 1)
    assert ran[:2] == ["LeafKernel", "Random"]
    assert (len(ran), len(damage.skipped), damage.failures) == (n_attacks, 9 - n_attacks, {})


def test_holds_out_test_rows_itself_and_follows_the_goal():
    damage = damage_curve(MODEL, X, y, Threat(0.25), attacks="random", goal=ClassRecall(0), refits=1)
    assert (len(damage.train_rows), damage.worst["budget"].tolist()) == (96, [2, 12, 24])
    assert (damage.metric, damage.positive) == ("recall", 0)
    of_class = damage.per_class[damage.per_class["class"] == 0]
    assert of_class["recall"].tolist() == damage.curves["recall"].tolist()
    assert "Recall of class 0" in to_svg(damage.plot("recall"))


@pytest.mark.parametrize(
    ("metric", "name", "reference"),
    [
        ("pr_auc", "pr_auc", average_precision_score),
        ("log_loss", "log_loss", log_loss),
        (get_scorer("average_precision"), "average_precision_score", average_precision_score),
    ],
)
def test_the_chosen_metric_is_the_users_own_and_ranks_the_attacks(metric, name, reference):
    damage = damage_curve(MODEL, X, y, THREAT, TEST, attacks=["random", "region"], metric=metric, refits=1)
    fit = clone(MODEL).set_params(random_state=damage.refit_seeds[0]).fit(X, y)
    assert damage.clean[name] == pytest.approx(reference(TEST[1], fit.predict_proba(TEST[0])[:, 1]))
    ranked = damage.held_out.query("budget == 20").sort_values(
        name, ascending=name != "log_loss", kind="stable"
    )
    assert damage.strongest.attack == ranked["attack"].iloc[0]


def test_the_rare_class_is_at_stake_whatever_its_name_and_the_direction():
    labels = np.where(np.arange(180) % 6 == 0, "fraud", "ok")
    settings = {"attacks": "random", "refits": 1}
    assert damage_curve(MODEL, ALL_X, labels, Threat(5), **settings).positive == "fraud"
    assert (
        damage_curve(MODEL, ALL_X, labels, Threat(5, "ok"), metric="pr_auc", **settings).positive == "fraud"
    )
    assert damage_curve(MODEL, ALL_X, labels, Threat(5), metric="f1:ok", **settings).positive == "ok"


@pytest.mark.parametrize("copies", [1, 4])
def test_the_standard_error_is_that_of_the_independent_test_rows(copies):
    rng = np.random.default_rng(0)
    test = np.tile(rng.normal(size=(400, 5)), (copies, 1)), np.tile(rng.integers(0, 2, 400), copies)
    clean = damage_curve(MODEL, X, y, THREAT, test, attacks="random", refits=1).clean
    assert clean["accuracy_se"] == pytest.approx(0.5 / 400**0.5, rel=0.35)


@pytest.mark.parametrize("by", ["copies", "groups"])
def test_coin_tosses_that_a_model_can_memorise_score_as_coin_tosses(by):
    rng, owner = np.random.default_rng(0), np.arange(800) % 200
    rows = rng.normal(size=(200, 3))[owner] + rng.normal(size=(800, 3)) * 1e-6 * (by == "groups")
    roles = {"groups": owner} if by == "groups" else {}
    labels, tree = rng.integers(0, 2, 200)[owner], DecisionTreeClassifier()
    assert damage_curve(tree, rows, labels, Threat(2), attacks="random", **roles).clean["accuracy"] < 0.7


def test_added_rows_are_measured_by_a_refit_on_the_longer_table():
    damage = damage_curve(MODEL, X, y, Threat(30, source=1, action="add"), TEST, budgets=[30], refits=1)
    fit = clone(MODEL).set_params(random_state=damage.refit_seeds[0]).fit(*damage.strongest.apply(X, y))
    assert not damage.failures and damage.worst["f1"].item() == f1_score(TEST[1], fit.predict(TEST[0]))


def test_compromised_reporters_need_no_budget():
    who = np.arange(180) % 9
    damage = damage_curve(MODEL, ALL_X, ALL_Y, Threat(reporters=who, compromised=2), attacks="random")
    assert len(set(who[damage.train_rows[damage.strongest.rows]])) == 2


def test_a_failed_attack_is_listed_and_the_others_go_on():
    damage = damage_curve(MODEL, X, y, THREAT, TEST, attacks=[Broken(), "random"], refits=1)
    assert set(damage.worst["attack"]) == {"Random"}
    assert damage.failures["Broken with 20 flips from class 1"] == "ZeroDivisionError: no luck"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attacks": "best"}, "Unknown attack 'best'. Valid ones: strongest, leaf-kernel"),
        ({"attacks": []}, "empty"),
        ({"attacks": Broken()}, "no luck"),
        ({"budgets": [0.001]}, "allows no flip"),
        ({"budgets": [5, 100]}, "100 flips is above"),
        ({"refits": 0}, "refits"),
        ({"goal": ChosenRows(X[:1])}, "needs the goal"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        damage_curve(MODEL, X, y, THREAT, TEST, **settings)
