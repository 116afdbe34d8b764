"""The training set of a step: every row that is neither held nor superseded, with the answers' labels."""

import numpy as np

from timberguard.guarding.state.ledger import Ledger, Positions
from timberguard.guarding.state.records import NO_ANSWER, Step


def training_rows(step: Step, ledger: Ledger) -> Positions:
    return np.delete(np.arange(len(ledger)), np.append(step.held, ledger.superseded(step.held)))


def training_codes(step: Step, ledger: Ledger, rows: Positions) -> np.ndarray:
    codes, answers = ledger.code.copy(), step.verdicts["answer"]
    answers = answers[answers != NO_ANSWER]
    codes[answers.index] = answers
    return codes[rows]


def held_rows(step: Step, ledger: Ledger) -> Positions:
    """Without those that no longer matter, as a later revision is accepted."""
    return np.setdiff1d(step.held, ledger.superseded(step.held))
