"""`schuss train`."""

from pathlib import Path
from typing import Any

from schuss.cli import files, options
from schuss.cli.terminal import interruptible, say, with_progress
from schuss.errors import SchussError

_MOST_REPORTED_ROWS = 20_000


def add_arguments(parser: options.Parser) -> None:
    options.table_and_columns(parser)
    options.model(parser)
    options.model_file(parser)
    parser.add_argument("--refit", action="store_true", help="after scoring, train on all rows")
    parser.add_argument("--report", metavar="PAGE", help="also write an HTML page about the model")
    options.memory(parser)
    options.cluster(parser)
    options.learning(parser)
    options.split(parser)
    options.reading(parser)


def run(
    data: str,
    target: str,
    out: str | None = None,
    report: str | None = None,
    json: bool = False,
    **choices: Any,
) -> None:
    sources = data, choices.get("test_data"), choices.get("features")
    files.check_output(files.model_file(out), *sources)
    if report is not None:
        files.check_output(report, *sources)
        if (
            Path(report).expanduser().resolve()
            == Path(files.model_file(out)).expanduser().resolve()
        ):
            raise SchussError(f"Cannot write the report to {report}: the model is saved there.")

    def train(progress: Any) -> Any:
        from schuss.workflow import training

        arguments = training.train_arguments("train", data, target, choices, ())
        with training.open_job(arguments) as job:
            return training.run_job(job, arguments["refit"], progress), job

    model, job = with_progress("Training", train)
    files.save_and_show(model, out, json)
    if report is not None:
        interruptible(lambda: _write_report(model, job, report))
        say(f"Saved the report as {report}")


def _write_report(model: Any, job: Any, path: str) -> None:
    import numpy as np

    from schuss.report import write_report

    frame, rows = job.data.frame, job.data.test_rows
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_REPORTED_ROWS])
    write_report(
        model,
        frame[rows] if len(rows) else None,
        path,
        held_out=True,
        index=job.positions(rows) - job.data.test_file_start if len(rows) else None,
        history=frame if model.features.history_inputs else None,
        threads=job.threads,
    )
