"""The risk-based ensemble (Bena, Anisetti, Damiani, Yeun and Ardagna, 2025)."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from timberguard.data import Dataset
from timberguard.data.hashing import hash_parts, row_hashes
from timberguard.defenses import routing as routes
from timberguard.defenses.band_rules import BandRules
from timberguard.defenses.base import check_share
from timberguard.defenses.knn_sanitizer import neighbour_seconds
from timberguard.defenses.voting import VotingDefense, rows_by_part
from timberguard.diagnostics.indicators import Risks, boundary, neighborhood, position
from timberguard.encoding import as_table
from timberguard.errors import InputError, check_count, unknown
from timberguard.geometry.neighbours import Points
from timberguard.geometry.points import unit_points
from timberguard.labels.scan import scan
from timberguard.models.cost import Size, fit_seconds

Indicator = str | Callable[[Any, Any], ArrayLike]

PAPER_INDICATORS: dict[str, Callable[[Any, Any], Risks]] = {
    "boundary": boundary,
    "neighborhood": neighborhood,
    "position": position,
}
QUANTILE = 0.9
SINK_SHARE = 0.25
EVERY_PART = -1


class RiskEnsemble(VotingDefense):
    """Rate each row's risk, route the rows to disjoint parts by it, and let a model per part vote.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        The model to fit on each part. By default, a decision tree.
    n_estimators : int
        The number of parts.
    indicators : indicator, or a list or dict of them
        "boundary", "neighborhood", "position", "scan", or a function of X and y that gives each row a value
        from 0 to 1. A dict names them.
    quantile : float
        Each indicator flags its values from this quantile up.
    cutoffs : float, a float per indicator, or "reference", optional
        Flag the values from these up instead. "reference" is the band rules of the authors' code.
    aggregation : "count" or "max"
        A row's risk is the share of its flags that are raised, or whether any is.
    routing : "sink", "round-robin", "hash" or "uncapped-sink"
        A sink is the first part, and takes the riskiest rows. "hash" ignores risk.
    sink_share : float
        The largest share of any class that the sink takes. The overflow goes round-robin, and a sink
        smaller than the other parts is filled up.
    source : label, optional
        For the "scan" indicator: the true class of the flipped rows, if known.
    n_jobs : int, optional
        Threads that fit the members.
    random_state : int, optional

    Attributes
    ----------
    routes_ : DataFrame under X's index: each indicator's value and flag, the `risk` and the `part`.
        A class with fewer rows than there are parts would always be outvoted, so all parts get it: part -1.
    caught_ : bool array, true for each row sent to the sink for its risk
    estimators_, parts_ : each member, and the positions of its rows
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 15,
        *,
        indicators: Indicator | Sequence[Indicator] | Mapping[str, Indicator] = tuple(PAPER_INDICATORS),
        quantile: float = QUANTILE,
        cutoffs: float | Sequence[float] | str | None = None,
        aggregation: str = "count",
        routing: str = "sink",
        sink_share: float = SINK_SHARE,
        source: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.indicators = indicators
        self.quantile = quantile
        self.cutoffs = cutoffs
        self.aggregation = aggregation
        self.routing = routing
        self.sink_share = sink_share
        self.source = source
        self.n_jobs = n_jobs
        self.random_state = random_state

    def cost(self, size: Size) -> float:
        rating = 0.02 + neighbour_seconds(size) + 2e-7 * size.rows * size.features * size.classes
        member = fit_seconds(self._base_model(), size.with_rows(size.rows / self.n_estimators))
        return rating + self.n_estimators * member

    def _fit(self, data: Dataset) -> None:
        self._check_parameters()
        findings: dict[str, Any] = {}
        if self.routing == "hash":
            self.caught_ = np.zeros(len(data), dtype=bool)
            part = hash_parts(row_hashes(data.X), self.n_estimators)
        else:
            values, flags = self._assess(data)
            risk = routes.aggregate(flags, self.aggregation)
            findings = {**values, **flags.add_suffix("_flag"), "risk": risk}
            routing = self.routing if self.n_estimators > 1 else "round-robin"
            self.caught_ = routes.sunk_rows(routing, risk, values, data.codes, self.sink_share)
            part = routes.route(routing, self.caught_, risk, data.codes, self.n_estimators)

        is_rare = (np.bincount(data.codes) < self.n_estimators)[data.codes]
        self.caught_ &= ~is_rare
        findings["part"] = np.where(is_rare, EVERY_PART, part)
        self.routes_ = pd.DataFrame(findings).set_axis(data.index)
        shared = np.flatnonzero(is_rare)
        self._fit_members(data, [np.union1d(rows, shared) for rows in rows_by_part(part, self.n_estimators)])

    def _assess(self, data: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each indicator's values and flags."""
        indicators = self._named_indicators()
        if isinstance(self.cutoffs, str):
            flags = BandRules(as_table(data.X), seed=self.seed_).flags(data.codes)[list(indicators.values())]
            return flags.astype(np.float64), flags
        points = cache(lambda: unit_points(data))
        values = pd.DataFrame(
            {name: self._measure(name, each, data, points) for name, each in indicators.items()}
        )
        if self.cutoffs is None:
            return values, routes.above_quantile(values, self.quantile)
        return values, values >= np.broadcast_to(self.cutoffs, len(indicators))

    def _measure(
        self, name: str, indicator: Indicator, data: Dataset, points: Callable[[], Points]
    ) -> NDArray[np.float64]:
        if indicator == "scan":
            return scan(data.X, data.y, source=self.source, random_state=self.seed_)["risk"].to_numpy()
        if isinstance(indicator, str):
            return PAPER_INDICATORS[indicator](points(), data.codes)
        values = np.asarray(indicator(data.X, data.y), dtype=np.float64)
        if values.shape != data.codes.shape or not ((values >= 0) & (values <= 1)).all():
            raise InputError(f"The indicator {name!r} must give one value from 0 to 1 for each row.")
        return values

    def _named_indicators(self) -> dict[str, Indicator]:
        given = self.indicators
        if isinstance(given, Mapping):
            return dict(given)
        named: dict[str, Indicator] = {}
        for number, each in enumerate([given] if isinstance(given, str) or callable(given) else given):
            name = each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__.lower())
            named[f"{name}_{number}" if name in (*named, "risk", "part") else name] = each
        return named

    def _check_parameters(self) -> None:
        check_count("n_estimators", self.n_estimators)
        check_share("quantile", self.quantile)
        check_share("sink_share", self.sink_share)
        if self.aggregation not in routes.AGGREGATIONS:
            raise unknown("aggregation", self.aggregation, routes.AGGREGATIONS)
        if self.routing not in routes.ROUTINGS:
            raise unknown("routing", self.routing, routes.ROUTINGS)
        _check_indicators(list(self._named_indicators().values()), self.cutoffs)


def _check_indicators(indicators: list[Indicator], cutoffs: Any) -> None:
    if not indicators:
        raise InputError("At least one indicator is needed.")
    for indicator in indicators:
        if not callable(indicator) and str(indicator) not in (*PAPER_INDICATORS, "scan"):
            raise unknown("indicator", str(indicator)[:40], (*PAPER_INDICATORS, "scan", "or a function"))
    if isinstance(cutoffs, str):
        if cutoffs != "reference":
            raise unknown("cutoffs", cutoffs, ["reference", "or numbers"])
        if not all(isinstance(each, str) and each in PAPER_INDICATORS for each in indicators):
            raise InputError(f"The reference has rules only for {', '.join(PAPER_INDICATORS)}.")
    elif cutoffs is not None:
        numbers = np.ravel(cutoffs).astype(np.float64)
        if len(numbers) not in (1, len(indicators)) or not ((numbers >= 0) & (numbers <= 1)).all():
            raise InputError(f"cutoffs must be one number from 0 to 1, or {len(indicators)} of them.")
