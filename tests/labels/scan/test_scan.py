import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score

import timberguard
from timberguard import InputError, scan
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.scan.advice import advise


def flip(y, source, target, count):
    rows = np.random.default_rng(0).choice(np.flatnonzero(y == source), count, replace=False)
    labels = y.copy()
    labels[rows] = target
    return labels


def blobs(sizes, centres=((0, 0), (8, 0), (0, 8)), spread=1.0):
    """Turned and given a third column, so that no single column marks a class out."""
    X, y = make_blobs(sizes, centers=centres[: len(sizes)], cluster_std=spread, random_state=0)
    return X @ [[0.7, 0.7, 0.7], [0.7, -0.7, 1.4]], y


def pairs(suspects):
    return [(direction["source"], direction["target"]) for direction in suspects.attrs["directions"]]


@pytest.mark.parametrize(("source", "told"), [(1, 1), (1, None), (0, None)])
def test_finds_the_rows_their_number_and_the_direction(source, told):
    X, y = load_breast_cancer(return_X_y=True)
    labels = flip(y, source, 1 - source, 55)
    suspects = scan(X, labels, source=told, random_state=0)
    assert average_precision_score(labels != y, suspects["risk"]) > 0.85
    assert pairs(suspects) == [(source, 1 - source)]
    assert suspects.attrs["estimated_flips"] == pytest.approx(55, abs=12)
    assert (suspects["likely_label"] != y).sum() < 20


def test_clean_labels_give_no_evidence_and_no_promise():
    suspects = scan(*load_breast_cancer(return_X_y=True), random_state=0)
    assert suspects.attrs["outcome"] == "no evidence"
    assert not suspects["flagged"].any()
    assert suspects.attrs["estimated_flips"] == 0
    assert "No evidence" in suspects.attrs["summary"]
    assert "not proof" in suspects.attrs["summary"]


@pytest.mark.parametrize("sizes", [(300, 300), (500, 100)])
def test_overlap_is_not_taken_for_flips(sizes):
    assert not scan(*blobs(sizes, spread=4), random_state=0)["flagged"].any()


@pytest.mark.parametrize(("every", "outcome"), [(15, "no evidence"), (4, "poisoned")])
def test_slips_both_ways_are_ranked_but_only_too_many_are_poison(every, outcome):
    X, y = blobs((300, 300))
    slipped = np.arange(600) % every == 0
    suspects = scan(X, y ^ slipped)
    assert suspects.attrs["outcome"] == outcome
    assert average_precision_score(slipped, suspects["risk"]) > 0.95


def test_a_named_class_only_limits_the_direction():
    X, y = blobs((300, 300))
    labels = flip(flip(y, 1, 0, 80), 0, 1, 10)
    told = scan(X, labels, source=1)
    assert (told["flagged"] != ((y == 1) & (labels == 0))).sum() <= 2
    assert not told["risk"][labels == 1].any()
    assert scan(X, labels, target=0)["flagged"].equals(told["flagged"])
    assert not scan(X, labels, source=0)["flagged"].any()


def test_an_honest_subgroup_is_left_alone():
    X, group = blobs((400, 60, 400), centres=((0, 0), (3, 0), (12, 0)), spread=0.6)
    assert not scan(X, group > 0, source=False, random_state=0)["flagged"].any()


def test_honest_clusters_are_not_taken_back():
    X, y = make_classification(
        3000, 10, n_informative=4, weights=[0.75], class_sep=1.5, flip_y=0, random_state=2
    )
    assert not scan(X[:1000], y[:1000], source=1, random_state=0)["flagged"].any()


def test_a_pocket_flipped_into_a_class_is_not_handed_to_it():
    X, group = blobs((2000, 90, 900), centres=((0, 0), (3.5, 0), (0, 3)), spread=[1, 1, 0])
    labels = (group == 1) | ((group == 2) & (np.arange(len(group)) % 3 == 0))
    assert (True, False) not in pairs(scan(X, labels, random_state=0))


def test_ranks_flips_scattered_among_many_classes():
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(800) < 0.04, (y[:800] + rng.integers(1, 10, 800)) % 10, y[:800])
    assert average_precision_score(labels != y[:800], scan(X[:800], labels, random_state=0)["risk"]) > 0.93


def test_a_small_class_inside_another_is_not_drained():
    X, y = blobs((500, 500, 22), centres=((0, 0), (8, 0), (8, 0)))
    assert (scan(X, y, random_state=0)["action"] == "keep").all()


def test_noise_is_quiet():
    X = np.random.default_rng(0).normal(size=(400, 1))
    assert not scan(X, [0, 1] * 200, random_state=0)["flagged"].any()


def test_several_classes():
    X, y = blobs((100, 100, 100))
    suspects = scan(X, flip(y, 2, 0, 25), random_state=0)
    assert pairs(suspects) == [(2, 0)]
    assert (suspects["likely_label"] == y).all()


