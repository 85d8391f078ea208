"""`schuss train`."""

from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.terminal import with_progress


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    options.model(parser)
    options.model_file(parser)
    parser.add_argument("--refit", action="store_true", help="after scoring, train on all rows")
    options.learning(parser)
    options.split(parser)
    options.reading(parser)


def run(data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    sources = data, choices.get("test_data"), choices.get("features")
    files.check_output(files.model_file(out), *sources)
    model = with_progress("Training", lambda report: schuss.train(data, progress=report, **choices))
    files.save_and_show(model, out, json)
