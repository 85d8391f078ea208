"""`schuss similar`."""

from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.output import write_frames
from schuss.cli.progress import interruptible


class _Cells(options.Pairs):
    def parse(self, word: str) -> tuple[str, str]:
        """Here it is the value that may hold an equals sign."""
        column, _, value = word.partition("=")
        return column, value


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--row", metavar="N", type=int, help="look for rows like this one, counted from 1")
    add("--like", metavar="COL=VALUE", action=_Cells, help="look for this value; repeatable")
    add = parser.add_argument
    add("--count", metavar="N", type=int, help="how many rows to give (default: 5)")
    add("--model", metavar="FILE", help="compare rows as this saved model sees them")
    text = f"{options.TABLE_FILE} to write (default: CSV on standard output)"
    add("--out", metavar="FILE", help=text)
    options.columns(parser, weight=False)
    options.resources(parser)
    options.reading(parser)


def run(
    data: str,
    row: int | None = None,
    model: str | None = None,
    out: str | None = None,
    **choices: Any,
) -> None:
    files.check_table_output(out, [data, model], choices)
    if row is not None:
        choices["like"] = row - 1
    if model is not None:
        choices["model"] = files.load_model(model, or_segments=True)
    found = interruptible(lambda: schuss.similar(data, **choices))

    from schuss.workflow.similar import with_first_column

    index = found.to_series()
    write_frames([with_first_column(found[:, 1:], "row", index + 1)], out)
