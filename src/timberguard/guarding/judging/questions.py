"""The rows to put to a person."""

import numpy as np

from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.judging.settling import answer_model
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
    is_held, numbers = verdicts["held"].to_numpy(), verdicts["incident"].to_numpy()
    waiting = [incident for incident in reversed(step.incidents) if incident.status == "open"]
    waiting = [incident for incident in waiting if incident.needs_answers] or waiting
    pools = [(numbers == incident.number, -(-count // len(waiting))) for incident in waiting]
    pools += [(rows, count) for rows in (is_held, sample.batch > last_settled(step), is_free)]

    model, asked = answer_model(step, sample, state, ledger), np.zeros(0, np.intp)
    rng = np.random.default_rng([sample.seed, step.batch, len(state.answers)])
    for pool, most in pools:
        free, wanted = np.setdiff1d(np.flatnonzero(pool & is_free), asked), min(most, count - len(asked))
        if wanted and len(free):
            is_many = len(asked) + wanted > _MOST_AIMED
            chosen = rng.permutation(free)[:wanted] if is_many else model.questions(wanted, asked, free, rng)
            asked = np.append(asked, chosen)
    return sample.positions[asked]
