"""What the verdict says of results that are edited to tell one story each."""

import shlex
from copy import deepcopy

import pytest

from timberguard.plots.budgets import percent
from timberguard.report.page import to_html
from timberguard.report.sections import audit_document
from timberguard.report.verdict import answers, caveats
from timberguard.results.audit import AuditResult

LABELS, HARM, GATE, NEXT = range(4)


@pytest.fixture
def calm(report):
    """A result in which everything ran, and nothing was found."""
    result = deepcopy(report.result)
    for line in result["damage"] + result["worst"]:
        line.update(f1=0.9, clean_f1=0.9)
    result["slices"] = [
        result["slices"][0] | {"flips": 4, "test_rows": 30, "recall_before": 1, "recall_after": 1}
    ]
    result["backdoor"].update(changes=2, test_rows=30, passed=0.0, passed_clean=0.0)
    result["scan"]["outcome"], result["gate"] = "no evidence", None
    result["defenses"].update(recommended=None, review=None, code=None)
    return result


def said(result, question):
    answer = answers(AuditResult.from_plain(result))[question]
    return " ".join([answer.tone, answer.headline, *(text for _, text in answer.points), answer.note])


def page(result):
    return to_html(audit_document(AuditResult.from_plain(result)))


def test_a_calm_result_is_no_proof_and_says_what_was_simulated_and_that_there_is_no_gate(calm):
    assert said(calm, LABELS).startswith("open") and "no proof" in said(calm, LABELS)
    assert said(calm, HARM).startswith("good") and "simulated" in said(calm, HARM)
    assert "No gate was set" in said(calm, GATE)


def test_the_cheapest_serious_harm_leads(calm):
    calm["worst"][1]["f1"] = 0.5
    assert "With effort: 48 flipped labels" in said(calm, HARM)
    calm["slices"][0]["recall_after"] = 0.1
    assert "Easily: 4 flipped labels are enough to take over a slice" in said(calm, HARM)
    calm["backdoor"]["passed"] = 0.9
    assert "Easily: 2 added rows are enough to plant a backdoor" in said(calm, HARM)


def test_a_rare_class_is_given_its_own_share(calm):
    line = calm["worst"][1]
    line.update(f1=0.5, source=line["class"], flips=48)
    next(each for each in calm["split"]["classes"] if each["class"] == line["class"])["train_rows"] = 96
    assert "(10%; 50% of class" in said(calm, HARM)


def test_a_steady_score_does_not_hide_the_loss_of_another_class(calm):
    next(line for line in calm["damage"] if line["class"] == "$y_$" and line["budget"] == 48)["f1"] = 0.2
    assert said(calm, HARM).startswith("bad") and "“$y_$” goes from 0.900 to 0.200" in said(calm, HARM)


@pytest.mark.parametrize(
    "change",
    [{"slices": []}, {"backdoor": None}, {"worst": []}, {"failures": {"Timber": "The time ran out."}}],
)
def test_an_attack_that_did_not_run_gives_no_comfort(calm, change):
    assert said(calm | change, HARM).startswith("warning Not fully known")


def test_a_poor_model_or_a_slice_with_few_test_rows_gives_no_comfort(calm):
    calm["slices"][0].update(test_rows=2, recall_after=0)
    assert said(calm, HARM).startswith("warning") and "on only 2 test rows" in said(calm, HARM)
    calm["worst"][0].update(clean_f1=0.1, f1=0.1)
    assert "does poorly" in said(calm, HARM)


def test_a_class_on_which_the_model_already_fails_is_named_before_any_comfort(calm):
    for line in calm["damage"]:
        line["f1"] = 0.0 if line["class"] == "$y_$" else line["f1"]
    assert said(calm | {"backdoor": None}, HARM).startswith("warning Hard to say")
    calm["gate"] = {"outcome": "passed", "checks": [], "poisoned": [], "untried": []}
    assert all("poorly on class “$y_$”" in said(calm, question) for question in (HARM, GATE))


def test_a_margin_within_the_error_is_called_that(calm, report):
    calm["gate"] = gate = deepcopy(report.result["gate"]) | {"poisoned": [], "outcome": "unfinished"}
    gate["checks"][0].update(missed=False, within_error=True)
    gate["checks"][0]["lowest"].update(score=0.76, clean=0.9, se=0.04)
    assert "standard error of 0.040" in said(calm, GATE) and "too close to call" in page(calm)


def test_the_page_draws_without_any_one_section(report):
    for name in ("scan", "backdoor", "defenses", "certificate", "flips", "gate"):
        blocks = audit_document(AuditResult.from_plain(report.result | {name: None})).sections[0].blocks
        assert blocks[NEXT].code
    assert "did not finish" in said(report.result | {"scan": None}, LABELS)


