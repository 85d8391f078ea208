"""Calls one function in this fresh process: `worker MODULE:FUNCTION ARGUMENTS RESULT_FILE`."""

import json
import pkgutil
import sys
from pathlib import Path


def main(job: str, arguments: str, result: str) -> None:
    try:
        answer = {"value": pkgutil.resolve_name(job)(**json.loads(arguments))}
    except ModuleNotFoundError as error:
        answer = {"missing": error.name}
    # A file, because libraries print on standard output. `tolist` converts NumPy's values.
    Path(result).write_text(json.dumps(answer, default=lambda value: value.tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
