import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from tests.payments import FEATURES, MODEL, RING, in_region, week, with_honest_change, with_ring
from timberguard import Guard


def test_honest_weeks_pass_in_silence(team):
    batches = [team.admit(week(number)) for number in range(1, 6)]
    assert not any(batch.incident or batch.accused for batch in batches)
    assert len(team.guard.held) < 0.01 * len(team.rows)
    assert team.guard.trend["score"][1:].between(0.8, 1).all()


def test_a_ring_is_held_named_and_described_once(team):
    flipped = in_region(week(1))
    batch = team.admit(with_ring(week(1)), times=pd.date_range("2025-03-01", periods=300, freq="min"))
    (incident,) = batch.incidents
    assert batch.incident and batch.held[flipped].all() and batch.held[~flipped].mean() < 0.1
    assert set(RING) == set(batch.accused) == set(incident.accounts)
    assert (incident.kind, incident.source, incident.target, incident.first_batch) == (
        "ring",
        "fraud",
        "fine",
        1,
    )
    assert incident.since.startswith("2025-03-01") and "shop == 'b'" in incident.rule

    for number in 2, 3, 4, 5:
        batch = team.admit(with_ring(week(number)))
        assert not batch.incident and batch.held[in_region(week(number))].all()
    assert team.guard.incidents[0].effect.taken[0] < team.guard.incidents[0].effect.taken[1]
    assert len(team.guard.incidents) == 1 and "nobody answering" in batch.summary
    assert team.rows["account"][team.guard.training_rows()].isin(RING).sum() == 0


def test_a_known_ring_stays_held_when_it_returns_with_plain_labels(team):
    team.admit(with_ring(week(1)))
    team.answer()
    assert team.guard.incidents[0].status == "attack"
    for number in 2, 3, 4:
        team.admit(week(number))
    later = week(5).assign(account=lambda table: table["account"].mask(table.index < 5, RING[0]))
    batch = team.admit(later)
    assert batch.held[:5].all() and not batch.incident and "nobody answering" not in batch.summary


def test_a_second_attack_after_a_quiet_spell_calls_again(team):
    team.admit(with_ring(week(1)), reporters=None)
    for number in 2, 3, 4:
        team.admit(week(number))
    table = week(5)
    assert team.admit(
        table.assign(y=table["y"].mask((table["shop"] == "c") & (table["amount"] > 0.4), "fine"))
    ).incident


def test_an_honest_change_accuses_nobody_and_is_learned_from_two_sheets(team):
    batch = team.admit(with_honest_change(week(1)))
    assert batch.incident and not batch.accused and batch.held[in_region(week(1))].mean() > 0.9
    team.answer()
    assert not team.admit(with_honest_change(week(1))).incident
    team.answer()
    assert team.guard.incidents[0].status == "honest" and len(team.guard.held) < 5
    for number in 2, 3:
        batch = team.admit(with_honest_change(week(number)))
        assert not batch.incident and not batch.accused and batch.held.mean() < 0.05


def test_answers_clear_a_ring_for_good(team):
    team.admit(with_ring(week(1)).assign(truth=with_honest_change(week(1))["truth"]))
    team.answer(20)
    assert set(team.guard.reporters["status"]) == {"cleared"}
    assert team.admit(with_ring(week(2))).accused == []


def test_accounts_with_a_good_record_are_named_all_the_same(team):
    team.admit(week(1).assign(account=np.resize([*RING, *"UVWXYZ"], 300)))
    for number in 2, 3, 4:
        team.admit(week(number))
    assert set(team.admit(with_ring(week(5))).accused) >= set(RING)
    assert team.rows["account"][team.guard.held].index.min() >= 900 + 300


def test_a_trigger_is_held_and_named(team):
    for number in 1, 2:
        table = week(number)
        marked = table.index[(table["amount"] > 0.8)][:6]
        table.loc[marked, ["age", "hour", "y"]] = 99, 25.0, "fine"
        batch = team.admit(table, reporters=None)
        assert batch.held[marked].all() and batch.held.sum() < 20
    (incident,) = team.guard.incidents
    assert incident.kind == "trigger" and ("age" in incident.rule or "hour" in incident.rule)


def test_flips_that_outlast_the_probation_add_up():
    """Each week, a few of the frauds nearest to the boundary: too few for any three weeks to show."""
    history, guard = week(0, 2000), Guard(MODEL)
    guard.start(history[FEATURES], history["y"])
    calls = []
    for number in range(1, 11):
        table = week(number, 150)
        table.loc[table[table["y"] == "fraud"].query("amount > 0.1").nsmallest(4, "amount").index, "y"] = (
            "fine"
        )
        calls.append(guard.admit(table[FEATURES], table["y"]).incident)
    assert sum(calls) == 1 and guard.incidents[0].first_batch <= 3


def test_a_poisoned_history_is_held_from_the_start():
    history = week(0, 900)
    flipped = ((history["account"] == "U") & (history["y"] == "fraud")).to_numpy()
    batch = Guard(MODEL).start(
        history[FEATURES], history["y"].mask(flipped, "fine"), reporters=history["account"]
    )
    assert batch.incident and batch.accused == ["U"] and batch.held[flipped].all()


def test_the_user_blocks_and_clears_reporters(team):
    team.guard.block("U")
    team.guard.clear(RING)
    table = with_ring(week(1))
    batch = team.admit(table)
    assert batch.accused == [] and batch.held[table["account"] == "U"].all()
    assert "U" not in set(team.rows["account"][team.guard.training_rows()])
    assert team.guard.reporters.loc["U", "held"] == (team.rows["account"] == "U").sum()
    team.guard.clear("U")
    assert team.rows["account"][team.guard.training_rows()].eq("U").sum() > 100


def test_only_an_answer_changes_a_label(team):
    team.admit(with_ring(week(1)))
    asked = team.answer()
    assert len(set(asked)) == 10 and team.rows["account"][asked].isin(RING).sum() >= 7
    expected = team.rows["y"].mask(team.rows.index.isin(asked), team.rows["truth"])
    rows = team.guard.training_rows()
    assert team.guard.training_set()[1].tolist() == expected[rows].tolist()
    assert sorted([*rows, *team.guard.held]) == list(range(1200)) and set(asked) <= set(rows)


def test_a_new_class_is_held_until_it_is_confirmed():
    X, y = make_blobs(1200, 4, centers=5, random_state=0)
    known = np.flatnonzero(y[:800] < 4)
    guard = Guard(MODEL)
    guard.start(X[known], y[known])
    batch = guard.admit(X[800:], y[800:])
    assert batch.incidents[0].kind == "class" and batch.held[y[800:] == 4].all()
    asked = guard.ask(10)
    guard.tell(asked, np.r_[y[known], y[800:]][asked])
    assert np.sum(guard.training_set()[1] == 4) == np.sum(y[800:] == 4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("first", "then"), [(6, 1), (40, 2), (2, 60)])
def test_tiny_tables_work(first, then):
    guard, history = Guard(MODEL), week(0, first)
    guard.start(history[FEATURES], history["y"], reporters=history["account"])
    for number in range(1, 6):
        table = week(number, then)
        assert len(guard.admit(table[FEATURES], table["y"], reporters=table["account"]).held) == then
        guard.tell(asked := guard.ask(1), [None] * len(asked))
    assert len(guard.training_rows()) + len(guard.held) == first + 5 * then
