"""`schuss components`."""

from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.output import say, show, write_frames
from schuss.cli.progress import interruptible


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    add = parser.add_argument
    add("--count", metavar="N", type=int, help="the most components to give (default: 10)")
    add("--out", metavar="FILE", help=f"also write each row's scores to {options.TABLE_FILE}")
    options.json(parser)
    options.columns(parser, weight=False)
    options.resources(parser)
    options.reading(parser)


def run(data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    files.check_table_output(out, [data], choices)
    found = interruptible(lambda: schuss.components(data, **choices))
    if out is not None:
        write_frames([found.to_frame()], out)
        say(f"Saved the scores as {out}")
    show(results.as_json(found.to_dict()) if json else repr(found))
