"""The four scores that both papers report."""

import numpy as np

from timberguard.data import Dataset
from timberguard.scoring.metrics import STANDARD, Answers
from timberguard.studies.datasets import ATTACKED_CLASS


def paper_scores(y_true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy, and the F1, precision and recall of the attacked class. The labels are 0 and 1."""
    answers = Answers(Dataset.of(y_true[:, None], y_true), np.asarray(predicted, dtype=np.intp))
    return {metric.name: metric.score(answers, ATTACKED_CLASS) for metric in STANDARD}
