"""The rows to put to a person."""

import numpy as np

from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.judging.settling import answer_model, core_of
from timberguard.guarding.state.ledger import Ledger, Positions, among
from timberguard.guarding.state.records import Step
from timberguard.guarding.state.store import State

_MOST_AIMED = 1_000


def questions(count: int, step: Step, ledger: Ledger, sample: Sample, state: State) -> Positions:
    """The open incidents share them. What is left goes to other held rows, and then to the latest ones."""
    verdicts, keys = step.verdicts.loc[sample.positions], ledger.key[sample.positions]
    is_free = ~among(keys, list(state.answers)) & ~np.isin(
        sample.positions, ledger.superseded(np.zeros(0, np.intp))
    )
    rng, asked = np.random.default_rng([sample.seed, step.batch, len(state.answers)]), np.zeros(0, np.intp)
    waiting = [incident for incident in reversed(step.incidents) if incident.status == "open"]
    waiting = [incident for incident in waiting if incident.needs_answers] or waiting
    for incident in waiting:
        # At random, since the share of wrong answers decides what the incident was.
        core = core_of(step.verdicts[step.verdicts["incident"] == incident.number])
        free = rng.permutation(np.flatnonzero(verdicts.index.isin(core) & is_free))
        asked = np.append(asked, free[: min(-(-count // len(waiting)), count - len(asked))])
    if len(asked) == count:
        return sample.positions[asked]

    model = answer_model(step, sample, state, ledger)
    for pool in verdicts["held"].to_numpy(), sample.batch > last_settled(step), is_free:
        free, wanted = np.setdiff1d(np.flatnonzero(pool & is_free), asked), count - len(asked)
        if wanted and len(free):
            is_many = len(asked) + wanted > _MOST_AIMED
            chosen = rng.permutation(free)[:wanted] if is_many else model.questions(wanted, asked, free, rng)
            asked = np.append(asked, chosen)
    return sample.positions[asked]
