"""What each command does. Its other arguments go to the library under the same names."""

import sys
from typing import Any

import schuss
from schuss import storage
from schuss.cli import results
from schuss.cli.terminal import interruptible, printable, say, with_progress
from schuss.errors import SchussError
from schuss.tables import check_output_format, source_files


def train(data: str, out: str = "model.schuss", json: bool = False, **choices: Any) -> None:
    _check_output(out, data, choices.get("test_data"), choices.get("features"))
    model = with_progress("Training", lambda report: schuss.train(data, progress=report, **choices))
    model.save(out)
    result = results.training_as_json(model, out) if json else results.training_as_text(model)
    print(result, flush=True)
    say(f"Saved the model as {out}")


def predict(model: str, data: str, out: str | None = None, **choices: Any) -> None:
    form = "csv"
    if out is not None:
        form = check_output_format(out)
        _check_output(out, model, data, choices.get("history"))
    frame = results.predictions_as_frame(
        interruptible(lambda: _load(model).predict_columns(data, **choices)),
        spell_booleans=form.startswith(("csv", "tsv")),
        spell_text=printable if out is None and sys.stdout.isatty() else str,
    )
    schuss.write_table(frame, sys.stdout if out is None else out)


def evaluate(model: str, data: str, json: bool = False, **choices: Any) -> None:
    comparison = interruptible(lambda: _load(model).compare(data, **choices))
    if json:
        print(results.as_json(comparison.scores))
    else:
        print(results.scores_as_text(comparison, f"Scores on {comparison.rows:,} rows"))


def features(data: str, out: str | None = None, **choices: Any) -> None:
    from schuss.workflow.feature_file import features_as_toml

    if out is not None:
        _check_output(out, data, choices.get("features"))
    toml = interruptible(lambda: features_as_toml(data, **choices))
    if out is not None:
        with storage.atomic_write(out) as path:
            path.write_text(toml, encoding="utf-8")
        say(f"Saved the features as {out}. Edit it, and give it to train with --features.")
    elif sys.stdout.isatty():
        print(*map(printable, toml.split("\n")), sep="\n", end="")
    else:
        sys.stdout.buffer.write(toml.encode())  # TOML is UTF-8, whatever the locale


def version() -> None:
    print(f"schuss {schuss.__version__}")


def _check_output(out: str, *sources: str | None) -> None:
    inputs = [file for source in sources if source for file in source_files(source)]
    storage.check_writable(out, inputs)


def _load(path: str) -> "schuss.Model":
    model = schuss.load(path)
    if not isinstance(model, schuss.Model):
        raise SchussError(
            f"{path} holds a bare network, which takes arrays rather than tables. "
            "Open it in Python with schuss.load."
        )
    return model
