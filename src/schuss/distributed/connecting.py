"""From what the user names to a Dask client."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from schuss.distributed.health import patience
from schuss.errors import SchussError
from schuss.scratch import scratch_folder
from schuss.threads import thread_count

LOOPBACK = "127.0.0.1"
SECONDS_TO_STOP = 0.5  # for a local worker, after which it is killed in the middle of its task


@contextmanager
def connected(client: Any, threads: int | None) -> Iterator[Client]:
    with ExitStack() as stack:
        if isinstance(client, str):
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # Faults are raised.
            if client == "local":
                client = stack.enter_context(local_cluster(thread_count(threads)))
            client = connect(client)
            stack.callback(client.close)
        elif not isinstance(client, Client):
            raise SchussError(
                f"client must be a Dask Client, a scheduler's address or 'local', not {client!r}."
            )
        elif client.asynchronous or client.status != "running":
            raise SchussError(f"client must be open and not asynchronous, unlike {client!r}.")
        yield client


def connect(address: str) -> Client:
    seconds = patience()
    if not address.rpartition(":")[2].isdecimal():
        raise SchussError(
            f"A cluster is 'local' or an address such as tcp://host:8786, not {address!r}."
        )
    try:
        return Client(address, timeout=seconds, set_as_default=False)
    except OSError as error:
        raise SchussError(
            f"No Dask scheduler answered at {address} in {seconds} s. Check the address, and that "
            "the scheduler is running."
        ) from error
    except (ValueError, TypeError, ImportError) as error:  # the scheme, TLS, or Dask's version
        raise SchussError(f"Cannot use the Dask scheduler at {address}: {error}") from error


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """Start worker processes of one thread each, and give their scheduler's address."""
    with ExitStack() as stack:
        folder = str(stack.enter_context(scratch_folder()))  # to spill to
        settings = {
            "temporary-directory": folder,
            # Dask always listens for HTTP. With no routes, it serves nothing.
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            "distributed.worker.profile.enabled": False,
        }
        stack.enter_context(dask.config.set(settings))
        stack.callback(_restore_environment, dict(os.environ))
        # After Ctrl-C, Python tidies up the workers' semaphores, and need not say so.
        filters = os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"
        os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))
        try:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
                env={"POLARS_MAX_THREADS": "1", "SCHUSS_THREADS": "1"},
            )
        except RuntimeError as error:
            raise SchussError(
                f"The local workers did not start ({error}). Each imports your script, so its work "
                'must be under `if __name__ == "__main__":`.'
            ) from error
        stack.callback(cluster.close)
        stack.callback(cluster.sync, _stop_workers, cluster)
        yield cluster.scheduler_address


async def _stop_workers(cluster: LocalCluster) -> None:
    stopping = [nanny.close(SECONDS_TO_STOP) for nanny in cluster.workers.values()]
    await asyncio.gather(*stopping, return_exceptions=True)


def _restore_environment(before: dict[str, str]) -> None:
    """Dask leaves its workers' settings here, such as one thread for BLAS."""
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
