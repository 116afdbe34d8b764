import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from timberguard import Threat
from timberguard.attacks.kernel import Grower, Kernel
from timberguard.attacks.problem import pose
from timberguard.data import Dataset


@pytest.mark.parametrize(
    ("class_weight", "spam_share"), [(None, 0.25), ("balanced", 0.5), ({"spam": 9}, 0.75), ({"spam": 0}, 0)]
)
def test_class_weights_enter_a_leaf_s_vote(class_weight, spam_share):
    X, y = np.zeros((8, 1)), ["ham"] * 6 + ["spam"] * 2
    problem = pose(RandomForestClassifier(class_weight=class_weight), Dataset.of(X, y), Threat(1), seed=0)
    kernel = Kernel(1, n_classes=2)
    kernel.add(Grower(problem, [X[:1]], 0, map).grow(problem.codes, n_trees=1, share=1))
    assert kernel.votes(problem.codes)[1, -1] == pytest.approx(spam_share, abs=1e-6)
