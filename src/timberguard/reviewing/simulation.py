"""A review with the true labels as the reviewer, to measure what one achieves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.labels.scan import scan_seconds
from timberguard.models.cost import Size
from timberguard.reviewing.review import Review

_BATCH = 10


def simulate_review(
    data: Dataset, truth: NDArray[np.intp], answers: int, *, batch: int = _BATCH, **settings: Any
) -> Review:
    """A review after this many answers from the codes `truth`. Larger batches are quicker, and worse."""
    review = Review.of(data, **settings)
    for told in range(0, min(answers, len(data)), batch):
        rows = review.ask(min(batch, answers - told))
        review.tell(rows, data.labels.decode(np.asarray(truth)[rows]))
    return review


def review_seconds(size: Size, n_answers: int, batch: int = _BATCH) -> float:
    """With the scan that it starts from."""
    per_batch = 0.03 + size.rows * (1e-6 * size.classes + 2e-8 * n_answers)
    return scan_seconds(size) + -(-n_answers // batch) * per_batch
