"""Run the cases and print their tables as Markdown."""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import Bench, Unavailable
from benchmarks.machine import describe_machine


def parse_arguments() -> argparse.Namespace:
    known = [m.name for m in pkgutil.iter_modules(cases.__path__) if not m.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument(
        "--peers",
        metavar="PYTHON",
        default=sys.executable,
        help="the Python of an environment that has benchmarks/requirements.txt (default: this)",
    )
    parser.add_argument(
        "--data",
        metavar="FOLDER",
        default=os.environ.get("SCHUSS_DATA"),
        help="the folder of real data sets (default: $SCHUSS_DATA)",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"no case {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    arguments.cases = arguments.cases or known
    return arguments


def main() -> int:
    arguments = parse_arguments()
    data = Path(arguments.data).resolve() if arguments.data else None
    peers = Path(arguments.peers).absolute()  # not resolved: a venv's Python is a link out of it
    print(describe_machine(peers), end="\n\n", flush=True)
    failed = False
    for name in arguments.cases:
        with tempfile.TemporaryDirectory(prefix="schuss-bench-") as scratch:
            try:
                case = importlib.import_module(f"{cases.__name__}.{name}")
                for table in case.run(Bench(peers, data, Path(scratch))):
                    print(table, end="\n\n", flush=True)
            except Unavailable as reason:
                print(f"Skipped the rest of `{name}`: {reason}", end="\n\n", flush=True)
            except Exception:
                traceback.print_exc()
                print(f"`{name}` failed.", end="\n\n", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
