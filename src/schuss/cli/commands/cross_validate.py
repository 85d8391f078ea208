"""`schuss cross-validate`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import schuss
from schuss.cli import options, results
from schuss.cli.output import show
from schuss.cli.progress import with_progress
from schuss.text import printable


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser)
    options.model(parser)
    parser.add_argument("--folds", metavar="N", type=int, help="how many to make (default: 5)")
    options.seed(parser)
    options.json(parser)
    options.columns(parser)
    options.split(parser, "each fold in turn, at random and stratified", test_data=False)
    options.learning(parser)
    options.resources(parser, cluster=True)
    options.reading(parser)


def run(data: str, json: bool = False, **choices: Any) -> None:
    found = with_progress("Training", partial(schuss.cross_validate, data, **choices))
    beside = {"spread": found.spread, "baseline": found.baseline}
    if json:
        show(results.as_json({"scores": found.scores} | beside | asdict(found)))
    else:
        title = f"Scores over {len(found.folds)} folds, taken {printable(found.split)}"
        show(f"{title}\n{results.score_table({'mean': found.scores} | beside)}")
