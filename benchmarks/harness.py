"""What a case is written with: fresh processes to measure in, a timer and Markdown tables.

def fit_with_schuss(rows):
    ...
    return best_time(lambda: model.fit(x, y))

def run(bench):
    ours = bench.ours(fit_with_schuss, rows=1000)
    peer = bench.peer(fit_with_sklearn, rows=1000)
    table = Table("Least squares", ["Schuss", "scikit-learn", "Speed-up"])
    table.add(seconds(ours.value), seconds(peer.value), ratio(peer.value, ours.value))
    yield table
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Job = Callable[..., Any] | str  # a module-level function, or "package.module:function"


class Unavailable(Exception):
    """A data set or a library that the case needs is not installed."""


@dataclass(frozen=True)
class Measured:
    """The outcome of one process."""

    value: Any  # what the function returned, or the command's standard output
    seconds: float  # from the start of the process to its end
    peak_bytes: int  # the most resident memory that it held


@dataclass(frozen=True)
class Bench:
    """Runs each contender in a process of its own, so that none disturbs another."""

    peers_python: Path
    data_folder: Path | None
    scratch: Path  # for the files that a case makes; removed afterwards

    def data(self, name: str) -> Path:
        """The path of a real data set."""
        if self.data_folder is None or not (self.data_folder / name).exists():
            raise Unavailable(f"it needs {name} in the folder given by --data.")
        return self.data_folder / name

    def ours(self, job: Job, /, env: Mapping[str, str] | None = None, **arguments: Any) -> Measured:
        """Call `job(**arguments)` where Schuss is installed. Both ways, values travel as JSON."""
        return self._call(Path(sys.executable), job, env, arguments)

    def peer(self, job: Job, /, env: Mapping[str, str] | None = None, **arguments: Any) -> Measured:
        """Call `job(**arguments)` where the peers are installed."""
        return self._call(self.peers_python, job, env, arguments)

    def command(self, *words: object, env: Mapping[str, str] | None = None) -> Measured:
        """Run a command to its end."""
        usage = self.scratch / "usage.json"
        command = [str(word) for word in words]
        finished = subprocess.run(
            [sys.executable, "-m", "benchmarks.meter", usage, *command],
            cwd=ROOT,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
        )
        if finished.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{finished.stderr}")
        return Measured(finished.stdout, **json.loads(usage.read_text()))

    def _call(
        self, python: Path, job: Job, env: Mapping[str, str] | None, arguments: dict[str, Any]
    ) -> Measured:
        name = job if isinstance(job, str) else f"{job.__module__}:{job.__name__}"
        print(f"  {name} {arguments or ''}", file=sys.stderr, flush=True)
        result = self.scratch / "result.json"
        request = json.dumps(arguments, default=os.fspath)
        measured = self.command(python, "-m", "benchmarks.worker", name, request, result, env=env)
        answer = json.loads(result.read_text())
        if "missing" in answer:
            raise Unavailable(f"it needs the module {answer['missing']}; see --peers.")
        return replace(measured, value=answer["value"])


@dataclass
class Table:
    """A Markdown table under a heading. The note says what was measured."""

    title: str
    columns: Sequence[str]
    note: str = ""
    rows: list[Sequence[object]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)

    def __str__(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        grid = "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
        return "\n\n".join(part for part in (f"### {self.title}", self.note, grid) if part)


def best_time(work: Callable[[], object], repeats: int = 3, warm_ups: int = 1) -> float:
    """The seconds of the quickest run: noise on a shared machine only ever adds time."""
    times = []
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[warm_ups:])


def seconds(value: float) -> str:
    """A time, in a unit that suits it."""
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{_three_digits(value * scale)} {unit}"


def ratio(theirs: float, ours: float) -> str:
    """How many times faster, or smaller, Schuss is. Below 1, it loses."""
    return f"{_three_digits(theirs / ours)}x"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def _three_digits(value: float) -> str:
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"
