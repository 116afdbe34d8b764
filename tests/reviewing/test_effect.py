import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier

from timberguard import InputError, Review

X, CLUSTER = make_blobs(300, 4, centers=6, cluster_std=0.8, random_state=1)
TRUTH = np.array(["ham", "spam"])[CLUSTER % 2]
GIVEN = np.where(CLUSTER == 4, "spam", TRUTH)
MEMORISER = KNeighborsClassifier(1)


def test_the_repair_mends_the_model_on_checked_rows():
    review = Review(pd.DataFrame(X, index=range(1000, 1300)), GIVEN, random_state=0)
    for _ in range(5):
        rows = review.ask(10)
        review.tell(rows, TRUTH[rows])
    effect = review.effect_on(MEMORISER)
    rows = effect.index - 1000
    assert (effect["answer"] == TRUTH[rows]).all() and (effect["after"] == TRUTH[rows]).all()
    assert (effect["before"] == GIVEN[rows]).all() and (GIVEN != TRUTH)[rows].any()
    assert set(rows[effect["at_random"]]) == {draw.row for draw in review.draws}


def test_no_row_is_scored_by_a_model_or_a_repair_that_knew_its_answer():
    """Only the answers for one row and its copies show that its cluster was flipped."""
    row, other = np.flatnonzero(CLUSTER == 4)[0], np.flatnonzero(CLUSTER == 0)[0]
    rows = np.r_[:300, [row] * 8]
    reviewed = dict.fromkeys(range(300, 308), "ham") | {other: "ham", row: None}
    review = Review(X[rows], GIVEN[rows], reviewed=reviewed, random_state=0)
    assert review.suspects["flagged"].sum() > 20
    assert review.effect_on(MEMORISER)["after"].tolist() == ["ham"] + ["spam"] * 8


def test_no_row_is_scored_by_a_model_that_saw_its_label():
    given = np.where(np.arange(300) < 5, np.where(TRUTH == "ham", "spam", "ham"), TRUTH)
    review = Review(X, given, reviewed=dict(enumerate(TRUTH[:5])), random_state=0)
    assert np.sum(review.effect_on(MEMORISER)["before"] == TRUTH[:5]) >= 4


def test_one_checked_row_is_too_few():
    with pytest.raises(InputError, match="at least two"):
        Review(X, GIVEN, reviewed={0: "ham"}).effect_on(MEMORISER)
