"""Threads that outlast one pass over the data, because starting them can take as long as one."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from schuss.threads import MOST_THREADS, thread_count


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process: a forked child inherits no threads."""
    return ThreadPoolExecutor(MOST_THREADS, "schuss-linear")


def share_out(
    function: Callable[[int], Any], items: Sequence[int], threads: int | None
) -> list[Any]:
    """Map in order. The caller works too, so it never waits for a thread that has not begun."""
    waiting, results = deque(enumerate(items)), [None] * len(items)

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()  # after an error or an interrupt, nothing more starts

    others = min(thread_count(threads), len(items)) - 1
    futures = [_pool(os.getpid()).submit(work) for _ in range(others)]
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    return results
