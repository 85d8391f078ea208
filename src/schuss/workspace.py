"""Where the passes over a large table run, and where they keep what they make.

On one machine, tasks run on a few threads and keep their results in temporary files. On a cluster
the results stay in the tasks' handles, which Dask spills and, if a worker is lost, rebuilds.
"""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

from schuss.executors import IN_PROCESS, Executor, Handle, ThreadExecutor
from schuss.memory import Budget
from schuss.scratch import blaming_disk, scratch_folder
from schuss.threads import thread_count

Result = TypeVar("Result")


def executor_within(budget: Budget, threads: int | None, executor: Executor) -> Executor:
    """The cluster if there is one, or else as many threads as the budget has room for."""
    if executor.is_remote:
        return executor
    return ThreadExecutor(budget.pieces_at_once(thread_count(threads)))


@dataclass(frozen=True)
class Kept(Generic[Result]):
    """A value that a `Store` keeps: in a file or, on a cluster, as it is."""

    held: Result | Path

    def load(self) -> Result:
        if not isinstance(self.held, Path):
            return self.held
        with blaming_disk(self.held.parent), self.held.open("rb") as file:
            return pickle.load(file)  # written by this process, in a folder of its own


@dataclass(frozen=True)
class Store:
    folder: Path | None  # None on a cluster

    def write(self, *contents: Any) -> Path:
        """A new file of these buffers."""
        assert self.folder is not None
        path = self.folder / uuid.uuid4().hex
        with blaming_disk(self.folder.parent), path.open("wb") as file:
            file.writelines(contents)
        return path

    def keep(self, value: Result) -> Kept[Result]:
        return Kept(value if self.folder is None else self.write(pickle.dumps(value, protocol=5)))


@dataclass(frozen=True)
class Workspace:
    """Make one with `open_workspace`."""

    executor: Executor
    store: Store
    budget: Budget

    def make(
        self, function: Callable[..., tuple[Any, Result]], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[Handle, Result]]:
        """For a function that gives a pair: the first is left where it is, the second fetched."""
        executor = self.executor
        if not executor.is_remote:
            return executor.map(lambda arguments: function(*arguments), calls)
        pairs = [executor.submit(function, *arguments) for arguments in calls]
        handles = [executor.submit(itemgetter(0), pair) for pair in pairs]
        return zip(handles, executor.map(itemgetter(1), pairs), strict=True)


@contextmanager
def open_workspace(
    budget: Budget, threads: int | None = None, executor: Executor = IN_PROCESS
) -> Iterator[Workspace]:
    if executor.is_remote:
        yield Workspace(executor, Store(None), budget)
        return
    with scratch_folder() as folder:
        yield Workspace(executor_within(budget, threads, executor), Store(folder), budget)
