"""The `schuss` command: results on standard output, everything else on standard error."""

import gc
import importlib
import os
import sys
from collections.abc import Sequence
from time import monotonic

from schuss.cli.arguments import parse
from schuss.cli.output import say, set_up_streams, show_messages
from schuss.errors import SchussError

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_SECONDS_TO_START_AND_END = 0.25  # the interpreter's, and those of saving


def run(words: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    try:
        started = monotonic()
        command, arguments = parse(words)
        if arguments.get("time_budget", 0) > 0:
            arguments["time_budget"] = _left_of(arguments["time_budget"], started)
        with show_messages():
            status = command(**arguments)
    except SchussError as error:
        say(f"Error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return FAILED
    except (MemoryError, OSError) as error:
        say(f"Error: {str(error) or 'out of memory'}")
        return FAILED
    return status or DONE


def _left_of(budget: float, started: float) -> float:
    """The library's part of a command's time budget, once the library is loaded."""
    importlib.import_module("schuss.workflow.training")
    return max(budget - (monotonic() - started) - _SECONDS_TO_START_AND_END, 1e-3)


def main() -> None:
    set_up_streams()
    # Imports make many objects and little garbage; searching them slows the start and the end.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    if status in (FAILED, INTERRUPTED):  # without waiting for threads, or for a closed pipe
        if scratch := sys.modules.get("schuss.scratch"):
            scratch.remove_all()
        os._exit(status)
    gc.freeze()
    sys.exit(status)
