"""`schuss cross-validate`."""

from functools import partial
from typing import Any

import schuss
from schuss.cli import options, results
from schuss.cli.terminal import with_progress


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    options.model(parser)
    parser.add_argument("--folds", metavar="N", type=int, help="default: 5")
    options.learning(parser)
    options.cluster(parser)
    options.split(parser, test_file=False, share="each fold in turn")
    options.reading(parser)


def run(data: str, json: bool = False, **choices: Any) -> None:
    work = partial(schuss.cross_validate, data, **choices)
    result = with_progress("Training", lambda report: work(progress=report))
    print(results.folds_as_json(result) if json else results.folds_as_text(result))
