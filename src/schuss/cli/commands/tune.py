"""`schuss tune`."""

from functools import partial
from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.commands.train import save_and_show
from schuss.cli.progress import with_progress


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser)
    options.model_file(parser, files.MODEL_FILE)
    text = "how many to run (default: 30, or as many as fit --time-budget)"
    parser.add_argument("--trials", metavar="N", type=int, help=text)
    parser.add_argument("--study", metavar="FILE", help="keep the trials here, to add more later")
    options.seed(parser)
    options.json(parser)
    options.columns(parser)
    options.split(parser)
    options.learning(parser)
    options.resources(parser, cluster=True)
    options.reading(parser)


def run(
    data: str, out: str | None = None, study: str | None = None, json: bool = False, **choices: Any
) -> None:
    """With no `study`, one lies beside the model until that is saved, for a run that is killed."""
    path = study or f"{files.path_of(out)}.study"
    files.check_outputs([files.path_of(out), path], [data], choices)
    model = with_progress("Tuning", partial(schuss.tune, data, study=path, **choices))
    save_and_show(model, out, json)
    if not study:
        from schuss.storage import as_path

        as_path(path).unlink(missing_ok=True)
