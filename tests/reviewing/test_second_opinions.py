import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from timberguard import InputError, Review, scan
from timberguard.labels.answers.reviewer import PRIOR_RATE, error_rate

X, CLUSTER = make_blobs(600, 4, centers=10, cluster_std=0.8, random_state=1)
TRUTH = CLUSTER % 2
FLIPPED = np.flatnonzero(CLUSTER == 4)
GIVEN = np.where(CLUSTER == 4, 1, TRUTH)
HONEST = np.flatnonzero(CLUSTER % 2 == 1)


def risk_of_flipped(reviewed):
    return scan(X, GIVEN, reviewed=reviewed)["risk"].to_numpy()[FLIPPED[10:]].mean()


def test_an_answer_stands_until_it_is_outvoted():
    review, row = Review(X, GIVEN, random_state=0), HONEST[0]
    for opinion, standing in [(None, 1), (0, 0), (1, 0), (None, 0), (1, 1)]:
        review.tell(row, [opinion], again=True)
        assert review.suspects["likely_label"][row] == standing
    assert review.reviewed == {row: [None, 0, 1, None, 1]}
    pd.testing.assert_frame_equal(scan(X, GIVEN, reviewed=review.reviewed), review.suspects)


def test_telling_an_answer_twice_is_no_second_opinion():
    review = Review(X, GIVEN, reviewed={3: 0}, random_state=0)
    review.tell(3, 0)
    assert review.reviewed == {3: 0}
    with pytest.raises(InputError, match="again=True"):
        review.tell(3, 1)


def test_an_answer_moves_other_rows_by_the_opinions_behind_it():
    split, lone, seconded = (risk_of_flipped({FLIPPED[0]: said}) for said in ([0, 1], 0, [0, 0]))
    assert split + 0.01 < lone < seconded - 0.01


def test_the_answers_of_a_reviewer_who_often_errs_move_less():
    found = dict.fromkeys(FLIPPED[:3], 0)
    careful, careless = (
        dict.fromkeys(np.flatnonzero(GIVEN == 0)[:60], said) for said in ([0] * 3, [0, 1, 0])
    )
    assert risk_of_flipped(found | careless) < risk_of_flipped(found | careful) - 0.05


@pytest.mark.parametrize("rate", [0.0, 0.15])
def test_second_opinions_reveal_the_error_rate(rate):
    rng, review = np.random.default_rng(0), Review(X, GIVEN, random_state=0)
    for _ in range(2):
        review.tell(range(300), TRUTH[:300] ^ (rng.random(300) < rate), again=True)
    assert review.error_rate == pytest.approx(rate, abs=0.05)


def test_lone_answers_against_long_odds_raise_the_error_rate():
    calls_wrong = np.arange(100) < 15
    votes = np.array([calls_wrong, ~calls_wrong], int)
    assert error_rate(votes, np.full(100, -8)) > 0.1
    assert error_rate(votes, np.where(calls_wrong, 8, -8)) < PRIOR_RATE


def test_a_slip_is_asked_again_first_and_until_two_opinions_agree():
    rows = [*HONEST[:60], *FLIPPED[:6]]
    slip = HONEST[30]
    review = Review(X, GIVEN, reviewed={row: TRUTH[row] for row in rows} | {slip: 0}, random_state=0)
    assert review.suspects["likely_label"][slip] == 0
    for _ in range(2):
        assert slip in review.ask_again(3)
        review.tell(slip, 1, again=True)
    assert set(review.ask_again(100)) == set(rows) - {slip}
    assert review.suspects["likely_label"][slip] == 1
    assert (review.suspects["likely_label"] != TRUTH).sum() <= 2


def test_the_bound_bets_on_repairs_that_no_later_opinion_has_shaped():
    review = Review(X, GIVEN, reviewed=dict.fromkeys(FLIPPED[:8], 1), random_state=0)
    rows = review.ask(100, at_random=True)
    review.tell(rows, TRUTH[rows])
    review.bound()
    review.tell([*FLIPPED[:8]] * 2, [0] * 16, again=True)
    resumed = Review(X, GIVEN, reviewed=review.reviewed, draws=review.draws, random_state=0)
    assert resumed.bound() == review.bound() > 40  # The repair of that moment missed the flipped cluster.
