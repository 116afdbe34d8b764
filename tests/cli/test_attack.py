import json
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import timberguard

FOREST = ["--model", "forest", "--param", "n_estimators=3", "--param", "max_depth=4"]


@pytest.fixture
def attack(run_cli, cancer_csv):
    def run(*arguments):
        common = ["--label", "diagnosis", "--source", "malignant", "--out", "run", "--jobs", 1, *FOREST]
        return run_cli("attack", cancer_csv, *common, *arguments)

    return run


def outputs():
    return pd.read_csv("run/flips.csv", dtype={"id": str}), json.loads(Path("run/result.json").read_text())


def test_the_main_job_can_be_checked_from_its_files(attack, cancer_csv):
    run = attack("--attack", "timber", "--loss-on", "train", "--budget", "10%", "--save-poisoned")
    flips, result = outputs()
    assert run.code == 0 and "precision" in run.out and result["complete"]
    assert Path("run/damage.png").read_bytes().startswith(b"\x89PNG")

    file = pd.read_csv(cancer_csv, dtype={"id": str})
    train, test = file.drop(result["test_rows"]), file.loc[result["test_rows"]]
    X, y = train.iloc[:, 1:-1], train["diagnosis"]
    model = timberguard.ForestClassifier(n_estimators=3, max_depth=4, random_state=0)
    poisoning = timberguard.attacks.Timber().run(model, X, y, timberguard.Threat(0.1, "malignant"), (X, y))
    assert flips["row"].tolist() == train.index[poisoning.rows].tolist()
    assert flips["id"].tolist() == file["id"][flips["row"]].tolist()
    assert pd.read_csv("run/poisoned.csv")["diagnosis"].tolist() == poisoning.labels.tolist()
    predicted = model.fit(X, poisoning.labels).predict(test.iloc[:, 1:-1])
    assert result["own_seed"][-1]["f1"] == pytest.approx(
        f1_score(test["diagnosis"], predicted, pos_label="malignant")
    )


def test_by_default_it_reports_the_strongest_of_several(attack):
    assert attack("--budgets", "5,10%", "--refits", 1, "--goal", "recall").code == 0
    flips, result = outputs()
    assert {"LeafKernel", "Random", "Timber"} <= {point["attack"] for point in result["curves"]}
    assert (result["attack"], result["goal"], len(flips)) == (
        result["worst"][-1]["attack"],
        "ClassRecall",
        16,
    )


def test_says_when_another_attack_did_more_damage_on_the_test_rows(attack):
    mentioned = []
    for seed in range(6):
        run = attack("--attack", "random,entropy,boundary", "--refits", 1, "--seed", seed, "--overwrite")
        result = outputs()[1]
        lowest = min(point["accuracy"] for point in result["curves"] if point["budget"] == result["budget"])
        mentioned.append("did more damage" in run.out)
        assert mentioned[-1] == (lowest < result["after"]["accuracy"])
    assert any(mentioned)


def test_takes_test_and_validation_files(attack, cancer_csv):
    pd.read_csv(cancer_csv)[:30].to_csv("other.csv", index=False)
    assert attack("--attack", "tes", "--test", "other.csv", "--validation", "other.csv").code == 0
    flips, result = outputs()
    assert (len(flips), result["data"]["test_rows"], result["test_rows"]) == (20, 30, None)
    assert flips["loss"].max() <= 30


def test_chosen_rows(attack, cancer_csv):
    pd.read_csv(cancer_csv).nlargest(1, "mean radius").to_csv("one.csv", index=False)
    run = attack("--chosen", "one.csv", "--budget", 40)
    flips, result = outputs()
    assert result["success"] and 0 < len(flips) < 40
    assert f"With {len(flips)} flip" in run.out


def test_ctrl_c_saves_the_flips_so_far_and_no_stale_plot(attack, monkeypatch):
    @contextmanager
    def interrupted_bar(description):
        def progress(done, total):
            if done >= total / 4:
                raise KeyboardInterrupt

        yield progress

    attack("--attack", "random")
    monkeypatch.setattr("timberguard.cli.attack.progress_bar", interrupted_bar)
    assert attack("--attack", "timber", "--overwrite").code == 130
    flips, result = outputs()
    assert (len(flips), result["complete"], result["interrupted"]) == (4, False, True)
    assert not Path("run/damage.png").exists()


def test_a_time_limit_marks_the_result_incomplete(attack):
    run = attack("--attack", "greedy", "--time-limit", 0)
    assert run.code == 0 and "Incomplete" in run.out and not outputs()[1]["complete"]


def test_never_overwrites_unasked(attack):
    attack("--attack", "random")
    first = Path("run/flips.csv").read_text()
    assert attack("--attack", "boundary").code == 2
    assert Path("run/flips.csv").read_text() == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--attack", "best"], "Valid ones: strongest"),
        (["--budget", "90%"], "eligible rows"),
        (["--budget", "0"], "allows no flip"),
        (["--target", "malignant"], "must change the label"),
        (["--target", "other"], "Valid ones: benign, malignant"),
        (["--param", "max_depth=-3"], "max_depth"),
        (["--attack", "random", "--time-limit", 5], "--time-limit applies to"),
        (["--jobs", 0], "--jobs"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(attack, arguments, message):
    run = attack(*arguments)
    assert run.code == 2 and message in run.err and run.err.count("\n") == 1
    assert not Path("run").exists()
