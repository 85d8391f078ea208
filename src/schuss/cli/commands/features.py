"""`schuss features`."""

import sys
from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.output import say, show, writing_output
from schuss.cli.progress import interruptible
from schuss.text import printable


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser)
    options.model(parser)
    text = "the TOML file to write (default: standard output)"
    parser.add_argument("--out", metavar="FILE", help=text)
    options.seed(parser)
    options.columns(parser)
    options.split(parser, test_data=False)
    options.resources(parser)
    options.reading(parser)


def run(data: str, out: str | None = None, **choices: Any) -> None:
    from schuss.storage import atomic_write

    files.check_outputs([out], [data], choices)
    toml = interruptible(lambda: schuss.choose_features(data, **choices)).to_toml()
    if out is not None:
        with atomic_write(out) as path:
            path.write_text(toml, encoding="utf-8")
        say(f"Saved the features as {out}. Edit it, and give it to train with --features.")
    elif sys.stdout.isatty():
        show("\n".join(map(printable, toml.rstrip("\n").split("\n"))))
    else:
        with writing_output():
            sys.stdout.buffer.write(toml.encode())  # TOML is UTF-8, whatever the locale
