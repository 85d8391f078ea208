"""The `schuss` command: results on standard output, everything else on standard error."""

import os
import sys

from schuss.cli.commands import app
from schuss.cli.terminal import say, show_messages
from schuss.errors import SchussError

BAD_INPUT = 2
INTERRUPTED = 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # any name can be shown, whatever the locale
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with show_messages():
            app(prog_name="schuss")
    except SchussError as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except MemoryError:
        say("Error: out of memory. Use fewer rows or columns.")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:  # how Typer reports Ctrl-C
            say("Interrupted.")
            os._exit(INTERRUPTED)  # at once, without waiting for the threads that are at work
        raise
