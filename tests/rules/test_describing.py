import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from timberguard.data import Dataset
from timberguard.rules.describing import describe


def test_it_finds_the_rule_behind_the_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 70, 20_000), "shop type": rng.choice(list("abcd"), 20_000)})
    X["noise"] = rng.random(20_000)
    rows = X.eval("age > 60 and `shop type` == 'c'").to_numpy()
    assert str(describe(Dataset.of(X, rows), rows).rule) == "age > 60 and `shop type` == 'c'"
    assert (
        str(describe(Dataset.of(X, rows), rows, among=X["age"].to_numpy() > 60).rule) == "`shop type` == 'c'"
    )


def test_scattered_rows_have_no_rule():
    rng = np.random.default_rng(0)
    rows = rng.random(2000) < 0.3
    assert describe(Dataset.of(rng.random((2000, 4)), rows), rows) is None


def test_few_rows_among_many_columns_get_no_rule_by_chance():
    X, rows = np.random.default_rng(0).random((300, 100)), np.arange(300) < 20
    assert describe(Dataset.of(X, rows), rows) is None


def test_sparse_columns_go_by_position():
    X = sparse.random_array((300, 1000), density=0.1, format="csr", rng=0)
    rows = X[:, [777]].toarray()[:, 0] > 0
    assert str(describe(Dataset.of(X, rows), rows).rule) == "`777` > 0"


def test_a_rule_covers_most_of_the_rows_and_says_how_many():
    X = pd.DataFrame({"amount": np.arange(5000)})
    scattered = np.random.default_rng(0).permutation(4900)
    rows = X["amount"].to_numpy() >= 4900
    rows[scattered[:25]] = True
    assert describe(Dataset.of(X, rows), rows).phrase() == "80% of them where amount > 4899"
    rows[scattered[:200]] = True
    found = describe(Dataset.of(X, rows), rows)
    assert found is None or found.share > 0.5


@pytest.mark.parametrize("words", [("refund", "invoice"), ("café", "退款")])
@pytest.mark.parametrize("container", ["series", "str", "category"])
def test_it_names_the_words_of_a_text(words, container):
    rng = np.random.default_rng(0)
    filler = ["refunds", *(f"w{number}" for number in range(300))]
    texts = pd.Series([" ".join(rng.choice(filler, 8)) for _ in range(1000)], name="text")
    texts[:60] += f" {words[0].upper()}!"
    texts[60:100] += f" {words[1]}"
    texts[999] = None
    rows = np.arange(1000) < 100
    frame = texts.to_frame().assign(noise=rng.random(1000))
    X = texts if container == "series" else frame.astype({"text": container})

    found = describe(Dataset.of(X, rows), rows)
    assert found.share == 1
    assert found.rule.conditions[0].value[0] == words[0]
    assert (found.rule.mask(X) == rows).all()
    assert (pd.DataFrame(X).eval(str(found.rule)) == rows).all()
    scattered = rng.random(1000) < 0.03
    assert describe(Dataset.of(X, scattered), scattered) is None
