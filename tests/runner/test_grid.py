import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from sklearn import config_context

from tests.runner import work
from timberguard.errors import InputError
from timberguard.runner import Cell, CellError, Runner, grid
from timberguard.storage import write_atomically

DATA = list(range(100))


def values(outcomes):
    return [outcome.unwrap() for outcome in outcomes]


def runs(log):
    return len(log.read_text().split())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_values_are_plain_and_in_order_and_progress_reaches_the_total():
    steps = []
    outcomes = Runner(progress=lambda *step: steps.append(step)).run(work.draws(3), DATA)
    assert [outcome.name for outcome in outcomes] == ["draw 0", "draw 1", "draw 2"]
    assert outcomes[2].value == {"draw": work.draw(DATA, 2)["draw"].tolist(), "seed": 2}
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_equal_cells_run_once_while_the_runner_is_open(tmp_path):
    log = tmp_path / "log"
    with Runner() as runner:
        assert len(runner.run(work.draws(2, log) * 2, DATA)) == 4
        runner.run(work.draws(3, log), DATA)
    assert runs(log) == 3


def test_a_failing_cell_is_reported_and_not_stored(tmp_path):
    bad, good = Runner(store=tmp_path).run([Cell("bad", work.fail), *work.draws(1)], DATA)
    assert (bad.error, good.error) == ("ValueError: two lines", None)
    assert len(list(tmp_path.glob("*.json"))) == 1
    with pytest.raises(CellError, match="bad failed"):
        bad.unwrap()


def test_stored_cells_are_reused_only_for_the_same_data_and_code(tmp_path, monkeypatch):
    log, runner = tmp_path / "log", Runner(store=tmp_path / "cells")
    assert runner.run(work.draws(2, log), DATA) == runner.run(work.draws(2, log), DATA)
    assert runs(log) == 2
    runner.run(work.draws(2, log), [*DATA[:-1], 0])
    assert runs(log) == 4
    monkeypatch.setattr(grid, "code_version", lambda: "the next release")
    runner.run(work.draws(2, log), DATA)
    assert runs(log) == 6


def test_a_damaged_cell_runs_again(tmp_path):
    expected = values(Runner(store=tmp_path).run(work.draws(1), DATA))
    (stored,) = tmp_path.glob("*.json")
    stored.write_text(stored.read_text()[:20])
    assert values(Runner(store=tmp_path).run(work.draws(1), DATA)) == expected


def test_two_runs_cannot_share_a_store(tmp_path):
    with Runner(store=tmp_path), pytest.raises(InputError, match="Another run"):
        Runner(store=tmp_path).run(work.draws(1), DATA)
    assert values(Runner(store=tmp_path).run(work.draws(1), DATA))


def test_a_full_disk_keeps_the_finished_cells(tmp_path, monkeypatch):
    log, store = tmp_path / "log", tmp_path / "cells"

    def fill_up(descriptor):
        if runs(log) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", fill_up)
        Runner(store=store).run(work.draws(4, log), DATA)
    assert [path.suffix for path in store.iterdir() if path.name != ".lock"] == [".json"] * 2
    assert values(Runner(store=store).run(work.draws(4, log), DATA)) == values(
        Runner().run(work.draws(4), DATA)
    )
    assert log.read_text().split() == ["0", "1", "2", "2", "3"]


def test_workers_agree_with_one_process_use_one_thread_and_survive_a_cell_that_kills_them():
    cells = [Cell("fatal", work.die), *work.draws(3), Cell("threads", work.threads)]
    fatal, *drawn, threads = Runner(n_jobs=2).run(cells, DATA)
    assert "process died" in fatal.error
    assert values(drawn) == values(Runner().run(work.draws(3), DATA))
    assert threads.value == 1


def test_one_job_means_one_thread_and_leaves_the_process_as_it_was():
    before = dict(os.environ), work.threads(DATA)
    assert values(Runner(n_jobs=1).run([Cell("threads", work.threads)])) == [1]
    assert (dict(os.environ), work.threads(DATA)) == before


