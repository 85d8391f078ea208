"""The operations that a task can name. Each is `f(task, run, part)` on one region of the task.

They are compiled one by one and called through their addresses. Numba would otherwise optimise
each again inside every caller, and a process would have to load those that it does not use.
"""

import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from schuss.engine.jit import BARE, KernelCache, cache_folder, can_cache
from schuss.engine.records import PART, RUN, TASK

ARGUMENTS = tuple(numba.from_dtype(each) for each in (TASK, RUN, PART))


class Operation:
    """A decorator. The function is loaded from the cache when its address is first needed."""

    everything: list["Operation"] = []  # noqa: RUF012

    def __init__(self, function: Callable[[Any, Any, Any], None]) -> None:
        self.name = function.__name__
        self.cache = KernelCache(function)
        self.compiled: Any = CFunc(function, (ARGUMENTS, numba.void), {}, BARE)
        vars(self.compiled)["_cache"] = self.cache
        Operation.everything.append(self)

    @property
    def address(self) -> int:
        if self.compiled.address is not None:
            return self.compiled.address
        with global_compiler_lock:
            if self.compiled.address is None and not self.is_cached():
                compile_everything()
            return self.load()

    def is_cached(self) -> bool:
        return os.access(self.cache.path(ARGUMENTS, cpu_target.target_context), os.R_OK)

    def load(self) -> int:
        if self.compiled.address is None:
            self.compiled.compile()
        return self.compiled.address


@cache
def compile_everything() -> None:
    """All at once, so that no later network has to wait."""
    logging.getLogger("schuss").warning(
        "Compiling the engine for this CPU, which takes 10 to 20 seconds. "
        + (
            "Later runs start at once."
            if can_cache()
            else f"Every run will do so, since {cache_folder()} cannot be written. "
            "Set SCHUSS_CACHE_DIR to a folder that can."
        )
    )
    from schuss.engine import team  # which imports operations
    from schuss.engine.operations import answers  # noqa: F401

    for operation in Operation.everything:
        operation.load()
    for kernel in (team.lead, team.assist):
        kernel.compile(team.SIGNATURE)