def test_look_alike_classes_are_left_alone():
    X, y = blobs((200, 200, 200), centres=((0, 0), (8, 0), (8, 0)))
    assert not scan(X, y, random_state=0)["flagged"].any()


def test_a_class_is_not_swallowed_by_a_larger_look_alike():
    X, y = blobs((200, 400, 60), centres=((0, 0), (8, 0), (8, 0)))
    assert not scan(X, y, source=1, random_state=0)["flagged"].any()


def test_rare_classes_survive_inside_a_poisoned_one():
    X, y = blobs((100, 100))
    labels = flip(flip(flip(y, 1, 0, 20), 1, 2, 3), 1, 3, 1)
    suspects = scan(X, labels, random_state=0)
    assert 15 <= suspects["flagged"].sum() <= 20
    assert (suspects["action"][labels > 1] == "keep").all()


def test_frames_keep_their_index_and_labels():
    X, y = blobs((80, 80))
    frame = pd.DataFrame(
        {"size": X[:, 0], "kind": np.where(y, "p", "q"), "gap": np.nan}, index=range(160, 0, -1)
    )
    names = np.array(["ham", "spam"])
    suspects = scan(frame, pd.Series(names[flip(y, 1, 0, 15)], frame.index), source="spam", random_state=0)
    assert suspects.index.equals(frame.index)
    assert (suspects["likely_label"] != names[y]).sum() <= 2
    assert json.loads(json.dumps(suspects.attrs))["directions"][0]["source"] == "spam"
    assert suspects["disagreement"][suspects["flagged"]].mean() > 0.5


@pytest.mark.parametrize(("inside", "outside"), [(0.6, 0.1), (0.55, 0.01), (0.8, 0.05)])
def test_a_risk_factor_is_disputed_at_most(inside, outside):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"shop": rng.choice(list("abc"), 900), "age": rng.normal(size=900)})
    suspects = scan(X, rng.random(900) < np.where(X["shop"] == "a", inside, outside), random_state=0)
    assert suspects.attrs["outcome"] != "poisoned"
    assert (suspects["action"] == "keep").all()


def test_a_disputed_region_comes_with_its_rule():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(list("abc"), 900), "age": rng.normal(size=900)})
    y = (X["shop"] == "a") & (rng.random(900) < 0.7)
    suspects = scan(X, y, random_state=0)
    (region,) = suspects.attrs["regions"]
    assert suspects.attrs["outcome"] == "disputed"
    assert (region["label"], region["likely_label"]) == (False, True)
    assert X.eval(region["rule"]).equals((X["shop"] == "a").rename(None))
    assert np.mean(suspects["disputed"] == ((X["shop"] == "a") & ~y)) > 0.98


def test_the_risk_is_calibrated():
    X, y = blobs((1500, 1500), spread=2)
    labels = flip(y, 1, 0, 180)
    risk = scan(X, labels, random_state=0)["risk"]
    for low, high in (0, 0.1), (0.1, 0.9), (0.9, 1):
        rows = risk.between(low, high)
        assert risk[rows].mean() == pytest.approx(
            (labels != y)[rows].mean(), abs=0.15 if low == 0.1 else 0.03
        )


def test_the_risk_does_not_depend_on_the_order_of_rows_or_columns():
    X, y = load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    labels, rows, columns = flip(y, 1, 0, 55), rng.permutation(len(y)), rng.permutation(30)
    reviewed = {row: y[row] for row in range(20)}
    moved = {int(np.flatnonzero(rows == row)[0]): label for row, label in reviewed.items()}
    for answers, moved_answers in (None, None), (reviewed, moved):
        risk = scan(X, labels, reviewed=answers, random_state=0)["risk"].to_numpy()
        shuffled = scan(X[rows][:, columns], labels[rows], reviewed=moved_answers, random_state=0)["risk"]
        assert shuffled.to_numpy() == pytest.approx(risk[rows], abs=1e-4)


def test_a_repeated_table_is_the_same_table():
    X, y = blobs((100, 100))
    labels = flip(y, 1, 0, 15)
    once, often = (scan(np.tile(X, (n, 1)), np.tile(labels, n), random_state=0) for n in (1, 12))
    assert once["flagged"].sum() == 15
    assert np.array_equal(often["flagged"], np.tile(once["flagged"], 12))


def test_a_common_row_keeps_its_label_in_a_poisoned_table():
    X, y = blobs((200, 200))
    common = np.tile(X[y == 1].mean(axis=0), (60, 1))
    suspects = scan(np.vstack([X, common]), np.append(flip(y, 1, 0, 30), [0] * 60), random_state=0)
    assert suspects["flagged"][:400].sum() >= 28
    assert (suspects["action"][400:] == "keep").all()


