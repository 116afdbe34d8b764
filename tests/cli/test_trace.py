import json

import numpy as np
import pandas as pd
import pytest

MODEL = ("--model", "sklearn-forest", "--param", "n_estimators=8")


@pytest.fixture
def flipped(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((600, 2)), columns=["a", "b"])
    flipped = (frame["a"] > 0.8) & (frame["b"] > 0.8)
    frame["who"] = np.where(flipped, "=mallory", rng.choice(["ann", "bo"], 600))
    frame["class"] = np.where((frame["a"] > 0.5) & ~flipped, "spam", "ham")
    frame.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "wrong.csv").write_text("b,a,class\n0.9,0.92,spam\n0.95,0.88,spam\n")
    return flipped


def test_writes_the_blame_of_every_row_and_the_top_rows(run_cli, flipped, tmp_path):
    run = run_cli("trace", "train.csv", "--wrong", "wrong.csv", "--reporter", "who", *MODEL, "--out", "out")
    assert run.code == 0 and "mends 2 of 2 examples" in run.out and "--first out/top.csv" in run.out
    blame, top = (pd.read_csv(tmp_path / "out" / name) for name in ("blame.csv", "top.csv"))
    assert blame["row"].tolist() == list(range(600))
    assert flipped[top["row"][:10]].all() and top["blame"].is_monotonic_decreasing
    assert top["reporter"][0] == "'=mallory"
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["reporters"][0]["reporter"] == "=mallory"
    assert result["confirmation"]["rows"] == blame["corrected"].sum() > 0

    review = run_cli("review", "train.csv", "--reporter", "who", "--first", "out/top.csv", "--out", "asked")
    assert review.code == 0
    assert set(top["row"][:10]) <= set(pd.read_csv(tmp_path / "asked/review.csv")["row"])


def test_an_unknown_right_label_is_refused(run_cli, flipped, tmp_path):
    (tmp_path / "wrong.csv").write_text("a,b,class\n0.9,0.9,eggs\n")
    run = run_cli("trace", "train.csv", "--wrong", "wrong.csv", "--reporter", "who", *MODEL)
    assert run.code == 2 and "eggs" in run.err
