"""Which files a path, a folder or a glob names, and which format a suffix asks for."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from schuss.errors import SchussError, did_you_mean

_OUTPUT_FORMATS = {
    "": "csv",  # such as /dev/stdout
    ".csv": "csv",
    ".txt": "csv",
    ".csv.gz": "csv.gz",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".jsonl": "jsonl",
}


def check_output_format(path: str | os.PathLike[str]) -> str:
    """The format that `write_table` would use for this path. Raises if there is none."""
    name = Path(path).name.lower()
    suffix = ".csv.gz" if name.endswith(".csv.gz") else Path(name).suffix
    if suffix not in _OUTPUT_FORMATS:
        known = ", ".join(filter(None, _OUTPUT_FORMATS))
        raise SchussError(f"Cannot write a table to {path}: end its name in one of {known}.")
    return _OUTPUT_FORMATS[suffix]


def source_files(source: object) -> list[Path]:
    """The files that reading `source` would open: none for a frame or a stream."""
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(path, str | os.PathLike) and path != "-" for path in paths):
        return []
    return [file for path in paths for file in _files_named(os.fspath(path))]


def _files_named(given: str) -> list[Path]:
    if "://" in given:
        raise SchussError(f"{given} is an address, not a file. Download it first.")
    if "\n" in given:
        raise SchussError("This text is not a file's name. To read it, wrap it in io.StringIO.")
    if not given:
        raise SchussError("The file's name is empty.")
    try:
        path = Path(given).expanduser() if given.startswith("~/") else Path(given)
        if path.is_dir():
            found = [file for file in path.iterdir() if file.name[0] not in "._~"]
        elif path.exists():
            return [path]
        else:  # Path.glob takes no absolute pattern
            found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if files := [file for file in found if file.is_file()]:
            return sorted(files, key=_natural_order)
        if path.is_dir() or "*" in given:
            raise SchussError(f"No files were found in {given}.")
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise SchussError(f"Cannot read {given[:300]}: {error.strerror}.") from error
    raise SchussError(f"The file {given} does not exist.{did_you_mean(path.name, beside)}")


def _natural_order(file: Path) -> str:
    """So that part-2 comes before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file))
