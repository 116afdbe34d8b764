import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from timberguard.evaluation.scores import refit_scores, score_predictions, summarize


@pytest.mark.parametrize("positive", [None, "a", "d"])
@pytest.mark.parametrize("seed", range(5))
def test_equals_scikit_learn(seed, positive):
    true, predicted = np.random.default_rng(seed).choice(list("abcd"), size=(2, 6))
    labels = None if positive is None else [positive]
    precision, recall, f1, _ = precision_recall_fscore_support(
        true, predicted, labels=labels, average="macro", zero_division=0
    )
    expected = {
        "accuracy": accuracy_score(true, predicted),
        "f1": f1,
        "precision": precision,
        "recall": recall,
    }
    assert score_predictions(true, predicted, positive) == pytest.approx(expected)


def test_refits_use_each_seed_and_give_a_spread():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 3)), rng.integers(2, size=80)
    runs = refit_scores(RandomForestClassifier(2), X[:40], y[:40], (X[40:], y[40:]), seeds=[1, 2, 3])
    fits = [RandomForestClassifier(2, random_state=seed).fit(X[:40], y[:40]) for seed in (1, 2, 3)]
    expected = [fit.score(X[40:], y[40:]) for fit in fits]
    summary = summarize(runs)
    assert (summary["accuracy"], summary["accuracy_sd"]) == pytest.approx(
        (np.mean(expected), np.std(expected, ddof=1))
    )
