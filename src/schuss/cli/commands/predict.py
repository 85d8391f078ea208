"""`schuss predict`."""

import sys
from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.terminal import interruptible, printable
from schuss.tables import check_output_format


def add_arguments(parser: options.Parser) -> None:
    options.model_and_table(parser)
    formats = "a .csv, .xlsx or .parquet file (default: CSV on standard output)"
    add = parser.add_argument
    add("--out", metavar="FILE", help=formats)
    add("--keep", metavar="COL", action="append", help="copy a column, such as an id; repeatable")
    interval = "add the lower and upper ends that hold this share of true values, such as 0.9"
    add("--interval", metavar="SHARE", type=float, dest="coverage", help=interval)
    add("--reasons", metavar="N", type=int, help="add the N columns that most moved each row")
    options.reading(parser)


def run(model: str, data: str, out: str | None = None, **choices: Any) -> None:
    form = "csv"
    if out is not None:
        form = check_output_format(out)
        files.check_output(out, model, data, choices.get("history"))
    frame = results.predictions_as_frame(
        interruptible(lambda: files.load_model(model).predict_columns(data, **choices)),
        spell_booleans=form.startswith(("csv", "tsv")),
        spell_text=printable if out is None and sys.stdout.isatty() else str,
    )
    schuss.write_table(frame, sys.stdout if out is None else out)
