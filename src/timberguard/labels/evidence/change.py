"""Once two sets of rows are known to differ: which new labels changed, and where."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from timberguard.data import Dataset
from timberguard.labels.evidence.difference import Difference, Sides
from timberguard.labels.evidence.other_rows import softened, with_votes
from timberguard.labels.predictions import OutOfFoldPredictor
from timberguard.rules.describing import Description, describe, rule_details
from timberguard.storage import plain

_DOUBTFUL = 1 / 3


def expected_from(
    predictor: OutOfFoldPredictor, codes: NDArray[np.intp], side: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Each row's label as one side would give it."""
    expected = predictor.predict(codes, training=side)
    return softened(with_votes(expected, codes, predictor.point, np.arange(len(codes)), side))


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


@dataclass(frozen=True)
class ChangedRegion:
    """The main direction of a change, and a rule for the rows that it took."""

    source: int
    target: int
    where: Description | None
    estimated_wrong: int

    @classmethod
    def of(cls, data: Dataset, risk: np.ndarray, likely: NDArray[np.intp], among: NDArray[np.bool_]) -> Self:
        n_classes = len(data.classes)
        flows = np.bincount(likely * n_classes + data.codes, risk**2)
        source, target = divmod(int(flows.argmax()), n_classes)
        taken = (likely == source) & (data.codes == target) & (risk > min(_DOUBTFUL, risk.max() / 2))
        return cls(source, target, describe(data, taken, among), round(risk.sum()))

    def sentence(self, data: Dataset) -> str:
        where = "" if self.where is None else f", {self.where.phrase()}"
        source, target = data.classes[[self.source, self.target]]
        return f"About {self.estimated_wrong:,} labels changed, mainly from {source} to {target}{where}."

    def details(self, new: Dataset, old: Dataset) -> dict[str, Any]:
        """With the rows of each side inside the rule and outside, and the share that has the target label."""
        shares = []
        for side, data in ("old", old), ("new", new):
            inside = np.ones(len(data), dtype=bool) if self.where is None else self.where.rule.mask(data.X)
            for is_inside in True, False:
                labels = data.codes[inside == is_inside] == self.target
                share = float(labels.mean()) if len(labels) else None
                shares.append({"side": side, "inside": is_inside, "rows": len(labels), "target_share": share})
        source, target = plain(new.classes[[self.source, self.target]])
        found = {"source": source, "target": target, "estimated_wrong": self.estimated_wrong}
        return found | rule_details(self.where) | {"shares": shares}


def _slopes(signs: np.ndarray, is_new: NDArray[np.bool_], base: np.ndarray) -> np.ndarray:
    """Logistic regression on top of `base`, with no negative slope and a pull towards zero."""

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = base + signs @ slopes
        value = np.logaddexp(0, logits).sum() - logits[is_new].sum() + slopes @ slopes
        return value, signs.T @ (expit(logits) - is_new) + 2 * slopes

    return minimize(loss, np.zeros(signs.shape[1]), jac=True, bounds=[(0, None)] * signs.shape[1]).x.round(6)
