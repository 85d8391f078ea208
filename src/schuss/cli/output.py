"""Results on standard output or in a table's file, and messages on standard error."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from schuss.tables import check_output_format, write_chunks
from schuss.text import for_encoding, printable

if TYPE_CHECKING:
    import polars as pl


def set_up_streams() -> None:
    """For a process of our own.

    A stream that was closed at the start is None, and `print` would then put messages among the
    results. Standard output can show any name, whatever the locale. It gets a buffer even under
    PYTHONUNBUFFERED, since without one, Python drops the rest of a partial write in silence.
    """
    descriptor = sys.stdout.fileno() if sys.stdout else os.open(os.devnull, os.O_WRONLY)
    encoding, errors = sys.stdout.encoding if sys.stdout else None, "backslashreplace"
    sys.stdout = os.fdopen(descriptor, "w", encoding=encoding, errors=errors, closefd=False)
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors=errors)


def show(text: str) -> None:
    """The command goes on if the reader has left, since it may still have files to write."""
    with _discarding_after(BrokenPipeError, sys.stdout), writing_output():
        print(for_encoding(text, sys.stdout.encoding or "utf-8"))


def write_frames(frames: "Iterable[pl.DataFrame]", out: str | None) -> None:
    """As one table: in the format that `out` names, or else as CSV on standard output."""
    if out is None or check_output_format(out).startswith(("csv", "tsv")):
        frames = map(_with_python_booleans, frames)
    if out is not None:
        write_chunks(frames, out)
        return
    with writing_output():
        write_chunks(map(_printable, frames) if sys.stdout.isatty() else frames, sys.stdout)


@contextmanager
def writing_output() -> Iterator[None]:
    """The system's error for a full disk does not say what was being written."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(
            f"Cannot write to standard output: {error.strerror or error}. The output is incomplete."
        ) from error


def _with_python_booleans(frame: "pl.DataFrame") -> "pl.DataFrame":
    """True and False, as in the names of columns such as `proba_True`."""
    import polars as pl

    if pl.Boolean not in frame.dtypes:
        return frame
    return frame.with_columns(pl.col(pl.Boolean).cast(pl.String).str.to_titlecase())


def _printable(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    texts = pl.col(pl.String).map_elements(printable, pl.String)
    return frame.with_columns(texts).rename(printable)


def say(message: str) -> None:
    """A message that cannot be delivered is no reason to give up the work."""
    with _discarding_after(OSError, sys.stderr):
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _discarding_after(fault: type[OSError], stream: TextIO) -> Iterator[None]:
    try:
        yield
    except fault:  # What is still in its buffer would otherwise fail again, at the exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def show_messages() -> Iterator[None]:
    """Show what the library logs, from INFO up."""
    logger, handler = logging.getLogger("schuss"), _Messages()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
