"""`schuss drift`."""

from typing import Any

from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible

DRIFTED = 3  # the exit status


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    options.memory(parser)
    options.json(parser)
    options.reading(parser)
    parser.epilog = f"The exit status is {DRIFTED} if there is drift, and 0 if there is none."


def run(model: str, data: str, json: bool = False, **choices: Any) -> int | None:
    drift = interruptible(lambda: files.load_model(model).drift(data, **choices))
    print(results.as_json(drift.to_dict()) if json else drift)
    return DRIFTED if drift.found else None
