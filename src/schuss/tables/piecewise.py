"""One pass over a source of any size, with messages that read as if it had been read at once."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from schuss.errors import SchussError
from schuss.executors import Executor
from schuss.memory import Budget
from schuss.tables.options import ReadOptions
from schuss.tables.pieces import pieces_of
from schuss.workspace import executor_within

Result = TypeVar("Result")

_LOGS = logging.getLogger("schuss"), logging.getLogger("schuss.tables")
_COUNTS_ROWS = re.compile(r"\brows? \d++(?! of )|\d (\w+ )*rows\b", re.IGNORECASE)
_PARTICULARS = re.compile(r"\. Rows are counted .*|(?<![\w'])\d[\d,. ]*|\b(rows?|a)\b|\W")
_start: ContextVar[str | None] = ContextVar("start", default=None)


def map_over(
    function: Callable[[Any], Result],
    source: Any,
    budget: Budget,
    options: ReadOptions,
    threads: int | None,
    executor: Executor,
) -> Iterator[Result]:
    executor = executor_within(budget, threads, executor)
    with _without_repeats():
        shared = executor.share(function)
        yield from executor.map(_on_piece, pieces_of(source, budget, options), shared)


def gist(message: str) -> str:
    """The same for messages that differ only in their counts and places."""
    return _PARTICULARS.sub("", message)


def _on_piece(piece: Any, function: Callable[[Any], Result]) -> Result:
    for log in _LOGS:
        if _add_start not in log.filters:
            log.filters.insert(0, _add_start)  # before a cluster's worker takes the message away
    token = _start.set(getattr(piece, "start", None))
    try:
        return function(piece)
    except SchussError as error:
        error.args = (_with_start(str(error)),)
        raise
    finally:
        _start.reset(token)


def _with_start(message: str) -> str:
    start = _start.get()
    if start is None or not _COUNTS_ROWS.search(message):
        return message
    return f"{message} Rows are counted in the one piece that begins at {start}."


def _add_start(record: logging.LogRecord) -> bool:
    if _start.get() is not None:
        record.msg, record.args = _with_start(record.getMessage()), ()
    return True


@contextmanager
def _without_repeats() -> Iterator[None]:
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(seen)
        seen.add(gist(record.getMessage()))
        return len(seen) > count

    for log in _LOGS:
        log.addFilter(is_new)
    try:
        yield
    finally:
        for log in _LOGS:
            log.removeFilter(is_new)
