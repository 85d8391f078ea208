"""`schuss drift`."""

from typing import Any

from schuss.cli import files, options, results
from schuss.cli.output import show
from schuss.cli.progress import interruptible

DRIFTED = 3  # the exit status


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    options.table(parser)
    options.history(parser)
    options.json(parser)
    options.resources(parser, memory=True)
    options.reading(parser)
    parser.epilog = f"The exit status is {DRIFTED} if there is drift, and 0 if there is none."


def run(model: str, data: str, json: bool = False, **choices: Any) -> int | None:
    drift = interruptible(lambda: files.load_model(model).drift(data, **choices))
    show(results.as_json(drift.to_dict()) if json else repr(drift))
    return DRIFTED if drift.found else None
