"""Keep BLAS on one thread while a fit runs.

Fits share out blocks of rows among threads of their own. A BLAS pool beside them would fight for
the same cores, and would make the result depend on the number of threads.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found too)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_usual_threads: list[int] = []


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is process-wide, so the last of any overlapping fits restores it."""
    global _users
    with _lock:
        if _users == 0:
            _usual_threads[:] = [library.num_threads for library in _libraries()]
            for library in _libraries():
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                for library, threads in zip(_libraries(), _usual_threads, strict=True):
                    library.set_num_threads(threads)
