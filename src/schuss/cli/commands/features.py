"""`schuss features`."""

import sys
from typing import Any

from schuss.cli import files, options
from schuss.cli.terminal import interruptible, printable, say


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    options.model(parser)
    parser.add_argument("--out", metavar="FILE", help="a TOML file (default: standard output)")
    options.split(parser, test_file=False)
    options.reading(parser)


def run(data: str, out: str | None = None, **choices: Any) -> None:
    from schuss.storage import atomic_write
    from schuss.workflow.feature_file import features_as_toml

    if out is not None:
        files.check_output(out, data, choices.get("features"))
    toml = interruptible(lambda: features_as_toml(data, **choices))
    if out is not None:
        with atomic_write(out) as path:
            path.write_text(toml, encoding="utf-8")
        say(f"Saved the features as {out}. Edit it, and give it to train with --features.")
    elif sys.stdout.isatty():
        print(*map(printable, toml.split("\n")), sep="\n", end="")
    else:
        sys.stdout.buffer.write(toml.encode())  # TOML is UTF-8, whatever the locale
