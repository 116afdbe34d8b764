import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs, make_classification
from sklearn.metrics import average_precision_score

import timberguard
from timberguard import InputError, scan


def flip(y, source, target, count):
    rows = np.random.default_rng(0).choice(np.flatnonzero(y == source), count, replace=False)
    labels = y.copy()
    labels[rows] = target
    return labels


def blobs(sizes, centres=((0, 0), (8, 0), (0, 8)), spread=1.0):
    return make_blobs(sizes, centers=centres[: len(sizes)], cluster_std=spread, random_state=0)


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
    assert suspects["risk"].max() <= 0.5
    assert not suspects["flagged"].any()
    assert suspects.attrs["estimated_flips"] == 0
    assert "No evidence" in suspects.attrs["summary"]
    assert "not proof" in suspects.attrs["summary"]


@pytest.mark.parametrize("sizes", [(300, 300), (500, 100)])
def test_overlap_is_not_taken_for_flips(sizes):
    assert not scan(*blobs(sizes, spread=4), random_state=0)["flagged"].any()


def test_flips_both_ways_and_a_known_direction():
    X, y = blobs((100, 100))
    labels = np.where(np.arange(200) % 10 == 0, 1 - y, y)
    assert (scan(X, labels, random_state=0)["likely_label"] != y).sum() <= 1
    told = scan(X, labels, source=1, random_state=0)
    assert (told["flagged"] != ((y == 1) & (labels == 0))).sum() <= 1
    assert not told["risk"][labels == 1].any()
    assert scan(X, labels, target=0, random_state=0)["flagged"].equals(told["flagged"])


def test_finds_flips_that_spare_the_core_of_the_class():
    X, y = blobs((500, 500))
    outer = np.flatnonzero((y == 1) & (X[:, 0] < 8))
    labels = y.copy()
    labels[outer[np.arange(len(outer)) % 3 > 0]] = 0
    suspects = scan(X, labels, random_state=0)
    assert pairs(suspects) == [(1, 0)]
    assert (suspects["likely_label"] != y).sum() < (labels != y).sum() / 10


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


def test_a_named_class_is_restored_though_outnumbered_at_its_core():
    X, y = blobs((2700, 600), spread=4)
    labels = flip(y, 1, 0, 400)
    assert not scan(X, y, source=1, random_state=0)["flagged"].any()
    suspects = scan(X, labels, source=1, random_state=0)
    assert (suspects["likely_label"] != y).sum() < 300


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
    indicators = suspects[["kernel_fine", "kernel_medium", "kernel_broad", "trees"]]
    assert (indicators[suspects["flagged"]].mean() > indicators.mean()).all()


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


def test_trusted_rows_expose_flips_that_pass_for_overlap():
    X, y = blobs((600, 600), spread=4.5)
    labels, trusted = flip(y[:800], 1, 0, 80), (X[800:], y[800:])
    assert not scan(X[:800], labels, random_state=0)["flagged"].any()
    suspects = scan(X[:800], labels, trusted=trusted, random_state=0)
    assert pairs(suspects) == [(1, 0)]
    assert suspects.attrs["estimated_flips"] == pytest.approx(80, abs=25)


def test_trusted_rows_clear_a_class_that_mixes_by_nature():
    X, y = blobs((400, 400))
    natural = flip(y, 1, 0, 120)
    assert scan(X[:500], natural[:500], random_state=0)["flagged"].any()
    suspects = scan(X[:500], natural[:500], trusted=(X[500:], natural[500:]), random_state=0)
    assert not suspects["flagged"].any()


def test_trusted_rows_give_each_label_its_effect():
    X, y = blobs((60, 60), spread=4)
    model, trusted = timberguard.TreeClassifier(random_state=0), (X[80:], y[80:])
    effects = timberguard.flip_effects(model, X[:80], y[:80], validation=trusted)["loss_change"]
    assert effects.any()
    assert scan(X[:80], y[:80], trusted=trusted, model=model)["loss_change"].tolist() == effects.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y": [0, 1]}, "300 rows, but y has 2"),
        ({"y": np.arange(300)}, "at most 200"),
        ({"source": 7}, "Valid ones: 0, 1"),
        ({"source": 1, "target": 1}, "different classes"),
        ({"trusted": [1, 2, 3]}, "a pair"),
        ({"trusted": ([[0, 0]], [0, 1])}, "1 trusted rows, but 2"),
        ({"model": object()}, "trusted"),
    ],
)
def test_refuses_bad_input(settings, message):
    X, y = blobs((150, 150))
    with pytest.raises(InputError, match=message):
        scan(**{"X": X, "y": y} | settings)
