import numpy as np
import pytest
from sklearn import metrics as reference

from timberguard import InputError
from timberguard.data import Dataset
from timberguard.scoring.metrics import Predictions, metric_named


def answers(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(n_classes), rng.integers(0, n_classes, 200)]
    votes = rng.integers(1, 4, (len(truth), n_classes)) + np.eye(n_classes)[truth]  # with many ties
    chances = votes / votes.sum(axis=1, keepdims=True)
    return Predictions(Dataset.of(truth[:, None], truth), chances.argmax(axis=1), chances)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_each_equals_scikit_learns(seed, n_classes):
    said = answers(seed, n_classes)
    truth, predicted, chances = said.truth, said.predicted, said.probabilities
    alarms, hits, _ = reference.roc_curve(truth == 1, chances[:, 1], drop_intermediate=False)
    expected = {
        "accuracy": reference.accuracy_score(truth, predicted),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted),
        "log_loss": reference.log_loss(truth, chances),
        "f1": reference.f1_score(truth == 1, predicted == 1),
        "precision": reference.precision_score(truth == 1, predicted == 1),
        "recall": reference.recall_score(truth == 1, predicted == 1),
        "pr_auc": reference.average_precision_score(truth == 1, chances[:, 1]),
        "roc_auc": reference.roc_auc_score(truth == 1, chances[:, 1]),
        "recall@20%fpr": hits[alarms <= 0.2].max(),
        "f1_macro": reference.f1_score(truth, predicted, average="macro"),
        "neg_log_loss": -reference.log_loss(truth, chances),
    }
    assert {name: metric_named(name).score(said, 1) for name in expected} == pytest.approx(expected)
    assert metric_named("f1").score(said) == pytest.approx(expected["f1_macro"])


def test_a_scorer_counts_only_the_rows_that_count():
    said = answers(0, 2).among(np.arange(50))
    metric = metric_named(reference.make_scorer(reference.fbeta_score, beta=2))
    expected = reference.fbeta_score(said.truth, said.predicted[:50], beta=2)
    assert (metric.name, metric.needs, metric.score(said)) == (
        "fbeta_score",
        "labels",
        pytest.approx(expected),
    )


def test_a_class_without_rows_has_no_score_and_no_part_in_the_mean():
    said = Predictions(Dataset.of([[0], [0], [0]], [0, 1, 2]).take([0, 1]), np.array([0, 2]))
    assert np.isnan(metric_named("f1").score(said, 2)) and metric_named("f1").score(said) == 0.5


@pytest.mark.parametrize("name", ["auc", "recall@200%fpr", None])
def test_an_unknown_metric_is_refused(name):
    with pytest.raises(InputError):
        metric_named(name)
