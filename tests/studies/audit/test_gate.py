import pandas as pd
import pytest

from timberguard.errors import InputError
from timberguard.studies.audit.gate import Threshold, judge, parse_thresholds

SCORES = pd.DataFrame(
    [
        ("ham", "Clean", 0, "ham", 0.95),
        ("ham", "Clean", 0, "spam", 0.90),
        ("ham", "Random", 5, "ham", 0.92),
        ("ham", "Random", 5, "spam", 0.80),
    ],
    columns=["source", "attack", "flips", "class", "f1"],
)


def outcome(least, label=None, complete=True, scores=SCORES):
    return judge([Threshold("f1", least, label)], scores, complete=complete)["outcome"]


def test_the_worst_class_is_judged_unless_one_is_named():
    assert (outcome(0.85), outcome(0.85, "ham"), outcome(0.80)) == ("missed", "passed", "passed")


def test_an_unfinished_attack_prevents_a_pass_but_not_a_miss():
    assert (outcome(0.5, complete=False), outcome(0.85, complete=False)) == ("unfinished", "missed")
    assert outcome(0.5, complete=False, scores=SCORES[:0]) == "unfinished"


def test_thresholds_name_classes_as_written_and_default_to_the_source():
    assert parse_thresholds(["F1=.85", "recall:-1=1"], [-1, 1], 1) == [("f1", 0.85, 1), ("recall", 1, -1)]
    assert parse_thresholds({"f1:<=50K": 0.5, "accuracy": 0.9}, ["<=50K"], "<=50K") == [
        ("f1", 0.5, "<=50K"),
        ("accuracy", 0.9, None),
    ]


@pytest.mark.parametrize("text", ["f1", "f1=85", "f1=nan", "auc=0.5", "f1:eggs=0.5", "accuracy:ham=0.5"])
def test_a_bad_threshold_is_refused(text):
    with pytest.raises(InputError):
        parse_thresholds(text, ["ham", "spam"], None)
