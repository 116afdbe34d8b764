"""A real scheduler and two worker processes, all on the loopback interface."""

import logging
import socket

import pytest

from tests.runner import work
from timberguard.errors import InputError
from timberguard.runner import Cell, Runner, cluster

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
            assert len([key for key in client.who_has() if key.startswith("bytes")]) == 1
        assert client.status == "running"
    local = Runner().run(cells, DATA)
    assert [(each.value, each.error) for each in remote] == [(each.value, each.error) for each in local]
    assert threads.value == 1
    assert len(list(tmp_path.glob("*.json"))) == 5


def test_workers_with_other_code_are_refused():
    with pytest.raises(InputError, match="same versions"):
        cluster._execute(b"", b"", expected_code="another release")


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
