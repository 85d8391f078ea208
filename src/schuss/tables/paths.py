"""Which files a path, a folder or a glob names, and which format a suffix asks for."""

import glob
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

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
_KEYED = re.compile(r"([^=._][^=]*)=(.*)")  # a folder such as year=2024
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_.*)")  # of Spark and Dask

Keys = dict[str, str | None]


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


def keyed_files(source: object) -> list[tuple[Path, Keys]]:
    """Each with the columns that its folders stand for. One file, named by itself, has none."""
    files, given = source_files(source), source if isinstance(source, list | tuple) else [source]
    if len(files) == 1 and Path(given[0]).expanduser() == files[0]:  # type: ignore[arg-type]
        return [(files[0], {})]
    return [(file, _keys_of(file)) for file in files]


def _keys_of(file: Path) -> Keys:
    folders = itertools.takewhile(bool, map(_KEYED.fullmatch, file.absolute().parts[-2::-1]))
    pairs = [found.groups() for found in folders if found][::-1]
    return {unquote(name): None if value == _NO_KEY else unquote(value) for name, value in pairs}


def _is_keyed(path: Path) -> bool:
    return bool(_KEYED.fullmatch(path.name)) and path.is_dir()


def _within(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir():
        raise SchussError(
            f"{folder} is a Delta table, whose files also hold rows that were changed or deleted. "
            "Export it as plain Parquet files."
        )
    found = []
    for entry in folder.iterdir():
        if _is_keyed(entry):
            found += _within(entry)
        elif entry.name[0] not in "._~":
            found.append(entry)
    return found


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
            found = _within(path)
        elif path.exists():
            return [path]
        else:  # Path.glob takes no absolute pattern
            found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            found = [
                file
                for each in found
                if not _MARKER.fullmatch(each.name)
                for file in (_within(each) if _is_keyed(each) else [each])
            ]
            found = list(dict.fromkeys(found))  # `**` matches a folder and also its files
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
