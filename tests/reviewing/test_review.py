import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs

from timberguard import InputError, Review, scan
from timberguard.data import Dataset
from timberguard.labels.model.posterior import Posterior
from timberguard.labels.scan.advice import advise
from timberguard.reviewing.bound import Draw, sample_of
from timberguard.reviewing.simulation import simulate_review

X, CLUSTER = make_blobs(600, 4, centers=10, cluster_std=0.8, random_state=1)
TRUTH = CLUSTER % 3
GIVEN = np.where(CLUSTER == 4, 0, TRUTH)  # A whole cluster is flipped, so the labels look honest.


def answer(review, count, truth=TRUTH, **settings):
    rows = review.ask(count, **settings)
    review.tell(rows, truth[rows])
    return rows


def test_answers_undo_a_region_that_the_scan_cannot_see():
    assert not scan(X, GIVEN, random_state=0)["flagged"].any()
    review = simulate_review(Dataset.of(X, GIVEN), TRUTH, 100, seed=0)
    assert np.sum(review.result.repaired().codes != TRUTH) <= 2
    assert review.suspects.attrs["outcome"] == "poisoned"
    assert review.suspects["reviewed"].sum() == 100
    assert review.done
    pd.testing.assert_frame_equal(scan(X, GIVEN, reviewed=review.reviewed, random_state=0), review.suspects)


def test_right_labels_are_never_changed_by_a_review():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3))
    y = (rng.random(400) < expit(rows[:, 0] - 2)).astype(int)
    review = Review(rows, y, random_state=0)
    for _ in range(6):
        assert not review.done
        answer(review, 10, y)
        assert (review.suspects["action"] == "keep").all()
    assert review.done
    assert "unlikely" in review.advice


def test_every_row_is_asked_once_and_answers_are_final():
    review, asked = Review(X[:45], GIVEN[:45], first=[5, 3], random_state=0), []
    assert review.ask(10).tolist() == review.ask(10).tolist()
    while len(rows := review.ask(10)):
        review.tell(rows, [None if row == 3 else TRUTH[row] for row in rows])
        asked += rows.tolist()
    assert asked[:2] == [5, 3]
    assert sorted(asked) == list(range(45))
    assert np.array_equal(np.delete(review.suspects["likely_label"], 3), np.delete(TRUTH[:45], 3))
    assert review.bound() == 1
    review.tell(5, TRUTH[5])
    with pytest.raises(InputError, match="final"):
        review.tell([5], [(TRUTH[5] + 1) % 3])


def test_a_review_resumes_exactly():
    review = Review(X, GIVEN)
    for _ in range(3):
        answer(review, 10)
    waiting = review.ask(10)
    resumed = Review(X, GIVEN, reviewed=review.reviewed, draws=review.draws, random_state=review.seed)
    assert resumed.ask(10).tolist() == waiting.tolist()
    assert resumed.bound() == review.bound()
    with pytest.raises(InputError, match="draws does not fit"):
        Review(X, GIVEN, draws=review.draws)


def test_a_series_of_answers_goes_by_the_index():
    frame = pd.DataFrame(X[:60], index=range(60, 0, -1))
    suspects = scan(frame, TRUTH[:60], reviewed=pd.Series({60: (TRUTH[0] + 1) % 3}), random_state=0)
    assert suspects["flagged"].iloc[0]


def test_the_checks_that_a_bound_needs_do_reach_it():
    review = Review(X, TRUTH, random_state=0)
    assert review.bound() == 600
    answer(review, 20)
    needed = review.checks_needed(0.03)
    assert 80 < needed < 110
    answer(review, needed - 1, at_random=True)
    assert review.bound() > 18
    answer(review, 1, at_random=True)
    assert review.bound() <= 18


def test_a_skipped_draw_stops_the_sample():
    review = Review(X, TRUTH, random_state=0)
    rows = review.ask(50, at_random=True)
    review.tell(rows[1:], TRUTH[rows[1:]])
    assert review.bound() == 551
    assert answer(review, 1, at_random=True) == rows[:1]
    assert review.bound() < 50


def test_the_bound_holds_under_repeated_looks_at_a_repair_that_overfits():
    """Each error that is found makes this repair spoil five other labels."""
    rng, misses = np.random.default_rng(0), 0
    for _ in range(150):
        answers, draws, wrong = {}, [], rng.random(300) < 0.05
        repairs, missed = [wrong.astype(int)], False
        for row in rng.permutation(300)[:80].tolist():
            draws.append(Draw(row, len(answers)))
            answers[row], labels = 0, repairs[-1].copy()
            labels[rng.choice(300, 5 * labels[row])] = 1
            labels[list(answers)] = 0
            repairs.append(labels)
            if len(answers) % 10 == 0:
                missed |= sample_of(draws, answers, repairs.__getitem__, labels).bound(0.7) < labels.sum()
        misses += missed
    assert 0 < misses <= 0.3 * 150


def test_questions_go_to_scattered_errors_that_the_repair_has_missed():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 6))
    truth = (rows[:, 0] + rng.normal(size=1000) / 4 > 0).astype(int)
    given = truth ^ (rng.random(1000) < 0.02)
    review = simulate_review(Dataset.of(rows, given), truth, 50, seed=0)
    assert review.result.evidence["answers"].details["wrong"] >= (given != truth).sum() / 2


def test_questions_about_votes_go_to_uncertain_items_once_each():
    item, who = np.divmod(np.arange(500), 5)
    given = (item % 2) ^ ((item < 8) & ((who + item) % 5 < 2))
    asked = Review(None, given, reporters=who, groups=item, random_state=0).ask(10)
    assert len(set(item[asked])) == 10 and set(item[asked]) >= set(range(8))


def test_a_row_that_is_only_probably_wrong_is_dropped():
    chances = np.r_[0.9, 0.6, 0.3, np.zeros(20)]
    advice = advise(np.zeros(23, int), Posterior(chances, chances, np.ones(23, int)), {})
    assert [np.flatnonzero(mask).tolist() for mask in advice] == [[0, 1], [0], [1, 2]]


def test_all_kinds_of_evidence_work_together():
    rng = np.random.default_rng(0)
    who, days = (
        rng.choice(["a", "b", "c", "d", None], 450),
        pd.date_range("2024-01-01", periods=450).to_series(),
    )
    given = np.where((who == "c") & (rng.random(450) < 0.5), (TRUTH[:450] + 1) % 3, TRUTH[:450])
    known = {"reporters": who, "times": days.mask(rng.random(450) < 0.1), "trusted": (X[450:], TRUTH[450:])}
    review = Review(X[:450], given, **known, random_state=0)
    answer(review, 20)
    assert {"labels", "reporters", "time", "trusted", "answers"} <= set(review.result.evidence)
    assert np.sum(review.suspects["likely_label"] != TRUTH[:450]) <= 3
