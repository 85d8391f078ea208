"""The files that commands open and write."""

import filecmp
import itertools
import shutil
from pathlib import Path

import schuss
from schuss.cli import results
from schuss.cli.terminal import say
from schuss.errors import SchussError
from schuss.tables import source_files

_MODEL_FILE = "model.schuss"


def model_file(out: str | None) -> str:
    return _MODEL_FILE if out is None else out


def save_and_show(model: "schuss.Model", out: str | None, json: bool) -> None:
    """A model that the user did not name as the one to replace is kept under another name."""
    path, copy = model_file(out), None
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


def check_output(out: str, *sources: str | None) -> None:
    from schuss.storage import check_writable

    inputs = [file for source in sources if source for file in source_files(source)]
    check_writable(out, inputs)


def load_model(path: str) -> "schuss.Model":
    model = schuss.load(path)
    if not isinstance(model, schuss.Model):
        raise SchussError(
            f"{path} holds a bare network, which takes arrays rather than tables. "
            "Open it in Python with schuss.load."
        )
    return model
