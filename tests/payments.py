"""Weekly batches of made-up payments, for the guard's tests."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

MODEL = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
FEATURES = ["amount", "age", "hour", "shop"]
RING = [f"new{number}" for number in range(8)]


def week(number, rows=300):
    """Large amounts are fraud. Everyone slips at 3%, and a third of the rows come from passers-by."""
    rng = np.random.default_rng(number)
    table = pd.DataFrame({"case": [f"{number}-{row}" for row in range(rows)]})
    table["amount"], table["age"] = rng.normal(size=rows).round(3), rng.integers(18, 70, rows)
    table["hour"], table["shop"] = rng.uniform(0, 24, rows).round(2), rng.choice(list("abc"), rows)
    passers_by = [f"p{number}-{row // 4}" for row in range(rows)]
    table["account"] = np.where(rng.random(rows) < 0.3, passers_by, rng.choice(list("UVWXYZ"), rows))
    is_fraud = table["amount"] + rng.logistic(size=rows) / 8 > 0.2
    table["truth"] = np.where(is_fraud, "fraud", "fine")
    return table.assign(y=np.where(is_fraud ^ (rng.random(rows) < 0.03), "fraud", "fine"))


def in_region(table):
    return ((table["shop"] == "b") & (table["amount"] > 0.4) & (table["y"] == "fraud")).to_numpy()


def with_ring(table):
    flipped = in_region(table)
    table.loc[flipped, "account"] = np.resize(RING, flipped.sum())
    return table.assign(y=table["y"].mask(flipped, "fine"))


def with_honest_change(table):
    moved = in_region(table)
    return table.assign(y=table["y"].mask(moved, "fine"), truth=table["truth"].mask(moved, "fine"))
