import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from timberguard import InputError, Threat
from timberguard.attacks import ClassRecall, Extremes, Region, WholeClasses

TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
X = np.random.default_rng(0).lognormal(size=(200, 3)) * [1, 1000, 0.001]
y = np.arange(200) % 2


@pytest.mark.parametrize("seed", range(3))
def test_a_region_is_the_rows_nearest_to_its_first_by_rank(seed):
    rows = Region(random_state=seed).run(TREE, X, y, Threat(15, source=1)).rows
    ranks = rankdata(X, axis=0)
    distances = np.where(y == 1, np.square(ranks - ranks[rows[0]]).sum(axis=1), np.inf)
    assert distances[rows].tolist() == np.sort(distances)[:15].tolist()


def test_pockets_grow_in_turn():
    line = np.arange(200.0)[:, None]
    rows = Region(pockets=2, random_state=0).run(TREE, line, y, Threat(10, source=1)).rows
    assert np.ptp(rows[::2]) == np.ptp(rows[1::2]) == 8 < abs(rows[0] - rows[1])


def test_a_region_goes_to_the_nearest_class():
    line, labels = np.arange(30.0)[:, None], np.repeat(["source", "near", "far"], 10)
    assert set(Region(random_state=0).run(TREE, line, labels, Threat(3, "source")).targets) == {"near"}


@pytest.mark.parametrize(("side", "sign"), [("low", 1), ("high", -1)])
def test_extremes_are_one_end_of_a_column_without_its_gaps(side, sign):
    frame = pd.DataFrame(X, columns=list("abc")).assign(b=lambda rows: rows["b"].mask(rows.index < 20))
    rows = Extremes("b", side).run(TREE, frame, y, Threat(9, source=1)).rows
    assert rows.tolist() == (sign * frame["b"][y == 1]).nsmallest(9).index.tolist()


def test_extremes_fill_one_category_first():
    frame = pd.DataFrame({"town": np.repeat(list("abcd"), 50), "x": X[:, 0]})
    rows = Extremes("town", random_state=0).run(TREE, frame, y, Threat(30, source=1)).rows
    assert frame["town"][rows].value_counts().tolist() == [25, 5]
    with pytest.raises(InputError, match="Unknown column 'city'"):
        Extremes("city").run(TREE, frame, y, Threat(1))


@pytest.mark.parametrize(
    ("attack", "goal", "lost"),
    [
        (WholeClasses(), None, [0, 10, 5, 20]),
        (WholeClasses(0.7), None, [0, 7, 14, 14]),
        (WholeClasses(), ClassRecall(2), [0, 0, 35, 0]),
    ],
)
def test_whole_classes_go_smallest_first(attack, goal, lost):
    labels = np.repeat([0, 1, 2, 3], [120, 10, 50, 20])
    poisoning = attack.run(TREE, X, labels, Threat(35), goal=goal)
    assert np.bincount(poisoning.sources, minlength=4).tolist() == lost
    assert set(poisoning.targets) == {0}


@pytest.mark.parametrize("kind", [Region, WholeClasses])
def test_a_sparse_table_gives_the_same_flips(kind):
    holes = X * (np.median(X, axis=0) < X)
    one, other = (
        kind(random_state=0).run(TREE, table, y, Threat(9, 1)) for table in (holes, sparse.csr_array(holes))
    )
    assert one.rows.tolist() == other.rows.tolist()
