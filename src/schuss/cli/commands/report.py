"""`schuss report`."""

from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.output import say
from schuss.cli.progress import interruptible


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    text = "labelled rows, or the training table itself (default: show only what the model holds)"
    parser.add_argument("data", metavar="DATA", nargs="?", help=text)
    parser.add_argument("--out", metavar="PAGE", required=True, help="the HTML page to write")
    options.history(parser)
    options.resources(parser)
    options.reading(parser)


def run(model: str, out: str, data: str | None = None, **choices: Any) -> None:
    files.check_outputs([out], [model, data], choices)
    interruptible(lambda: schuss.report.write_report(files.load_model(model), data, out, **choices))
    say(f"Saved the report as {out}")
