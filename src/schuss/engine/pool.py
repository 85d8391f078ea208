"""The threads that assist a run.

Starting a thread takes as long as a network does on a hundred rows. So after a run each waits a few
milliseconds for another, and then ends: an idle program has no thread of ours.
"""

import atexit
import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from schuss.engine import team
from schuss.threads import MOST_THREADS


class Pool:
    """Serves one leader at a time: `with assistants(run, threads) as mailboxes`."""

    def __init__(self) -> None:
        mailboxes = np.zeros((MOST_THREADS, team.MAILBOX), np.int64)
        self.address, self.runs = mailboxes.ctypes.data, mailboxes[:, team.RUN_SLOT]
        self.threads: dict[int, threading.Thread] = {}
        self.lock = threading.Lock()
        self.wanted = (team.NO_RUN, 1)

    def __enter__(self) -> int:
        run, threads = self.wanted
        try:
            with self.lock:
                for index in range(1, threads):
                    self.runs[index] = run
                    if index not in self.threads:
                        thread = threading.Thread(target=self.work, args=(index,), daemon=True)
                        thread.start()
                        self.threads[index] = thread
        except BaseException:
            self.__exit__()
            raise
        return self.address

    def __exit__(self, *_: Any) -> None:
        self.runs[1 : self.wanted[1]] = team.NO_RUN
        _idle.append(self)

    def work(self, index: int) -> None:
        while True:
            team.assist(self.address, index, team.PATIENCE)
            with self.lock:  # A run may have begun since it gave up waiting.
                if self.runs[index] <= team.NO_RUN:
                    self.threads.pop(index, None)
                    return

    def close(self) -> None:
        with self.lock:
            self.runs[:] = team.CLOSED
            threads = list(self.threads.values())
        for thread in threads:
            thread.join()


_idle: list[Pool] = []


def assistants(run_address: int, threads: int) -> AbstractContextManager[int]:
    """A context in which all the threads but the leader watch their mailboxes."""
    if threads == 1:
        return nullcontext(0)
    if not team.assist.signatures:
        team.assist.compile(team.SIGNATURE)
    try:
        pool = _idle.pop()
    except IndexError:
        pool = Pool()
    pool.wanted = run_address, threads
    return pool


@atexit.register
def close_idle_pools() -> None:
    """No thread may be in compiled code when it is unloaded, and a fork would not copy them."""
    try:
        while True:
            _idle.pop().close()
    except IndexError:
        return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=close_idle_pools, after_in_child=_idle.clear)
