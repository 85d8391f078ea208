"""`schuss similar`."""

import sys
from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.commands.segment import add_table_and_columns
from schuss.cli.terminal import interruptible, printable
from schuss.errors import SchussError
from schuss.tables import check_output_format


def add_arguments(parser: options.Parser) -> None:
    add_table_and_columns(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--row", metavar="N", type=int, help="a row of the table, counted from 1")
    add("--like", metavar="COL=VALUE", action="append", help="a value to look for; repeatable")
    add = parser.add_argument
    add("--count", metavar="N", type=int, help="how many rows to give (default: 5)")
    add("--model", metavar="FILE", help="compare rows as this model's last hidden layer sees them")
    add("--out", metavar="FILE", help="a .csv, .xlsx or .parquet file (default: standard output)")
    options.threads(parser)
    options.reading(parser)


def run(
    data: str,
    row: int | None = None,
    like: list[str] | None = None,
    model: str | None = None,
    out: str | None = None,
    **choices: Any,
) -> None:
    if out is not None:
        check_output_format(out)
        files.check_output(out, data, model, choices.get("features"))
    for word in like or ():
        if "=" not in word:
            raise SchussError(f"--like takes COL=VALUE, not {word!r}.")
    wanted = dict(word.split("=", 1) for word in like or ()) if row is None else row
    if model is not None:
        choices["model"] = files.load_model(model, or_segments=True)
    found = interruptible(lambda: schuss.similar(data, wanted, first_row=1, **choices))
    if out is None and sys.stdout.isatty():
        import polars as pl

        texts = pl.col(pl.String).map_elements(printable, pl.String)
        found = found.with_columns(texts).rename(printable)
    schuss.write_table(found, sys.stdout if out is None else out)
