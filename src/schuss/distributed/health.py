"""Dask waits for ever on a cluster that cannot finish. This notices, and says why."""

import asyncio
import concurrent.futures
import math
import os
from collections.abc import Coroutine
from importlib import metadata
from time import monotonic, sleep
from typing import Any, cast

from distributed import Client

from schuss.distributed.tasks import other_version, own_version
from schuss.errors import SchussError

BETWEEN_CHECKS = 0.5  # seconds
LONGER_IF_BUSY = 6  # times the patience, for a scheduler or worker that may only be catching up


def patience() -> float:
    """The seconds to wait for a scheduler to answer, or for a worker to come."""
    setting = os.environ.get("SCHUSS_CLUSTER_WAIT", "10")
    if not setting.isdecimal() or not int(setting):
        raise SchussError(f"SCHUSS_CLUSTER_WAIT must be whole seconds from 1 up, not {setting!r}.")
    return int(setting)


class Watch:
    """Keeps the list of a cluster's workers, and checks on them while a result is awaited."""

    def __init__(self, client: Client) -> None:
        self.client, self.address, self.patience = client, client.scheduler.address, patience()
        self.loop = cast(Any, client.loop).asyncio_loop
        self.threads: list[str] = []  # the address of each one's worker, at the last check
        self.approved: set[str] = set()
        self.empty_since: float | None = None
        self.paused_since: dict[str, float] = {}

    def wait_for_workers(self) -> None:
        self.check()
        while not self.threads:
            sleep(BETWEEN_CHECKS)
            self.check()

    def result_of(self, request: Coroutine[Any, Any, Any], seconds: float | None = None) -> Any:
        """Wait for `seconds` at most or, without them, for as long as the cluster is sound."""
        answer = asyncio.run_coroutine_threadsafe(request, self.loop)
        end = monotonic() + (seconds or math.inf)
        try:
            while not concurrent.futures.wait([answer], BETWEEN_CHECKS).done:
                self.require_scheduler()
                if seconds is None:
                    self.check()
                elif monotonic() > end:
                    raise TimeoutError
            return answer.result()
        finally:
            answer.cancel()

    def require_scheduler(self) -> None:
        if self.client.status != "running":
            raise self.lost()

    def lost(self) -> SchussError:
        return SchussError(
            f"The Dask scheduler at {self.address} has stopped answering. Its log may say why."
        )

    def check(self) -> None:
        self.require_scheduler()
        longest = LONGER_IF_BUSY * self.patience
        try:
            workers = self.result_of(self.client.scheduler.identity(), longest)["workers"]
        except OSError as error:
            raise self.lost() from error
        self.approve([address for address in workers if address not in self.approved])
        self.threads = [address for address in workers for _ in range(workers[address]["nthreads"])]
        now = monotonic()
        self.empty_since = None if workers else self.empty_since or now
        if self.empty_since and now - self.empty_since >= self.patience:
            raise SchussError(
                f"The cluster at {self.address} has had no workers for {self.patience} s. Start "
                f"some with: dask worker {self.address}. SCHUSS_CLUSTER_WAIT sets the wait."
            )
        paused = [address for address, worker in workers.items() if worker["status"] == "paused"]
        self.paused_since = {address: self.paused_since.get(address, now) for address in paused}
        for address, since in self.paused_since.items():
            if now - since >= longest:
                raise SchussError(
                    f"The worker at {address} has been out of memory for {longest} s. If the disk "
                    f"of its folder {workers[address]['local_directory']} is full, make room "
                    "there. If not, give the workers more memory."
                )

    def approve(self, addresses: list[str]) -> None:
        """Refuse workers that lack our version of Schuss."""
        if not addresses:
            return
        request = self.client.run(
            metadata.version, "schuss", workers=addresses, on_error="return", asynchronous=True
        )
        try:
            versions = self.result_of(request, self.patience)
        except OSError:  # One is busy or has just left. Each task compares the versions as well.
            return
        for address, version in versions.items():
            if isinstance(version, ImportError):
                raise SchussError(
                    f"The worker at {address} does not have Schuss. Install Schuss {own_version()} "
                    "with the cluster extra on every worker, and restart them."
                )
            if isinstance(version, str):
                if version != own_version():
                    raise other_version(address, version, own_version())
                self.approved.add(address)
