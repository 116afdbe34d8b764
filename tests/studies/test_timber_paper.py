import pytest
from sklearn.datasets import make_classification

from timberguard.runner import Runner
from timberguard.studies.datasets import paper_split
from timberguard.studies.timber_paper import cells, run
from timberguard.studies.timber_paper.cells import Victim
from timberguard.trees.forest import ForestClassifier

SPLITS = {"breast": paper_split(*make_classification(75, 5, flip_y=0.2, random_state=0), seed=0)}
VICTIM = Victim("breast", "forest", n_trees=3, depth=2, seed=0)


@pytest.mark.parametrize("attack", ["Timber", "GES"])
def test_the_engine_gives_the_flips_of_a_full_run(attack):
    engine = cells.run_attack(SPLITS, VICTIM, attack)
    full = cells.time_refits(SPLITS, VICTIM, attack == "GES", engine["refits"], allowance=float("inf"))
    assert full["rows"].tolist() == engine["rows"].tolist()


def test_the_refits_counted_are_those_of_a_plain_loop():
    X, _, clean, _ = SPLITS["breast"]
    labels, refits = clean.copy(), 0

    def loss(flipped):
        model = ForestClassifier(3, max_depth=2, criterion="entropy", bootstrap=False, random_state=0)
        return (model.fit(X, cells._flipped(labels, flipped)).predict(X) != clean).sum()

    for _ in range(6):
        before, losses = loss([]), {}
        for row in labels.nonzero()[0]:
            losses[row] = loss([row])
            if losses[row] > before:
                break
        refits += len(losses)
        labels[max(losses, key=losses.get)] = 0
    assert cells.run_attack(SPLITS, VICTIM, "GES")["refits"] == refits
    assert cells.run_attack(SPLITS, VICTIM, "Timber")["refits"] == sum(
        clean.sum() - done for done in range(6)
    )


def test_a_run_beyond_the_allowance_is_extrapolated():
    assert cells.time_refits(SPLITS, VICTIM, False, refits=10**9, allowance=60)["rows"] is None


def test_the_grid_search_takes_the_best_forest():
    splits = {"breast": paper_split(*make_classification(500, 8, n_informative=6, random_state=0), seed=0)}
    size, depth = run._search_forests(Runner(), splits, quick=True, seed=0)["breast"]
    rivals = [
        VICTIM._replace(n_trees=n, depth=d) for n, d in [(size, depth), (2, 2), (2, 7), (15, 2), (15, 7)]
    ]
    chosen, *others = cells.validate_forests(splits, rivals)
    assert chosen == max(others) > min(others)
