"""`schuss compare`."""

from functools import partial
from typing import Any

import schuss
from schuss.cli import options, results
from schuss.cli.terminal import with_progress


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    models = f"{options.MODELS}; repeatable (default: linear and net)"
    parser.add_argument("--model", metavar="NAME", action="append", dest="models", help=models)
    options.learning(parser)
    options.cluster(parser)
    options.split(parser)
    options.reading(parser)


def run(data: str, json: bool = False, **choices: Any) -> None:
    work = partial(schuss.compare, data, **choices)
    table = with_progress("Training", lambda report: work(progress=report))
    print(results.as_json(table) if json else f"Scores on the test rows\n{results.as_table(table)}")
