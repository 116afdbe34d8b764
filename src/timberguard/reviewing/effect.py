"""What the repair does to the user's model, on the rows that a reviewer has checked."""

from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.data.split import units
from timberguard.errors import InputError
from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.scan.scanner import Scanner
from timberguard.scoring.refit import refit

_FOLDS = 5


def predictions_on_checked(model: Any, data: Dataset, scanner: Scanner, answers: Answers) -> pd.DataFrame:
    """Each checked row's answer, and the model's class for it before and after the repair, by position.

    A fold's rows leave both fits, with their copies and groups, and their answers leave the repair.
    """
    rows = np.array(sorted(row for row, code in answers.items() if code != CANNOT_TELL), np.intp)
    unit, _ = units(data, scanner.seed)
    checked_units = np.unique(unit[rows])
    if len(checked_units) < 2:
        raise InputError("To judge a model, check at least two rows that are not copies or of one group.")
    codes = {name: np.zeros(len(data), np.intp) for name in ("answer", "before", "after")}
    codes["answer"][rows] = [answers[row] for row in rows]
    for fold in range(min(_FOLDS, len(checked_units))):
        held = np.isin(unit, checked_units[fold::_FOLDS])
        others = Answers({row: said for row, said in answers.opinions.items() if not held[row]})
        found = scanner.result(others, scanner.posterior(others))
        repaired = data.relabelled(np.where(found.relabelled, found.likely, data.codes))
        trainings = {"before": data.take(~held), "after": repaired.take(~held & ~found.dropped)}
        for name, train in trainings.items():
            codes[name][held] = refit(model, train, data.take(held), seed=scanner.seed).predicted
    return pd.DataFrame({name: data.labels.decode(each[rows]) for name, each in codes.items()}, index=rows)
