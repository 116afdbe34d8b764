"""Predictions of each row's label from the other rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from timberguard.geometry.one_thread import one_thread
from timberguard.geometry.points import place
from timberguard.labels.predictions.calibration import fit_blend
from timberguard.labels.predictions.forest import LeafSmoother
from timberguard.labels.predictions.kernel import KERNEL_CELLS, Floats, KernelSmoother

_FOLDS = 5


class OutOfFoldPredictor:
    """Three views of a table: a fine kernel fit, a broad one, and randomised trees.

    All are linear in the labels, so that another labelling costs a few matrix products. Identical rows
    are one *point*: they teach as one, and are left out together. Nothing depends on the order of the rows
    or the columns.

    Attributes
    ----------
    points, point, origins : see `Placement`
    kernel, forest : the smoothers, which work on points
    """

    def __init__(
        self, X: Any, codes: NDArray[np.intp], n_classes: int, seed: int, kernel_cells: int = KERNEL_CELLS
    ) -> None:
        rng = np.random.default_rng(seed)
        self.n_classes = n_classes
        with one_thread():
            self.points, self.point, self.origins = place(X)
            counts = sparse.csr_array(
                (np.ones(len(codes)), (self.point, codes)), (len(self.points), n_classes)
            )
            commonest = counts.toarray().argmax(axis=1)
            self.forest = LeafSmoother(self.points, commonest, rng)
            self.kernel = KernelSmoother(self.points, rng, kernel_cells)

    def predict(self, labels: np.ndarray, *, training: Any = None) -> Floats:
        """Calibrated probabilities of each row's label: (rows, classes).

        Parameters
        ----------
        labels : class codes, or shares of the shape (rows, classes)
        training : mask, or weights from 0 to 1, optional
            The rows to learn from. All rows get a prediction.
        """
        shares = np.eye(self.n_classes, dtype=np.float32)[labels] if labels.ndim == 1 else labels
        weights = np.ones(len(shares), np.float32) if training is None else np.asarray(training, np.float32)
        with one_thread():
            views = self.views(*self._by_point(shares, weights))[:, self.point]
            order = np.lexsort((shares.argmax(axis=1), self.point))
            order = order[weights[order] > 0] if weights.any() else order
            return fit_blend(views[:, order], (shares * weights[:, None])[order]).probabilities(views)

    def views_apart(
        self, codes: NDArray[np.intp], training: NDArray[np.bool_], groups: NDArray[np.intp]
    ) -> Floats:
        """(views, rows, classes), each row without any row of its group. Groups share five folds in turn."""
        shares = np.eye(self.n_classes, dtype=np.float32)[codes]
        views = np.empty((3, *shares.shape), np.float32)
        for fold in np.unique(groups % _FOLDS):
            inside = groups % _FOLDS == fold
            taught = self._by_point(shares, (training & ~inside).astype(np.float32))
            views[:, inside] = self.views(*taught, self.point[inside])
        return views

    def views(self, shares: Floats, weights: Floats | None = None, wanted: Any = None) -> Floats:
        """From each point's share of each class, the scores (views, points or wanted points, classes)."""
        weights = np.ones(len(shares), np.float32) if weights is None else weights
        mean = (np.average(shares, axis=0, weights=weights + 1e-9)).astype(np.float32)
        lines = slice(None) if wanted is None else wanted
        if weights.min() == 1:
            kernel = self.kernel.predict(shares - mean)[:, lines]
        else:
            kernel = self.kernel.predict_weighted(shares - mean, weights, np.arange(len(shares))[lines])
        trees = (mean + self.forest.predict(shares - mean, weights)[lines]).clip(0)
        return np.concatenate([2 * kernel, np.log(trees + 0.02)[None] / 2])

    def _by_point(self, shares: Floats, weights: Floats) -> tuple[Floats, Floats]:
        rows = np.arange(len(self.point))
        copies = sparse.csr_array((weights, (self.point, rows)), (len(self.points), len(rows)))
        totals = copies.sum(axis=1)
        return (copies @ shares / totals.clip(1e-9)[:, None]).astype(np.float32), totals.clip(0, 1)
