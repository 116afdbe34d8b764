"""What each entry point takes: votes without features only for a scan, and a continuous target never."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeClassifier

import timberguard as tg
from timberguard.data import Dataset
from timberguard.defenses import HashBagging, LabelRepair

ITEM, WHO = np.repeat(np.arange(100), 5), np.tile(np.arange(5), 100)
VOTES = pd.Series((ITEM % 2) ^ (WHO == 0), index=np.arange(500) + 1000)
MODEL, THREAT = DecisionTreeClassifier(), tg.Threat(5)
WITH_A_MODEL = {
    "audit": lambda X, y, **roles: tg.audit(MODEL, X, y, **roles),
    "repair": lambda X, y, **roles: LabelRepair().fit(X, y, **roles),
    "trace": lambda X, y, **roles: tg.trace(MODEL, X, y, [[0]], 0, **roles),
}


def test_votes_need_no_feature():
    suspects = tg.scan(None, VOTES, reporters=WHO, groups=ITEM)
    assert suspects.index.equals(VOTES.index)
    assert suspects["risk"][WHO == 0].min() > suspects["risk"][WHO != 0].max()
    assert tg.rate_reporters(None, VOTES, WHO, groups=ITEM).index[0] == 0
    assert len(tg.Review(None, VOTES, reporters=WHO, groups=ITEM).ask(3)) == 3
    with pytest.raises(tg.InputError, match="groups="):
        tg.scan(None, VOTES, reporters=WHO)


@pytest.mark.parametrize("item", ["task", "image_id"])
def test_the_roles_of_bare_votes_are_guessed(item):
    found = tg.scan(pd.DataFrame({item: ITEM, "worker": WHO}), VOTES).attrs
    assert found["left_out"] == {"worker": "reporter", item: "group"}


@pytest.mark.parametrize("run", WITH_A_MODEL.values(), ids=WITH_A_MODEL)
def test_a_model_needs_a_feature(run):
    with pytest.raises(tg.InputError, match="no feature"):
        run(None, VOTES, reporters=WHO, groups=ITEM)
    with pytest.raises(tg.InputError, match="no feature"):
        run(pd.DataFrame({"task": ITEM, "worker": WHO}), VOTES)


@pytest.mark.parametrize("scale", [1, 0.01], ids=["whole", "fractions"])
@pytest.mark.parametrize(
    "run",
    [
        *WITH_A_MODEL.values(),
        tg.scan,
        tg.Review,
        HashBagging().fit,
        lambda X, y: tg.rate_reporters(X, y, np.arange(len(y)) % 5),
        lambda X, y: tg.flip_effects(tg.TreeClassifier(), X, y),
    ],
)
def test_a_continuous_target_is_refused(run, scale):
    X, y = load_diabetes(return_X_y=True)
    with pytest.raises(tg.InputError, match="continuous"):
        run(X, y.astype(int) * scale)


@pytest.mark.parametrize(
    "y",
    [np.repeat(np.arange(300), [1, 9] * 150), np.arange(1500) % 150 * 37, np.arange(500) % 9 / 2],
    ids=["long tail", "codes", "half stars"],
)
def test_many_classes_are_not_continuous(y):
    assert len(Dataset.of(np.ones((len(y), 1)), y).classes) == len(set(y))
