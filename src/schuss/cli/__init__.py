"""The `schuss` command: results on standard output, everything else on standard error."""

import gc
import os
import sys
from collections.abc import Sequence
from time import monotonic

from schuss.cli.arguments import parse
from schuss.cli.terminal import say, show_messages
from schuss.errors import SchussError

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def run(words: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    try:
        started, arguments = monotonic(), parse(words)
        from schuss.cli import commands  # only now, so that help needs no NumPy

        if arguments.get("time_budget", 0) > 0:
            arguments["time_budget"] = commands.left_of(arguments["time_budget"], started)
        with show_messages():
            getattr(commands, arguments.pop("command"))(**arguments)
        sys.stdout.flush()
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
    return DONE


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # any name can be shown, whatever the locale
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and little garbage; searching them slows the start and the end.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    if status in (FAILED, INTERRUPTED):  # without waiting for threads, or for a closed pipe
        os._exit(status)
    gc.freeze()
    sys.exit(status)
