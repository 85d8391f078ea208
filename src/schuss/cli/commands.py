"""The commands. Each imports the library when it runs, so that `--help` is instant."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import schuss
from schuss.cli import options, results
from schuss.cli.options import reads_tables, text
from schuss.cli.terminal import interruptible, printable, say, with_progress
from schuss.errors import SchussError
from schuss.tables import ReadOptions, check_output_format, source_files

if TYPE_CHECKING:
    from schuss.model.fitted import Model

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"schuss {schuss.__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """From a raw table to a trained model, at the limit of the CPU."""


@app.command()
@reads_tables
def train(
    reading: ReadOptions,
    data: options.Data,
    target: options.Target,
    out: Annotated[str, text("FILE", "Where to save the model.")] = "model.schuss",
    model: options.Learner = "net",
    task: options.Task = None,
    positive: Annotated[
        str | None, text("LABEL", "Of two classes. Default: yes, true or 1, else the rarer.")
    ] = None,
    drop: options.Drop = None,
    only: options.Only = None,
    features: options.Features = None,
    weight: options.Weight = None,
    class_weight: Annotated[
        list[str] | None, text("LABEL=N", "A class's weight (repeatable), or `balanced`.")
    ] = None,
    test_size: options.TestSize = 0.2,
    test: Annotated[str | None, text("FILE", "A separate table to score on.")] = None,
    split: options.Split = None,
    time: options.Time = None,
    group: options.Group = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="After scoring, train again on all the rows.")
    ] = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Train a model, score it on held-out rows, and save it."""
    _check_output(out, [data, test, features])
    fitted = with_progress(
        "Training",
        lambda report: schuss.train(
            data,
            target,
            model=model,
            task=task,
            positive=positive,
            drop=drop or (),
            only=only,
            features=features,
            weight=weight,
            class_weight=options.class_weights(class_weight),
            test_size=test_size,
            test_data=test,
            split=split,
            time=time,
            group=group,
            refit=refit,
            seed=seed,
            threads=threads,
            progress=report,
            **reading,
        ),
    )
    fitted.save(out)
    print(results.training_as_json(fitted, out) if json else results.training_as_text(fitted))
    sys.stdout.flush()
    say(f"Saved the model as {out}")


@app.command()
@reads_tables
def predict(
    reading: ReadOptions,
    model: options.ModelFile,
    data: options.Data,
    out: Annotated[
        str | None, text("FILE", "A .csv, .xlsx or .parquet file. Default: CSV on standard output.")
    ] = None,
    history: options.History = None,
    threads: options.Threads = None,
) -> None:
    """Predict each row of a table, with the probability of each class."""
    form = "csv"
    if out is not None:
        form = check_output_format(out)
        _check_output(out, [model, data, history])
    columns = interruptible(
        lambda: _load(model).predict_columns(data, history=history, threads=threads, **reading)
    )
    frame = results.predictions_as_frame(
        columns,
        spell_booleans=form.startswith(("csv", "tsv")),
        spell_text=printable if out is None and sys.stdout.isatty() else str,
    )
    schuss.write_table(frame, sys.stdout if out is None else out)


@app.command()
@reads_tables
def evaluate(
    reading: ReadOptions,
    model: options.ModelFile,
    data: options.Data,
    history: options.History = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Score a model on a table that has the target column."""
    comparison = interruptible(
        lambda: _load(model).compare(data, history=history, threads=threads, **reading)
    )
    if json:
        print(results.as_json(comparison.scores))
    else:
        print(results.scores_as_text(comparison, f"Scores on {comparison.rows:,} rows"))


@app.command()
@reads_tables
def features(
    reading: ReadOptions,
    data: options.Data,
    target: options.Target,
    out: Annotated[str | None, text("FILE", "Default: standard output.")] = None,
    model: options.Learner = "net",
    task: options.Task = None,
    drop: options.Drop = None,
    only: options.Only = None,
    features: options.Features = None,
    weight: options.Weight = None,
    test_size: options.TestSize = 0.2,
    split: options.Split = None,
    time: options.Time = None,
    group: options.Group = None,
    seed: options.Seed = 0,
) -> None:
    """Write the features that train would choose, as a TOML file to edit."""
    from schuss.storage import atomic_write
    from schuss.workflow.feature_file import features_as_toml
    from schuss.workflow.preparation import Roles

    if out is not None:
        _check_output(out, [data, features])
    roles = Roles.of(target, weight, drop, only, features, time, group)
    toml = interruptible(
        lambda: features_as_toml(
            data,
            roles,
            model,
            task=task,
            test_size=test_size,
            split=split,
            seed=seed,
            options=reading,
        )
    )
    if out is None:
        lines = toml.split("\n")
        sys.stdout.buffer.write(
            "\n".join(map(printable, lines) if sys.stdout.isatty() else lines).encode()
        )
        return
    with atomic_write(out) as path:
        path.write_text(toml, encoding="utf-8")
    say(f"Saved the features as {out}. Edit it, and give it to train with --features.")


def _check_output(out: str, sources: list[str | None]) -> None:
    from schuss.storage import check_writable

    check_writable(out, [file for source in sources if source for file in source_files(source)])


def _load(path: str) -> "Model":
    model = schuss.load(path)
    if not isinstance(model, schuss.Model):
        raise SchussError(
            f"{path} holds a bare network, which takes arrays rather than tables. "
            "Open it in Python with schuss.load."
        )
    return model
