"""Where tasks run: here, on threads, or on a cluster (see `schuss.distributed`).

A task is a pure function of picklable arguments. It may run twice, on any machine, beside other
tasks, so it takes its seed as an argument, changes no argument, and leaves no file that another
task needs.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

# Stands for the result of a task, which stays where it was computed. Given to another task as an
# argument of its own, not inside one, it arrives as that result.
Handle = Any


class Executor:
    """Runs each task at once, in this process, where a result is its own handle."""

    is_remote = False
    slots = 1  # tasks that run at a time. On a cluster, each should keep to one thread.

    def submit(self, function: Callable[..., Any], *arguments: Any, place: Any = None) -> Handle:
        """The result is kept for as long as its handle is. `place` is a wish, from `places`."""
        return function(*arguments)

    def places(self, count: int) -> list[Any]:
        """For tasks that must run side by side, and would otherwise queue where their data is."""
        return [None] * count

    def share(self, value: Any) -> Handle:
        """Send a large value once, for many tasks to use."""
        return value

    def fetch(self, handle: Handle) -> Any:
        """Wait for a result, or raise the error of its task or of one that it needed."""
        return handle

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any
    ) -> Iterator[Result]:
        """`function(item, *shared)` for each item, in order. Only a few results wait at a time."""
        handles = (self.submit(function, item, *shared) for item in items)
        return self._in_order(handles, self.fetch)

    @property
    def _ahead(self) -> int:
        """How many tasks `map` may start beyond the one whose result is wanted."""
        return 3 * self.slots if self.is_remote else 0

    def _in_order(self, handles: Iterable[Handle], fetch: Callable[[Handle], Any]) -> Iterator[Any]:
        waiting: deque[Handle] = deque()
        for handle in handles:
            waiting.append(handle)
            if len(waiting) > self._ahead:
                yield fetch(waiting.popleft())
        while waiting:
            yield fetch(waiting.popleft())


class ThreadExecutor(Executor):
    """Maps on threads, a few items ahead of whoever takes the results."""

    def __init__(self, slots: int) -> None:
        self.slots = slots

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any
    ) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self.slots)
        try:
            futures = (pool.submit(function, item, *shared) for item in items)
            yield from self._in_order(futures, Future.result)
        finally:
            pool.shutdown(cancel_futures=True)

    @property
    def _ahead(self) -> int:
        return self.slots


IN_PROCESS = Executor()
