"""Real `schuss serve` processes on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

import schuss


@dataclass
class Server:
    process: subprocess.Popen
    client: httpx.Client
    log_file: Path

    @property
    def url(self):
        return str(self.client.base_url).rstrip("/")

    @property
    def log(self):
        return self.log_file.read_text("utf-8")

    def predict(self, status=200, **body):
        response = self.client.post("/predict", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def wait_for_health(self, **wanted):
        until(lambda: wanted.items() <= self.client.get("/health").json().items())


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def running(log_file, *words, token=""):
    command = [sys.executable, "-m", "schuss", "serve", *map(str, words), "--port", "0"]
    environment = os.environ | {"SCHUSS_TOKEN": token}
    with log_file.open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def address():
        assert process.poll() is None, log_file.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", log_file.read_text())

    try:
        with httpx.Client(base_url=until(address)[0], timeout=120, trust_env=False) as client:
            yield Server(process, client, log_file)
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def start(tmp_path):
    """`start(model, *options, token="")` runs a server until the test ends."""
    with ExitStack() as stack:
        yield lambda *words, **named: stack.enter_context(
            running(tmp_path / "server.log", *words, **named)
        )


@pytest.fixture(scope="session")
def table(penguins):
    return schuss.read_table(penguins)


@pytest.fixture
def rows(table):
    return table.to_dicts()


@pytest.fixture(scope="session")
def species_file(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("species") / "species.schuss"
    schuss.train(table, "species", effort="fast", threads=1).save(path)
    return path


@pytest.fixture(scope="session")
def mass_file(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("mass") / "mass.schuss"
    schuss.train(table, "body_mass_g", model="ridge", threads=1).save(path)
    return path


@pytest.fixture(scope="package")
def species(species_file):
    """A server of the default network, that tests share."""
    with running(species_file.with_suffix(".log"), species_file) as server:
        yield server


@pytest.fixture(scope="package")
def mass(mass_file):
    """A server of a linear regression, with a small limit on bodies."""
    with running(mass_file.with_suffix(".log"), mass_file, "--max-body-mb", "0.2") as server:
        yield server
