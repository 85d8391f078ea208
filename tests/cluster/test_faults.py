"""A cluster that cannot do the work gives a message that names the cause."""

import os
import re
import socket
import sys
import threading
import time

import psutil
import pytest

import schuss
from schuss import SchussError
from schuss.distributed import executor_for, health


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setenv("SCHUSS_CLUSTER_WAIT", "1")
    monkeypatch.setattr(health, "BETWEEN_CHECKS", 0.1)


@pytest.fixture(scope="module")
def scheduler(new_cluster):
    return new_cluster()


@pytest.fixture
def cluster(scheduler):
    """With no workers."""
    yield scheduler
    for address in list(scheduler.workers):
        scheduler.kill(address)
    while scheduler.client.nthreads():
        time.sleep(0.02)


def test_an_unreachable_scheduler_is_named(cli, penguins):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # and not listening
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        printed = cli("train", penguins, "--target", "sex", "--cluster", address, status=2)
    assert f"No Dask scheduler answered at {address}" in printed.err


@pytest.mark.parametrize(
    ("client", "message"), [("locl", "such as tcp://"), ("", "such as tcp://"), (0, "Dask Client")]
)
def test_what_is_no_cluster_is_refused(penguins, client, message):
    with pytest.raises(SchussError, match=message):
        schuss.train(penguins, "sex", client=client)


def test_the_extra_is_named(penguins, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SchussError, match=r"pip install .*\[cluster\]"):
        schuss.train(penguins, "sex", client="local")


def test_a_cluster_without_workers_is_named(cluster, penguins):
    with pytest.raises(SchussError, match=f"{cluster.address} has had no workers"):
        schuss.train(penguins, "sex", client=cluster.client)


def test_a_worker_without_schuss_is_named(cluster, penguins):
    (address,) = cluster.add_workers(**cluster.without_schuss)
    with pytest.raises(SchussError, match=f"{address} does not have Schuss"):
        schuss.train(penguins, "sex", client=cluster.client)


def test_losing_the_last_worker_and_then_gaining_another_version(cluster, tmp_path):
    (tmp_path / "schuss-0.0.1.dist-info").mkdir()
    (tmp_path / "schuss-0.0.1.dist-info/METADATA").write_text("Name: schuss\nVersion: 0.0.1\n")
    cluster.add_workers()
    with executor_for(cluster.client) as executor:
        with pytest.raises(SchussError, match="cannot be sent"):
            executor.submit(id, threading.Lock())
        with pytest.raises(SchussError, match=f"{cluster.address} has had no workers"):
            executor.fetch(executor.submit(os._exit, 1))
    (address,) = cluster.add_workers(PYTHONPATH=str(tmp_path))
    message = re.escape(f"{address} has Schuss 0.0.1, but this is Schuss {schuss.__version__}")
    with pytest.raises(SchussError, match=message):  # It joined after the run began.
        executor.fetch(executor.submit(abs, -1))
    with pytest.raises(SchussError, match=message), executor_for(cluster.client):
        pass


def test_a_worker_that_stays_out_of_memory_is_named(cluster, monkeypatch):
    monkeypatch.setattr(health, "LONGER_IF_BUSY", 1)
    (address,) = cluster.add_workers(DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE="0.000001")
    while cluster.client.scheduler_info()["workers"][address]["status"] != "paused":
        time.sleep(0.02)
    raises = pytest.raises(SchussError, match=f"{address} has been out of memory.*worker-")
    with raises, executor_for(cluster.client) as executor:
        executor.fetch(executor.submit(abs, -1))


def test_a_scheduler_that_dies_is_named(new_cluster):
    cluster = new_cluster()
    cluster.add_workers()
    raises = pytest.raises(SchussError, match=f"{cluster.address} has stopped answering")
    with raises, executor_for(cluster.address) as executor:
        handle = executor.submit(time.sleep, 60)
        threading.Timer(0.2, cluster.scheduler.kill).start()
        executor.fetch(handle)


def test_a_local_cluster_listens_on_loopback_alone_and_leaves_nothing(monkeypatch):
    monkeypatch.setenv("SCHUSS_CLUSTER_WAIT", "30")
    environment = dict(os.environ)
    with executor_for("local", threads=1) as executor:
        worker = psutil.Process(executor.fetch(executor.submit(os.getpid)))
        (folder,) = executor.client.run(lambda dask_worker: dask_worker.local_directory).values()
        sockets = worker.net_connections() + psutil.Process().net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert os.path.isdir(folder)  # noqa: PTH112
        executor.submit(time.sleep, 60)
    assert not worker.is_running()
    assert not os.path.exists(folder)  # noqa: PTH110
    assert dict(os.environ) == environment
