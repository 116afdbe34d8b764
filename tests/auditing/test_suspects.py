import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from timberguard.auditing.suspects import list_suspects, telling_values
from timberguard.data import Dataset

ROWS = np.arange(200)
IS_FRAUD = ROWS < 60
Y = np.where(IS_FRAUD & (ROWS > 0), "fraud", "honest")  # row 0 is flipped
FIRST = np.array([0])


@pytest.mark.parametrize("likely", [0, 1])
def test_only_the_values_that_belong_to_the_other_class_are_named(likely):
    X = pd.DataFrame(
        {
            "hour": ROWS % 4,
            "amount": np.where(IS_FRAUD, 900.5, 10) + (ROWS + 30) % 60,
            "shop": np.where(IS_FRAUD, "web", "mall"),
            "phone": np.where(IS_FRAUD, np.nan, 1),
        }
    )
    (values,) = telling_values(Dataset.of(X, Y), FIRST, np.array([likely]))
    assert values == {"amount": 930.5, "shop": "web", "phone": None}


def test_sparse_rows_name_columns_by_position_and_texts_show_themselves():
    wide = sparse.csr_array((np.ones(200), (ROWS, np.where(IS_FRAUD, 70_000, ROWS))), (200, 100_000))
    assert telling_values(Dataset.of(wide, Y), FIRST, FIRST) == [{"column 70000": 1}]
    (values,) = telling_values(Dataset.of(["win " * 500] * 200, Y), FIRST, FIRST)
    assert values["text"].startswith("win win") and len(values["text"]) == 120


def test_every_flagged_row_is_listed_by_risk_with_its_own_id_and_line():
    data = Dataset.of(ROWS[:, None], Y)
    columns = {"label": data.codes, "likely_label": data.codes, "risk": ROWS / 200, "flagged": ROWS >= 170}
    findings = {"outcome": "poisoned", "summary": "", "flagged": 30, "estimated_flips": 30, "directions": []}
    findings |= {"regions": [], "evidence": {}, "roles": {}}
    scanned = {"findings": findings, "columns": columns | {"disputed": False, "action": "keep"}}
    ids = pd.DataFrame({"id": [f"m{row}" for row in ROWS]}, index=ROWS[::-1])
    _, scan = list_suspects(data, scanned, ids, pd.Series(ROWS + 2, ids.index))
    listed = [(line["row"], line["ids"]["id"], line["line"]) for line in scan.riskiest]
    assert listed == [(row, f"m{row}", row + 2) for row in range(199, 169, -1)]
