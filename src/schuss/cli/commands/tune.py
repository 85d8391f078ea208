"""`schuss tune`."""

from functools import partial
from pathlib import Path
from typing import Any

import schuss
from schuss.cli import files, options
from schuss.cli.terminal import with_progress
from schuss.errors import SchussError


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    options.model_file(parser)
    add = parser.add_argument
    add("--trials", metavar="N", type=int, help="default: 30, or as many as fit the time budget")
    add("--study", metavar="FILE", help="keep the trials here, to add more later")
    options.learning(parser)
    options.cluster(parser)
    options.split(parser)
    options.reading(parser)


def run(
    data: str, out: str | None = None, study: str | None = None, json: bool = False, **choices: Any
) -> None:
    """With no `study`, one lies beside the model until that is saved, for a run that is killed."""
    model_file = files.model_file(out)
    files.check_output(model_file, data, choices.get("test_data"), choices.get("features"))
    path = Path(study or f"{model_file}.study").expanduser()
    if path.resolve() == Path(model_file).expanduser().resolve():
        raise SchussError(f"The study and the model cannot both be saved as {path}.")
    work = partial(schuss.tune, data, study=path, **choices)
    files.save_and_show(with_progress("Tuning", lambda report: work(progress=report)), out, json)
    if not study:
        path.unlink(missing_ok=True)
