"""`schuss describe`."""

from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.output import say, show
from schuss.cli.progress import interruptible


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser, required=False)
    options.model(parser)
    text = "also write an HTML page, with pictures and correlations"
    parser.add_argument("--out", metavar="PAGE", help=text)
    options.json(parser)
    options.columns(parser, weight=False)
    options.resources(parser, memory=True)
    options.reading(parser)


def run(data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    files.check_outputs([out], [data], choices)
    description = interruptible(lambda: schuss.describe(data, **choices))
    show(results.as_json(description.to_dict()) if json else description.as_text())
    if out is not None:
        schuss.report.write_description(description, out)
        say(f"Saved the page as {out}")
