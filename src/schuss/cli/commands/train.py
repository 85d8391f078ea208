"""`schuss train`."""

from typing import Any

import schuss
from schuss.cli import files, options, results
from schuss.cli.output import say, show
from schuss.cli.progress import interruptible, with_progress

_MOST_REPORTED_ROWS = 20_000


def add_arguments(parser: options.Parser) -> None:
    options.table(parser)
    options.target(parser)
    options.model(parser)
    options.model_file(parser, files.MODEL_FILE)
    parser.add_argument("--report", metavar="PAGE", help="also write an HTML page about the model")
    parser.add_argument("--refit", action="store_true", help="after the test, train on all rows")
    options.seed(parser)
    options.json(parser)
    options.columns(parser)
    options.split(parser)
    options.learning(parser)
    options.resources(parser, memory=True, cluster=True)
    options.reading(parser)


def run(
    data: str,
    target: str,
    out: str | None = None,
    report: str | None = None,
    json: bool = False,
    **choices: Any,
) -> None:
    files.check_outputs([files.path_of(out), report], [data], choices)

    def train(progress: Any) -> Any:
        """As `schuss.train`, but the report needs the job's test rows: a pipe is read only once."""
        from schuss.workflow import training

        arguments = training.train_arguments("train", data, target, choices)
        with training.open_job(arguments) as job:
            return training.run_job(job, arguments["refit"], progress), job

    model, job = with_progress("Training", train)
    save_and_show(model, out, json)
    if report is not None:
        interruptible(lambda: _write_report(model, job, report))
        say(f"Saved the report as {report}")


def save_and_show(model: "schuss.Model", out: str | None, json: bool) -> None:
    path = files.save(model, out)
    show(results.training_as_json(model, path) if json else results.training_as_text(model))
    say(f"Saved the model as {path}")


def _write_report(model: "schuss.Model", job: Any, path: str) -> None:
    from schuss.sampling import sample_indices

    frame, rows = job.data.frame, job.data.test_rows
    rows = rows[sample_indices(len(rows), _MOST_REPORTED_ROWS)]
    schuss.report.write_report(
        model,
        frame[rows] if len(rows) else None,
        path,
        held_out=True,
        index=job.data.index_in_source(rows) if len(rows) else None,
        history=frame if model.features.history_inputs else None,
        threads=job.threads,
    )
