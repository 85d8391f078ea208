"""Which file suffix means which format when writing."""

import os
from pathlib import Path

from schuss.errors import SchussError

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
