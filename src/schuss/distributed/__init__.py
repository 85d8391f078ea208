"""Run tasks on a Dask cluster. Dask schedules them, moves their data and repeats lost ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from schuss.errors import import_extra
from schuss.executors import IN_PROCESS, Executor

__all__ = ["executor_for"]


@contextmanager
def executor_for(client: Any, threads: int | None = None) -> Iterator[Executor]:
    """`client` is None, a Dask client, a scheduler's address, or "local" for `threads` workers.

    What this starts, it also stops. A client of the caller's stays open.
    """
    if client is None or isinstance(client, Executor):
        yield IN_PROCESS if client is None else client
        return
    import_extra("distributed", "cluster")
    from schuss.distributed.connecting import connected
    from schuss.distributed.executor import DaskExecutor

    with connected(client, threads) as dask_client, DaskExecutor(dask_client) as executor:
        yield executor
