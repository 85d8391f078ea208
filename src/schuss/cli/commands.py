"""What each command does. Its other arguments go to the library under the same names."""

import filecmp
import importlib
import itertools
import shutil
import sys
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import schuss
from schuss import storage
from schuss.cli import results
from schuss.cli.terminal import interruptible, printable, say, with_progress
from schuss.errors import SchussError
from schuss.tables import check_output_format, source_files

_MODEL_FILE = "model.schuss"
_SECONDS_TO_START_AND_END = 0.25  # the interpreter's, and those of saving


def train(data: str, out: str | None = None, json: bool = False, **choices: Any) -> None:
    _check_output(_model_file(out), data, choices.get("test_data"), choices.get("features"))
    model = with_progress("Training", lambda report: schuss.train(data, progress=report, **choices))
    _save_and_show(model, out, json)


def tune(
    data: str, out: str | None = None, study: str | None = None, json: bool = False, **choices: Any
) -> None:
    """With no `study`, one lies beside the model until that is saved, for a run that is killed."""
    _check_output(_model_file(out), data, choices.get("test_data"), choices.get("features"))
    path = Path(study or f"{_model_file(out)}.study").expanduser()
    if path.resolve() == Path(_model_file(out)).expanduser().resolve():
        raise SchussError(f"The study and the model cannot both be saved as {path}.")
    work = partial(schuss.tune, data, study=path, **choices)
    _save_and_show(with_progress("Tuning", lambda report: work(progress=report)), out, json)
    if not study:
        path.unlink(missing_ok=True)


def compare(data: str, json: bool = False, **choices: Any) -> None:
    work = partial(schuss.compare, data, **choices)
    table = with_progress("Training", lambda report: work(progress=report))
    print(results.as_json(table) if json else f"Scores on the test rows\n{results.as_table(table)}")


def cross_validate(data: str, json: bool = False, **choices: Any) -> None:
    work = partial(schuss.cross_validate, data, **choices)
    result = with_progress("Training", lambda report: work(progress=report))
    print(results.folds_as_json(result) if json else results.folds_as_text(result))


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


def left_of(budget: float, started: float) -> float:
    """The library's part of a command's time budget, once the library is loaded."""
    importlib.import_module("schuss.workflow.training")
    return max(budget - (monotonic() - started) - _SECONDS_TO_START_AND_END, 1e-3)


def _model_file(out: str | None) -> str:
    return _MODEL_FILE if out is None else out


def _save_and_show(model: "schuss.Model", out: str | None, json: bool) -> None:
    """A model that the user did not name as the one to replace is kept under another name."""
    path, copy = _model_file(out), None
    if out is None and Path(path).is_file():
        names = (Path(f"model.old-{number}.schuss") for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        shutil.copy2(path, copy)
    model.save(path)
    if copy and filecmp.cmp(path, copy, shallow=False):
        copy.unlink()
    elif copy:
        say(f"Kept the earlier {path} as {copy}")
    result = results.training_as_json(model, path) if json else results.training_as_text(model)
    print(result, flush=True)
    say(f"Saved the model as {path}")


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
