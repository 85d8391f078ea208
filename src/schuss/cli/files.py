"""The files that commands open and write."""

import filecmp
import itertools
import shutil
from pathlib import Path
from typing import Any

import schuss
from schuss.cli import results
from schuss.cli.terminal import say
from schuss.errors import SchussError
from schuss.tables import source_files

_MODEL_FILE = "model.schuss"


def model_file(out: str | None) -> str:
    return _MODEL_FILE if out is None else out


def save(model: Any, out: str | None, default: str = _MODEL_FILE) -> str:
    """Give the path. A file that the user did not name as the one to replace is kept."""
    path, copy = default if out is None else out, None
    if out is None and Path(path).is_file():
        names = (Path(path).with_suffix(f".old-{number}.schuss") for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        shutil.copy2(path, copy)
    model.save(path)
    if copy and filecmp.cmp(path, copy, shallow=False):
        copy.unlink()
    elif copy:
        say(f"Kept the earlier {path} as {copy}")
    return path


def save_and_show(model: "schuss.Model", out: str | None, json: bool) -> None:
    path = save(model, out)
    result = results.training_as_json(model, path) if json else results.training_as_text(model)
    print(result, flush=True)
    say(f"Saved the model as {path}")


def check_output(out: str, *sources: str | None) -> None:
    from schuss.storage import check_writable

    inputs = [file for source in sources if source for file in source_files(source)]
    check_writable(out, inputs)


def load_model(path: str, or_segments: bool = False) -> Any:
    """A `Model`, or else `Segments` if they will do."""
    model = schuss.load(path)
    if isinstance(model, schuss.Model):
        return model
    if not isinstance(model, schuss.Segments):
        raise SchussError(
            f"{path} holds a bare network or an agent, which takes arrays rather than tables. "
            "Open it in Python with schuss.load."
        )
    if not or_segments:
        raise SchussError(f"{path} holds segments, which have no target. Use `schuss predict`.")
    return model
