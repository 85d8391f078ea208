"""How many threads to use, and a map over them."""

import math
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import TypeVar

from schuss.errors import SchussError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 256


def thread_count(requested: int | None = None) -> int:
    """The requested number, else SCHUSS_THREADS, else the cores that this process may use."""
    if requested is None and (setting := os.environ.get("SCHUSS_THREADS")):
        if not setting.isdecimal():
            raise SchussError(f"SCHUSS_THREADS must be a whole number, not {setting!r}.")
        requested = int(setting)
    if requested is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, container_quota())
    if not isinstance(requested, Integral) or not 1 <= requested <= MOST_THREADS:
        raise SchussError(f"threads must be from 1 to {MOST_THREADS}, not {requested!r}.")
    return int(requested)


@cache
def container_quota(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores' worth of time that a Linux container is given (cgroups version 2 or 1)."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroups / name).read_text() for name in names).split()
        except OSError:
            continue
        if quota.isdecimal():
            return math.ceil(int(quota) / int(period))
    return MOST_THREADS


def run_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    abandoned: threading.Event | None = None,
) -> list[Result]:
    """Map in order. After an error or an interrupt, items that have not started never do.

    `abandoned` is then set, so that items that watch it can end early. Their results are not used.
    """
    items = list(items)
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        futures: list[Future[Result]] = []
        try:
            futures.extend(pool.submit(function, item) for item in items)
            # With a timeout, because on Windows Ctrl-C does not end an endless wait.
            while (waited := wait(futures, 0.2, FIRST_EXCEPTION)).not_done:
                for future in waited.done:
                    future.result()
            return [future.result() for future in futures]
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            if abandoned is not None:
                abandoned.set()
            raise
