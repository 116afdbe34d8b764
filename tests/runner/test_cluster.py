"""A real scheduler and two worker processes, all on the loopback interface."""

import logging
import os
import socket
import time

import lightgbm
import numpy as np
import pytest

from tests.runner import work
from tests.runner.test_grid import wait_until
from timberguard.errors import InputError
from timberguard.runner import Cell, CellResult, Runner, cluster
from timberguard.runner.code import releases

distributed = pytest.importorskip("distributed")
DATA = list(range(100))


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as local:
        yield local.scheduler_address


def test_a_cluster_agrees_with_a_local_run_and_gets_the_data_once(address, tmp_path):
    cells = [*work.draws(4), Cell("bad", work.fail)]
    with distributed.Client(address) as client:
        with Runner(client=client, store=tmp_path) as runner:
            remote = runner.run(cells, DATA)
            (threads,) = runner.run([Cell("threads", work.threads)], DATA)
            assert len([key for key in client.who_has() if "Parcel" in key]) == 1
        assert client.status == "running"
    local = Runner().run(cells, DATA)
    assert [(each.value, each.error) for each in remote] == [(each.value, each.error) for each in local]
    assert threads.value == 1
    assert len(list(tmp_path.glob("*.json"))) == 5


def test_workers_keep_their_copy_between_runs_and_not_after(address):
    def copies():
        return sum(len(holders) for key, holders in client.who_has().items() if "Parcel" in key)

    with distributed.Client(address) as client:
        with Runner(client=client) as runner:
            runner.run(work.draws(1), DATA)
            client.replicate([runner._workers._send(*runner._shared)])
            client.amm.run_once()
            time.sleep(0.5)
            assert copies() == 2
        wait_until(lambda: not client.who_has())


@pytest.mark.parametrize("name", ["Python", "timberguard", "scikit-learn", lightgbm.__name__])
def test_workers_with_other_releases_are_refused(name, address, monkeypatch):
    monkeypatch.setattr(cluster, "releases", lambda: releases() | {name: "0.1"})
    with pytest.raises(InputError, match=f"has {name} .*, not 0.1"):
        Runner(scheduler=address).run(work.draws(1), DATA)


def test_a_worker_with_another_copy_of_the_users_module_is_refused():
    with pytest.raises(InputError, match=r"other code in tests\.runner\.work"):
        cluster._with_checked_sources(CellResult("", sources={work.__name__: "an edited copy's digest"}))


@pytest.fixture
def client():
    """One worker, inside this process."""
    settings = {
        "processes": False,
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "protocol": "tcp",
    }
    with distributed.Client(
        **settings,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as inside:
        yield inside


def test_a_worker_opens_the_data_once_and_leaves_its_process_as_it_was(client, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    before, data = (dict(os.environ), work.threads(DATA)), {"visits": 0, "array": np.arange(3)}
    with Runner(client=client) as runner:
        visits = [runner.run([Cell("visit", work.visit, {"number": n})], data)[0].value[0] for n in range(3)]
    assert visits == [1, 2, 3]
    assert (dict(os.environ), work.threads(DATA)) == before


def test_a_hanging_cell_ends_at_the_deadline_and_frees_its_worker(client):
    runner = Runner(client=client)
    runner.deadline = time.monotonic() + 1
    assert runner.run([Cell("hung", work.sleep)])[0].error == "The time ran out."
    assert Runner(client=client).run(work.draws(1), DATA)[0].error is None


@pytest.mark.parametrize(("patience", "cause"), [(60, "time ran out"), (0.1, "no workers left")])
def test_a_cluster_that_loses_its_last_worker_ends(client, monkeypatch, patience, cause):
    with Runner(client=client) as runner:
        monkeypatch.setattr(cluster, "_SECONDS_WITHOUT_WORKERS", patience)
        client.retire_workers(list(client.nthreads()), close_workers=True)
        runner.deadline = time.monotonic() + min(2 / patience + 1, 20)
        assert all(cause in outcome.error for outcome in runner.run(work.draws(2), DATA))


def test_a_worker_killed_half_way_changes_nothing(address, tmp_path):
    marker = tmp_path / "killed"
    cells = work.draws(8)
    cells.insert(4, Cell("fatal once", work.die_once, {"marker": str(marker)}))
    remote = Runner(scheduler=address).run(cells, DATA)
    assert marker.exists()
    assert [each.unwrap() for each in remote] == [each.unwrap() for each in Runner().run(cells, DATA)]


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, so nothing else can be listening on it
        with pytest.raises(InputError, match=r"Cannot reach a Dask scheduler at tcp://127\.0\.0\.1"):
            Runner(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}").run(work.draws(1), DATA)
