"""Waiting for long work: Ctrl-C is heard at once, and the progress is shown."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from schuss.cli.output import say

Result = TypeVar("Result")

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LOG_LINES = 5.0


def interruptible(work: Callable[[], Result], draw: Callable[[], None] = lambda: None) -> Result:
    """Do `work` on another thread, so that Ctrl-C is heard even during a long native call."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], _SECONDS_BETWEEN_FRAMES).done:
        draw()
    return outcome.result()


class Progress:
    """The share of some work that is done. Any thread may report it."""

    def __init__(self) -> None:
        self.done = 0.0
        self._first: tuple[float, float] | None = None

    def report(self, done: float) -> None:
        self.done = done
        if self._first is None and done > 0:  # reading and compiling say nothing about the pace
            self._first = monotonic(), done

    def __str__(self) -> str:
        if self._first is None or self.done <= self._first[1]:
            return f"{self.done:.0%}"
        since, done_then = self._first
        left = (monotonic() - since) * (1 - self.done) / (self.done - done_then)
        amount = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min"
        return f"{self.done:.0%}, about {amount} left"


def with_progress(label: str, work: Callable[..., Result]) -> Result:
    """Do `work(progress=...)` under a bar on a terminal, or with a line now and then in a log."""
    progress = Progress()
    with (_bar if sys.stderr.isatty() else _log_lines)(label, progress) as draw:
        return interruptible(lambda: work(progress=progress.report), draw)


@contextmanager
def _bar(label: str, progress: Progress) -> Iterator[Callable[[], None]]:
    from rich import progress as bars
    from rich.console import Console

    # Messages pass through this console while the bar is shown, and must come out unchanged.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = label, bars.BarColumn(), "{task.description}"
    with bars.Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1, start=False)  # it pulses until there is progress

        def draw() -> None:
            if progress.done:
                bar.start_task(task)
                bar.update(task, completed=progress.done, description=str(progress))
            bar.refresh()

        yield draw


@contextmanager
def _log_lines(label: str, progress: Progress) -> Iterator[Callable[[], None]]:
    last = monotonic()

    def draw() -> None:
        nonlocal last
        if progress.done and monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
            say(f"{label}: {progress}")
            last = monotonic()

    yield draw
