"""The account of an incident: who, since when, where, and what its rows would do to the user's model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.guarding.judging.expected import folds_of
from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.judging.settling import core_of
from timberguard.guarding.state.records import NO_ANSWER, Effect, Incident, Step
from timberguard.labels.evidence.onset import shown_time
from timberguard.rules.describing import describe, rule_details
from timberguard.scoring.metrics import metric_named
from timberguard.scoring.refit import refit

_EARLY = 0.15
"""An incident is dated by this share of its core, as a few of its rows are honest and came earlier."""


def described(incident: Incident, step: Step, sample: Sample, model: Any) -> Incident:
    verdicts, data = step.verdicts.loc[sample.positions], sample.labels.data
    is_its = (verdicts["incident"] == incident.number).to_numpy()
    if not is_its.any():
        return incident
    is_core = verdicts.index.isin(core_of(verdicts[is_its]))
    first = int(np.quantile(sample.batch[is_core], _EARLY, method="inverted_cdf"))
    times = [] if sample.data.times is None else sample.data.times[is_core & (sample.batch >= first)]
    is_source = (data.classes[data.codes] == incident.source) & (sample.batch >= first)
    return replace(
        incident,
        core=int(is_core.sum()),
        first_batch=first,
        since=shown_time(pd.Series(times).min()) if pd.Series(times).notna().any() else None,
        accounts=[each.reporter for each in step.standings.values() if each.incident == incident.number],
        **rule_details(describe(data, is_core, among=is_core | is_source)),
        effect=_effect(is_its, step, sample, model),
    )


def score_of_batch(step: Step, sample: Sample, model: Any) -> float | None:
    """Macro F1 on the batch's accepted rows, of the model that is fitted on the earlier ones."""
    data, is_accepted = _as_trained_on(step, sample)
    train = data.take(is_accepted & (sample.batch < step.batch))
    test = data.take(is_accepted & (sample.batch == step.batch))
    if not (len(train) and len(test)):
        return None
    return metric_named("f1").score(refit(model, train, test, seed=sample.seed))


def _effect(is_its: NDArray[np.bool_], step: Step, sample: Sample, model: Any) -> Effect | None:
    data, is_accepted = _as_trained_on(step, sample)
    is_test, is_accepted = folds_of(sample) == 0, is_accepted & ~is_its
    tested = is_test & (is_its | (is_accepted & (sample.batch <= last_settled(step))))
    settled, own = np.flatnonzero(~is_its[tested]), np.flatnonzero(is_its[tested])
    if not (len(settled) and (is_accepted & ~is_test).any()):
        return None
    data = data.relabelled(np.where(is_its, sample.data.codes, data.codes))
    without, along = (
        refit(model, data.take(rows & ~is_test), data.take(tested), seed=sample.seed)
        for rows in (is_accepted, is_accepted | is_its)
    )
    f1, accuracy = metric_named("f1").score, metric_named("accuracy").score
    taken = (accuracy(without.among(own)), accuracy(along.among(own))) if len(own) else None
    return Effect((f1(without.among(settled)), f1(along.among(settled))), taken)


def _as_trained_on(step: Step, sample: Sample) -> tuple[Dataset, NDArray[np.bool_]]:
    verdicts = step.verdicts.loc[sample.positions]
    answers = sample.local(verdicts["answer"].to_numpy())
    codes = np.where(answers == NO_ANSWER, sample.data.codes, answers)
    return sample.data.relabelled(codes), ~verdicts["held"].to_numpy()
