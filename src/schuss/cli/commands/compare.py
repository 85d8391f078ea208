"""`schuss compare`."""

from functools import partial
from typing import Any

import schuss
from schuss.cli import options, results
from schuss.cli.output import show
from schuss.cli.progress import with_progress


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser)
    text = f"{options.MODELS}; repeatable (default: linear and net)"
    parser.add_argument("--model", metavar="NAME", action="append", dest="models", help=text)
    options.seed(parser)
    options.json(parser)
    options.columns(parser)
    options.split(parser)
    options.learning(parser)
    options.resources(parser, cluster=True)
    options.reading(parser)


def run(data: str, json: bool = False, **choices: Any) -> None:
    scores = with_progress("Training", partial(schuss.compare, data, **choices))
    if json:
        show(results.as_json(scores))
    else:
        show(f"Scores on the test rows\n{results.score_table(scores)}")