def test_lists_identical_rows_whose_labels_conflict():
    X, y = blobs((30, 30))
    X[[7, 40]], X[9], y[[3, 7, 40]], y[9] = X[3], X[8], (0, 1, 0), y[8]
    assert scan(X, y, random_state=0).attrs["conflicts"] == [[3, 7, 40]]


def test_own_probabilities_show_what_the_features_do_not():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X, labels = rng.normal(size=(1000, 3)), flip(y, 1, 0, 60)
    own = expit(rng.normal(6 * y - 3))
    assert not scan(X, labels, random_state=0)["flagged"].any()
    assert np.sum(scan(X, labels, probabilities=own, random_state=0)["flagged"] != (labels != y)) <= 4


@pytest.mark.parametrize("form", ["series", "frame", "sparse"])
def test_finds_flips_in_text(form):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    text = pd.Series([" ".join(f"w{word}" for word in rng.zipf(1.3, 15) % 300 * 2 + code) for code in y])
    X = {"series": text, "frame": text.to_frame(), "sparse": TfidfVectorizer().fit_transform(text)}[form]
    labels = flip(y, 1, 0, 40)
    assert np.sum(scan(X, labels, random_state=0)["likely_label"] != y) <= 4


def test_the_recorded_seed_repeats_the_scan():
    X, y = blobs((50, 50), spread=3)
    first = scan(X, y)
    pd.testing.assert_frame_equal(scan(X, y, random_state=first.attrs["seed"]), first, check_exact=True)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1]], [0]),
        ([[1], [2]], [0, 1]),
        (np.ones((40, 2)), [0, 1] * 20),
        (np.eye(30), [1] * 30),
        ([[0], [1]] * 20, [0, 1] * 20),
        (np.full((40, 1), np.nan), [0, 1] * 20),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_is_quiet(X, y):
    suspects = scan(X, y, random_state=0)
    assert suspects["risk"].between(0, 1).all()
    assert not suspects["flagged"].any()


def test_says_which_classes_were_too_small_to_examine():
    X, y = blobs((40, 40, 4))
    assert "too few rows to tell whether they lost any: 2" in scan(X, y, random_state=0).attrs["summary"]


def test_trusted_rows_need_no_column_that_took_a_role():
    X, y = blobs((60, 60))
    frame = pd.DataFrame(X).add_prefix("x")
    dated = frame[:80].assign(day=pd.date_range("2024-01-01", periods=80))
    suspects = scan(dated, y[:80], trusted=(frame[80:], y[80:]), random_state=0)
    assert suspects.attrs["roles"] == {"times": "day"}
    assert {"time", "trusted"} <= set(suspects.attrs["evidence"])


def test_trusted_rows_give_each_label_its_effect():
    X, y = blobs((60, 60), spread=4)
    model, trusted = timberguard.TreeClassifier(random_state=0), (X[80:], y[80:])
    effects = timberguard.flip_effects(model, X[:80], y[:80], validation=trusted)["loss_change"]
    assert effects.any()
    assert scan(X[:80], y[:80], trusted=trusted, model=model)["loss_change"].tolist() == effects.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y": [0, 1]}, "300 rows, but there are 2"),
        ({"y": np.arange(300).astype(str)}, "at most 200"),
        ({"y": np.arange(300)}, "continuous"),
        ({"source": 7}, "Valid ones: 0, 1"),
        ({"source": 1, "target": 1}, "different classes"),
        ({"trusted": [1, 2, 3]}, "a pair"),
        ({"trusted": ([[0, 0, 0]], [0, 1])}, "1 rows, but there are 2"),
        ({"reviewed": {300: 1}}, "no row 300"),
        ({"reviewed": {0: 5}}, "Valid ones: 0, 1"),
        ({"reviewed": [0, 1]}, "must map"),
        ({"probabilities": np.ones((300, 3))}, "each of the 2 classes"),
        ({"probabilities": np.ones((300, 2))}, "add up to 1"),
        ({"model": object()}, "trusted"),
    ],
)
def test_refuses_bad_input(settings, message):
    X, y = blobs((150, 150))
    with pytest.raises(InputError, match=message):
        scan(**{"X": X, "y": y} | settings)


def test_a_segment_that_one_column_marks_out_is_disputed_and_kept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = rng.random(3000) < 0.7 * expit(12 * X[:, 0])
    suspects = scan(X, y)
    assert suspects.attrs["outcome"] == "disputed" and (suspects["action"] == "keep").all()


def test_no_class_is_repaired_away():
    risk = np.r_[np.linspace(0.8, 1, 30), np.zeros(70)]
    advice = advise((np.arange(100) >= 30).astype(int), Posterior(risk, risk, np.ones(100, int)), {})
    assert np.flatnonzero(advice.relabelled).tolist() == list(range(10, 30))
