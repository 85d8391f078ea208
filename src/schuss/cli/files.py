"""The files that commands open and write."""

import filecmp
import itertools
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

import schuss
from schuss.cli.output import say
from schuss.errors import SchussError
from schuss.tables import check_output_format, source_files

MODEL_FILE = "model.schuss"
_INPUT_OPTIONS = ("test_data", "features", "history")


def check_outputs(
    outputs: Iterable[str | None], inputs: Iterable[str | None], choices: Mapping[str, Any]
) -> None:
    """Before any long work: each can be written, and is no other output and no input.

    The files that are named among the `choices` count as inputs.
    """
    paths = [path for path in outputs if path is not None]
    if not paths:
        return
    from schuss.storage import as_path, check_writable

    sources = filter(None, [*inputs, *map(choices.get, _INPUT_OPTIONS)])
    read = [file for source in sources for file in source_files(source)]
    for path in paths:
        check_writable(path, read)
    if len({as_path(path).resolve() for path in paths}) < len(paths):
        raise SchussError(f"Two results cannot both be written to {paths[-1]}. Rename one.")


def check_table_output(
    out: str | None, inputs: Iterable[str | None], choices: Mapping[str, Any]
) -> None:
    if out is not None:
        check_output_format(out)
        check_outputs([out], inputs, choices)


def path_of(out: str | None, default: str = MODEL_FILE) -> str:
    return default if out is None else out


def save(model: Any, out: str | None, default: str = MODEL_FILE) -> str:
    """Give the path. A file that the user did not name as the one to replace is kept."""
    from schuss.storage import as_path

    path, copy = path_of(out, default), None
    if out is None and (earlier := as_path(path)).is_file():
        names = (earlier.with_suffix(f".old-{number}.schuss") for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        shutil.copy2(earlier, copy)
    model.save(path)
    if copy and filecmp.cmp(path, copy, shallow=False):
        copy.unlink()
    elif copy:
        say(f"Kept the earlier {path} as {copy}")
    return path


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