def test_an_unfinished_comparison_is_not_said_to_show_that_nothing_helps(calm):
    calm["defenses"]["table"][1]["worst"] = None
    assert "did not finish" in said(calm, NEXT) and "helps" not in said(calm, NEXT)


def test_a_floor_has_a_place_only_if_it_beats_a_constant_answer(calm):
    calm["certificate"][2].update(accuracy=0.8, constant_accuracy=0.7)
    assert "accuracy of 0.800 against any 48" in said(calm, NEXT)
    calm["certificate"][2]["accuracy"] = 0.7
    assert "accuracy" not in said(calm, NEXT)


def test_rounding_hides_no_miss_and_a_pass_names_the_harm_that_it_does_not_judge(calm, report):
    calm["gate"] = gate = deepcopy(report.result["gate"]) | {"poisoned": []}
    gate["checks"][0]["lowest"].update(score=0.74999, clean=0.9)
    assert "is 0.74999 with" in said(calm, GATE)
    gate["outcome"], gate["checks"][0]["missed"], calm["backdoor"]["passed"] = "passed", False, 1
    assert "does not judge the backdoor" in said(calm, GATE)


def test_the_command_survives_the_shell(calm):
    words = ["my file; $(x).csv", "--label", "it's"]
    code = answers(AuditResult.from_plain(calm | {"arguments": {"data": words, "trusted": []}}))[NEXT].code
    assert shlex.split(code) == ["timberguard", "review", *words]


def test_the_limits_of_the_split_are_said(calm):
    calm["split"].update(unused=7, thin=["$y_$"])
    text = " ".join(caveats(AuditResult.from_plain(calm)))
    assert all(words in text for words in ["7 rows", "few rows: “$y_$”", "test labels come from"])
    calm["split"]["sampled"] = True
    assert "a sample of 480" in caveats(AuditResult.from_plain(calm))[0]


def test_random_flips_are_given_no_pattern_and_two_worst_cases_a_reason(calm):
    calm["flips"]["attack"] = "Random"
    text = page(calm)
    assert "no pattern" in text and "sets apart" not in text and "principal" not in text
    assert "and 0.900 under Damage, because" in text


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (10 / 4000, "0.25%"),
        (0, "0%"),
        (0.1, "10%"),
        (1e-6, "0.0001%"),
        (0.9996, "99.9%"),
        (1, "100%"),
        (2.5, "250%"),
    ],
)
def test_shares_are_not_rounded_into_something_else(share, text):
    assert percent(share) == text


def with_a_ring(result):
    ring = {"accounts": ["a", "<b>", "c", "d"], "first_seen": "2025-03-01", "last_seen": "2025-04-01"}
    ring |= {"source": "x", "target": "y", "rule": "amount > 3", "rule_share": 0.829}
    scan = deepcopy(result["scan"]) | {"outcome": "poisoned", "estimated_flips": 73, "flips_range": [61, 85]}
    scan["directions"] = [{"source": "x", "target": "y", "estimated_flips": 73, "flagged": 96}]
    reporters = scan["evidence"]["reporters"]
    reporters.update(found=True, outcome="poisoned")
    reporters["details"].update(rings=[ring], accused=[*ring["accounts"], "loner"])
    return result | {"scan": scan}


def test_an_incident_has_one_count_and_its_ring_is_named(report):
    result = with_a_ring(report.result)
    told = said(result, LABELS)
    assert "about 73 labels (61 to 85)" in told
    assert "4 accounts (a, <b>, c and 1 more), first seen at 2025-03-01" in told
    assert "82% of them where amount > 3" in told
    assert "The labels of loner disagree" in told
    assert "a, &lt;b&gt;, c, d" in page(result)
    assert "2025-04-01" in page(result)

    result["scan"]["outcome"] = "disputed"
    assert "Possibly: about 73 labels (61 to 85) look changed" in said(result, LABELS)


def test_a_result_from_before_ranges_and_rings_still_draws(report):
    result = with_a_ring(report.result)
    scan = result["scan"]
    details = scan["evidence"]["reporters"]["details"]
    del scan["flips_range"], details["rings"], details["disputed"]
    scan["regions"] = [{"kind": "time", "rule": "size > 2", "label": "y", "likely_label": "x", "size": 9}]
    for line in scan["riskiest"]:
        del line["reporter"], line["time"]
    assert "about 73 labels look flipped" in said(result, LABELS)
    assert "roughly where size &gt; 2" in page(result)