INTERRUPTED = """
import signal, sys
from tests.runner import work
from timberguard.runner import Cell, Runner
signal.signal(signal.SIGINT, signal.default_int_handler)
store, log, marker = sys.argv[1:]
cells = [Cell("slow", work.hang_once, {"marker": marker}), *work.draws(3, log)]
Runner(n_jobs=2, store=store).run(cells, list(range(100)))
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_worker_and_goes_on_where_it_stopped(tmp_path, stop):
    store, log, marker = tmp_path / "cells", tmp_path / "log", tmp_path / "marker"
    command = [sys.executable, "-c", INTERRUPTED, store, log, marker]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(
                lambda: len(list(store.glob("*.json"))) == 3 and marker.exists() and marker.read_text()
            )
            worker = psutil.Process(int(marker.read_text()))
        finally:
            run.send_signal(stop)
    wait_until(lambda: has_ended(worker))

    cells = [Cell("slow", work.hang_once, {"marker": str(marker)}), *work.draws(3, log)]
    resumed = values(Runner(store=store).run(cells, DATA))
    assert resumed == [sum(DATA), *values(Runner().run(work.draws(3), DATA))]
    assert runs(log) == 3


ORPHANED = """
import os, sys
from pathlib import Path
from timberguard.runner.local import _end_with_parent
parent = int(sys.argv[1])
os.getppid = lambda: parent  # as on Windows
print(flush=True)
_end_with_parent(parent, Path(sys.argv[2]))
"""


def test_a_worker_ends_with_its_parent_where_getppid_does_not_change(tmp_path):
    (data := tmp_path / "data").mkdir()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        command = [sys.executable, "-c", ORPHANED, str(parent.pid), data]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
            try:
                worker.stdout.readline()
                assert worker.poll() is None and data.exists()
                parent.kill()
                assert worker.wait(60) == 1 and not data.exists()
            finally:
                worker.kill()


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(mode, tmp_path):
    write_atomically(path := tmp_path / "file", "old")
    path.chmod(mode)
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("n_jobs", [None, 1])
def test_a_hanging_cell_is_given_up_at_the_deadline_in_this_process(n_jobs):
    runner, before = Runner(n_jobs), (dict(os.environ), work.threads(DATA))
    runner.deadline = time.monotonic() + 1
    done, hung, late = runner.run([*work.draws(1), Cell("hung", work.sleep), work.draws(2)[1]], DATA)
    assert (done.error, hung.error, late.error) == (None, "The time ran out.", "The time ran out.")
    assert (dict(os.environ), work.threads(DATA)) == before


def test_one_isolated_job_follows_its_data_and_is_killed_even_in_native_code(tmp_path):
    with Runner(1, isolated=True) as runner:
        for seed, data in enumerate([np.array([1]), np.array([2]), np.array([1])]):
            assert values(runner.run([work.draws(3)[seed]], data))[0]["draw"] == [data[0]] * 3
        runner.deadline = time.monotonic() + 1
        (hung,) = runner.run([Cell("hung", work.spin, {"marker": str(tmp_path / "pid")})], DATA)
        assert hung.error == "The time ran out."
        assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.fixture
def lazy_cell(tmp_path, monkeypatch):
    """A cell that imports `own_parts.inner` only when it runs, by a name that no reader of its code sees."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_parts").mkdir()
    (tmp_path / "own_parts/__init__.py").touch()
    (tmp_path / "own_parts/inner.py").write_text("COLUMN = 1")
    yield Cell("lazy", work.column_of, {"module": "own_parts.inner", "log": str(tmp_path / "log")})
    unload()


def unload():
    for name in ("own_parts", "own_parts.inner"):
        sys.modules.pop(name, None)


def test_a_stored_cell_is_reused_until_a_module_that_it_imported_changes(lazy_cell, tmp_path):
    for column, n_runs in [(1, 1), (1, 1), (2, 2), (2, 2)]:
        (tmp_path / "own_parts/inner.py").write_text(f"COLUMN = {column}")
        assert values(Runner(store=tmp_path / "cells").run([lazy_cell])) == [column]
        assert runs(tmp_path / "log") == n_runs
        unload()


def test_what_ran_before_a_reload_is_not_stored_as_the_edited_files(lazy_cell, tmp_path):
    runner = Runner(store=tmp_path / "cells")
    runner.run([lazy_cell])
    (tmp_path / "own_parts/inner.py").write_text("COLUMN = 2")
    assert values(runner.run([lazy_cell])) == [1]
    unload()
    assert values(runner.run([lazy_cell])) == [2]


def test_workers_map_the_data_once_keep_it_and_are_stopped_at_the_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(work.Counted, "reads", 0)
    data = {"visits": 0, "array": np.arange(1000), "counted": work.Counted()}
    with Runner(n_jobs=2) as runner, config_context(transform_output="pandas"):
        visits = [values(runner.run([Cell("visit", work.visit, {"number": n})], data))[0] for n in range(3)]
        assert visits == [[count, False, 499_500, "pandas"] for count in (1, 2, 3)]
        assert work.Counted.reads == 2 and len(list(tmp_path.glob("*/*/*"))) == 1

        runner.deadline = time.monotonic() + 1
        (hung,) = runner.run([Cell("hung", work.hang_once, {"marker": str(tmp_path / "pid")})], data)
        assert hung.error == "The time ran out."
        assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert not list(tmp_path.glob("timberguard-*"))


def test_forgetting_starts_afresh_and_spares_other_files(tmp_path):
    log, notes = tmp_path / "log", tmp_path / "notes.json"
    notes.touch()
    with Runner(store=tmp_path) as runner:
        runner.run(work.draws(2, log), DATA)
        runner.forget()
        runner.run(work.draws(2, log), DATA)
    assert runs(log) == 4 and notes.exists()
