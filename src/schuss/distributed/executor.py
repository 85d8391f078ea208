"""The executor whose handles are Dask's futures."""

import itertools
import logging
import operator
import pickle
import uuid
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, Self

from dask.task_spec import Task
from distributed import Client, Future, KilledWorker
from distributed.protocol.pickle import dumps

from schuss.distributed import tasks
from schuss.distributed.health import Watch
from schuss.errors import SchussError
from schuss.executors import Executor

log = logging.getLogger("schuss")


class DaskExecutor(Executor):
    is_remote = True

    def __init__(self, client: Client) -> None:
        self.client, self.watch = client, Watch(client)
        self.handles: weakref.WeakSet[Future] = weakref.WeakSet()
        self.logged: tasks.Notes = {}
        self.turns = itertools.count()
        self.watch.wait_for_workers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Free the cluster, although a traceback may still hold our handles."""
        for handle in list(self.handles):
            handle.release()

    @property
    def slots(self) -> int:  # type: ignore[override]
        return max(1, len(self.watch.threads))

    def places(self, count: int) -> list[str | None]:
        threads = self.watch.threads
        return [threads[next(self.turns) % len(threads)] if threads else None for _ in range(count)]

    def submit(self, function: Callable[..., Any], *arguments: Any, place: Any = None) -> Future:
        self.watch.require_scheduler()
        inputs = [each for each in arguments if isinstance(each, Future)]
        stand_ins = map(tasks.Input, range(len(inputs)))
        plain = [next(stand_ins) if isinstance(each, Future) else each for each in arguments]
        task = partial(tasks.run, tasks.own_version(), log.getEffectiveLevel(), function, plain)
        try:
            # Only a worker unpacks it, so the scheduler needs no Schuss and loads no data.
            unpacked = Task(None, pickle.loads, dumps(task))
        except (TypeError, pickle.PicklingError) as error:
            raise SchussError(f"An argument cannot be sent to the workers: {error}.") from error
        # Dask learns how long tasks take by the start of their keys.
        name = getattr(getattr(function, "func", function), "__name__", "task").strip("_<>")
        key = f"{name}-{uuid.uuid4().hex}"
        if place is None and inputs and inputs[0] is not arguments[0]:
            # Its inputs are shared with other tasks, and Dask would queue them all where those lie.
            (place,) = self.places(1)
        wish: Any = {"workers": [place], "allow_other_workers": True} if place else {}
        handle = self.client.submit(operator.call, unpacked, *inputs, key=key, **wish)
        self.handles.add(handle)
        return handle

    def share(self, value: Any) -> Future:
        """As a task, which the scheduler can repeat. Scattered data would die with its worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit(_shared, value)

    def fetch(self, handle: Any) -> Any:
        if not isinstance(handle, Future):
            return handle
        self.watch.require_scheduler()
        try:
            outcome = self.watch.result_of(self.client.gather(handle, asynchronous=True))
        except KilledWorker as error:
            raise SchussError(
                f"{error.allowed_failures + 1} workers died on one task, the last at "
                f"{error.last_worker.address}. Most likely they need more memory."
            ) from error
        except (CancelledError, ImportError, OSError) as error:
            self.watch.check()  # which knows the usual causes
            raise SchussError(f"The cluster at {self.watch.address} failed: {error}") from error
        for note in outcome.notes:
            if note not in self.logged:
                self.logged[note] = None
                log.log(*note)
        return outcome.value


def _shared(value: Any) -> Any:
    return value
