"""Once two sets of rows are known to differ: which new labels changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from timberguard.labels.evidence.difference import Difference, Sides
from timberguard.labels.evidence.other_rows import softened, with_copies
from timberguard.labels.predictions import OutOfFoldPredictor


def expected_from(
    predictor: OutOfFoldPredictor, codes: NDArray[np.intp], side: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Each row's label as one side would give it."""
    expected = predictor.predict(codes, training=side)
    return softened(with_copies(expected, codes, predictor.point, side))


@dataclass(frozen=True)
class Change:
    risk: NDArray[np.float64]
    """That a new row's label is not the one that it would have had among the old rows."""
    likely: NDArray[np.intp]

    @classmethod
    def between(
        cls, predictor: OutOfFoldPredictor, codes: NDArray[np.intp], sides: Sides, difference: Difference
    ) -> Self:
        """If a label is r times as common among new rows as among old ones, 1 - 1/r of them changed.

        Unless copies show it directly, the ratio is calibrated by how well it tells new rows from old.
        """
        rows = np.arange(len(codes))
        new, old = (expected_from(predictor, codes, side) for side in sides)
        signs = np.column_stack(
            [np.log(new[rows, codes] / old[rows, codes]).clip(0), -np.log(old[rows, codes])]
        )
        risk, base = -np.expm1(-signs[:, 0]), logit(difference.propensity.clip(1e-6, 1 - 1e-6))
        for code in np.unique(codes[sides.new]):
            part = (codes == code) & (sides.new | sides.old) & ~difference.paired
            slopes = _slopes(signs[part], sides.new[part], base[part])
            risk[part] = -np.expm1(-signs[part] @ slopes)
        old[rows, codes] = 0
        return cls(risk * sides.new, old.argmax(axis=1))


def _slopes(signs: np.ndarray, is_new: NDArray[np.bool_], base: np.ndarray) -> np.ndarray:
    """Logistic regression on top of `base`, with no negative slope and a pull towards zero."""

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = base + signs @ slopes
        value = np.logaddexp(0, logits).sum() - logits[is_new].sum() + slopes @ slopes
        return value, signs.T @ (expit(logits) - is_new) + 2 * slopes

    return minimize(loss, np.zeros(signs.shape[1]), jac=True, bounds=[(0, None)] * signs.shape[1]).x.round(6)
