import json
import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from distributed import Client

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """A scheduler and workers, as processes that each have a folder of their own."""

    def __init__(self, folder, libraries_but_schuss):
        self.folder, self.processes, self.workers = folder, [], {}
        self.without_schuss = {"flags": ["-S"], "PYTHONPATH": str(libraries_but_schuss)}
        file = folder / "scheduler.json"
        words = "--port", "0", "--scheduler-file", file
        self.scheduler = self.start("scheduler", *words, **self.without_schuss)
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.02)
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def start(self, program, *words, flags=(), **environment):
        home = self.folder / f"{program}-{len(self.processes)}"
        home.mkdir()
        command = [sys.executable, *flags, "-m", f"distributed.cli.dask_{program}", *ON_LOOPBACK]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(home)} | environment
        with (home / "log").open("w") as log:
            process = subprocess.Popen([*command, *words], cwd=home, env=environment, stderr=log)
        self.processes.append(process)
        return process

    def add_workers(self, count=1, **options):
        before = set(self.client.nthreads())
        words = self.address, "--no-nanny", "--nthreads", "1"
        started = {
            p.pid: p for p in (self.start("worker", *words, **options) for _ in range(count))
        }
        while len(new := set(self.client.nthreads()) - before) < count:
            assert all(process.poll() is None for process in started.values())
            time.sleep(0.05)
        for address, pid in self.client.run(os.getpid, workers=list(new)).items():
            self.workers[address] = started[pid]
        return list(new)

    def kill(self, address):
        process = self.workers.pop(address)
        process.kill()
        process.wait()

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def new_cluster(tmp_path_factory):
    libraries, clusters = tmp_path_factory.mktemp("libraries"), []
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "schuss" not in entry.name:
            (libraries / entry.name).symlink_to(entry)

    def start():
        clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), libraries))
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.close()
