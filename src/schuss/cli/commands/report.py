"""`schuss report`."""

from typing import Any

from schuss.cli import files, options
from schuss.cli.terminal import interruptible, say


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    add = parser.add_argument
    rows = "labelled rows, or the training table itself; without it, only what the model holds"
    add("data", metavar="DATA", nargs="?", help=rows)
    add("--out", metavar="FILE", required=True, help="the HTML page to write")
    add("--history", metavar="FILE", help="earlier rows, for rolling and lag features")
    options.threads(parser)
    options.reading(parser)


def run(model: str, out: str, data: str | None = None, **choices: Any) -> None:
    from schuss import report

    files.check_output(out, model, data, choices.get("history"))
    interruptible(lambda: report.write_report(files.load_model(model), data, out, **choices))
    say(f"Saved the report as {out}")
