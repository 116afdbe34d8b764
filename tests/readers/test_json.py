"""JSON Lines and Label Studio's exports, read and repaired."""

import json

import pandas as pd
import pytest

from timberguard.errors import InputError
from timberguard.writers import repaired_name, write_repaired

TASKS = range(1, 25)


def choice(question, *choices):
    return {"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": list(choices)}}


def annotation(task, user, *results, cancelled=False):
    return {
        "id": 10 * task + user,
        "completed_by": user,
        "result": list(results),
        "was_cancelled": cancelled,
        "created_at": f"2024-03-{task:02}T10:00:00.000000Z",
        "updated_at": "2024-04-01T10:00:00.000000Z",
        "lead_time": task / 7,
    }


def mood(task):
    return ["good", "bad"][task % 2]


@pytest.fixture
def tasks():
    """Two users have labelled each task. One skipped the first, and nobody has seen the last."""
    made = [
        {
            "id": task,
            "annotations": [annotation(task, user, choice("mood", mood(task))) for user in (1, 2)],
            "predictions": [{"result": [choice("mood", "other")]}],
            "data": {"id": 900 + task, "text": f"café {task}", "size": task / 2},
        }
        for task in TASKS
    ]
    made[0]["annotations"][1]["was_cancelled"] = True
    made[-1]["annotations"] = []
    return made


def minimal(tasks):
    return [
        {
            "text": task["data"]["text"],
            "size": task["data"]["size"],
            "id": task["id"],
            **({"mood": mood(task["id"])} if each else {}),
            "annotator": each.get("completed_by"),
            "annotation_id": each.get("id"),
            **{key: each.get(key) for key in ("created_at", "updated_at", "lead_time")},
        }
        for task in tasks
        for each in task["annotations"] or [{}]
        if not each.get("was_cancelled")
    ]


@pytest.mark.parametrize("lines", [True, False])
def test_records_read_as_their_csv_does(lines, read, clean):
    typed = clean.assign(balance=pd.to_numeric(clean["balance"]), member=clean["member"] == "true")
    table = read(typed.to_json(orient="records", lines=lines), name="data.txt")
    pd.testing.assert_frame_equal(table.X, read(clean).X)
    assert table.ids["customer_id"].tolist() == clean["customer_id"].tolist()


def test_nested_absent_and_mixed_values(read):
    table = read(
        '{"user": {"age": 30}, "n": 1, "path": [1, 2], "label": ["b", "a"]}\n\n'
        '{"n": "2.5", "user": null, "label": []}\n'
        '{"label": ["a", "b"], "n": "2.5", "t": "\\ud83d"}\n{"label": ["a"], "n": 100000000000000000000}',
        "label",
        drop="path",
    )
    assert table.y.to_dict() == {0: "a#b", 2: "a#b", 3: "a"}
    assert table.lines.tolist() == [1, 4, 5]
    assert table.X[["user.age", "n"]].fillna(0).to_numpy().tolist() == [[30, 1], [0, 2.5], [0, 1e20]]
    with pytest.raises(InputError, match="'x' holds lists"):
        read('{"x": [2, 1], "y": 0}\n{"x": [3], "y": 1}')


@pytest.mark.parametrize("form", ["full", "minimal", "csv"])
def test_label_studio_gives_a_row_for_each_annotation_and_its_roles(form, tasks, read):
    frame = pd.DataFrame(minimal(tasks)).convert_dtypes()
    table = read({"full": json.dumps(tasks), "minimal": json.dumps(minimal(tasks)), "csv": frame}[form])
    votes = [(task, user) for task in TASKS[:-1] for user in (1, 2) if (task, user) != (1, 2)]
    assert list(table.X) == ["text", "size"]
    assert table.y.tolist() == [mood(task) for task, _ in votes]
    assert table.roles["groups"].tolist() == [str(task) for task, _ in votes]
    assert table.roles["reporters"].tolist() == [str(user) for _, user in votes]
    assert table.roles["times"].tolist() == [pd.Timestamp(2024, 3, task, 10) for task, _ in votes]
    assert table.ids["annotation_id"].astype(int).tolist() == [10 * task + user for task, user in votes]


def test_label_studio_with_several_questions_and_named_users(tasks, read):
    for each in (each for task in tasks for each in task["annotations"]):
        each["result"].append(choice("sure", "yes"))
        each["completed_by"] = {"id": 1, "email": f"user{each['completed_by']}@example.com"}
    with pytest.raises(InputError, match="--label: mood, sure"):
        read(json.dumps(tasks))
    table = read(json.dumps(tasks), "mood", keep="lead_time", drop="created_at")
    assert list(table.X) == ["text", "size", "lead_time"]
    assert set(table.roles) == {"groups", "reporters"}
    assert set(table.roles["reporters"]) == {"user1@example.com", "user2@example.com"}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("is_full", [True, False])
def test_a_repair_changes_only_its_annotations(is_full, indent, tasks, read, tmp_path):
    records = tasks if is_full else minimal(tasks)[:-1]
    table = read(json.dumps(records, indent=indent), name="export.json")
    labels, ids = table.y.to_numpy(copy=True), table.ids["annotation_id"].astype(int)
    labels[ids == 22] = "bad"
    write_repaired(table, labels, tmp_path / repaired_name(table), keep=~ids.isin([11, 232]))
    if is_full:
        records[1]["annotations"][1]["result"] = [choice("mood", "bad")]
        del records[0]["annotations"][0], records[-2]["annotations"][1]
    else:
        records[2]["mood"] = "bad"
        del records[0], records[-1]
    assert json.loads((tmp_path / "repaired.json").read_text()) == records
