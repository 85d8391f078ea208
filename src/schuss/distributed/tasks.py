"""What happens around a task's function on a worker."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from types import SimpleNamespace
from typing import Any

import cloudpickle
from distributed import get_worker

from schuss.errors import SchussError

log = logging.getLogger("schuss")

Notes = dict[tuple[int, str], None]  # levels and messages, in order, once each
_notes: ContextVar[Notes | None] = ContextVar("notes", default=None)


@dataclass(frozen=True)
class Input:
    """Stands among a task's arguments for the result of another task."""

    place: int


@dataclass(frozen=True)
class Outcome:
    value: Any
    notes: Notes  # that this task logged, and those that it built on
    size: int

    def __sizeof__(self) -> int:
        """Dask spills and places results by their size, and cannot see into our classes."""
        return self.size


@cache
def own_version() -> str:
    return metadata.version("schuss")


def run(
    version: str, level: int, function: Callable[..., Any], arguments: list[Any], *inputs: Outcome
) -> Outcome:
    """`version` and `level` are the client's, of Schuss and of its log."""
    if version != own_version():
        raise other_version(get_worker().address, own_version(), version)
    if not log.isEnabledFor(level):
        log.setLevel(level)
    log.addFilter(_divert)
    notes = {note: None for each in inputs for note in each.notes}
    values = [inputs[each.place].value if isinstance(each, Input) else each for each in arguments]
    token = _notes.set(notes)
    try:
        value = function(*values)
    except (SchussError, OSError) as error:
        raise SchussError(f"On the worker at {get_worker().address}: {error}") from error
    finally:
        _notes.reset(token)
    return Outcome(value, notes, size_of(value))


def other_version(address: str, theirs: str, ours: str) -> SchussError:
    return SchussError(
        f"The worker at {address} has Schuss {theirs}, but this is Schuss {ours}. Install the same "
        "version on every worker, and restart them."
    )


def size_of(value: Any) -> int:
    """In bytes, as it would travel. Nothing large is copied."""
    sizes: list[int] = []
    sink = SimpleNamespace(write=lambda data: sizes.append(memoryview(data).nbytes))
    cloudpickle.dump(value, sink, protocol=5)
    return sum(sizes)


def _divert(record: logging.LogRecord) -> bool:
    """A task's messages are for the user, who does not see a worker's log."""
    if (notes := _notes.get()) is not None:
        notes[record.levelno, record.getMessage()] = None
    return notes is None
