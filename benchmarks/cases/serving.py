"""`schuss serve` under load on loopback, beside a plain FastAPI wrapper around CatBoost."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import ROOT, Bench, Table, Unavailable, megabytes, ratio, seconds

TARGET, LEAK = "RainTomorrow", "RISK_MM"
LOADS = [(1, 1), (1, 32), (100, 4)]  # rows in a request, and connections

# Sends the bodies in turn, and ends with a line of JSON. Statuses from 400 count as errors.
WRK_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "rate": %f, "p99": %f, "errors": %d}',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def run(bench: Bench, rows: int = 20_000, duration: int = 8) -> Iterator[Table]:
    import psutil

    from schuss.serve.running import UVICORN_SETTINGS

    if not shutil.which("wrk"):
        raise Unavailable("it needs the load generator wrk on PATH.")
    folder = bench.scratch
    about = bench.ours(prepare, path=bench.data("weatherAUS.csv.gz"), rows=rows, folder=folder)
    bench.peer(fit_catboost, folder=folder)
    (folder / "load.lua").write_text(WRK_SCRIPT)
    ours = [sys.executable, "-m", "schuss", "serve", folder / "rain.schuss", "--port", "0"]
    peer = [bench.peers_python, "-m", "benchmarks.cases._catboost_server", folder / "rain.cbm"]
    results = {}
    health = Table(
        "Serving: errors and memory",
        ["Server", "Requests", "Errors", "Memory at the start", "At the end"],
        "Over all the loads above. The start is after one second of each load.",
    )
    for name, command in {
        "Schuss": ours,
        "CatBoost": [*peer, json.dumps(UVICORN_SETTINGS)],
    }.items():
        with serving(command, folder / "server.log") as (process, url):
            warm_up = [apply_load(url, folder, *load, 1) for load in LOADS]
            first = psutil.Process(process.pid).memory_info().rss
            results[name] = [apply_load(url, folder, *load, duration) for load in LOADS]
            last = psutil.Process(process.pid).memory_info().rss
        totals = (sum(r[key] for r in warm_up + results[name]) for key in ("requests", "errors"))
        health.add(name, *(f"{total:,}" for total in totals), megabytes(first), megabytes(last))
    speed = Table(
        "Serving",
        [
            *("Rows a request", "Connections", "Schuss, requests a second"),
            *("FastAPI and CatBoost", "Speed-up", "Schuss's p99", "FastAPI and CatBoost's"),
        ],
        f"Raw weather rows as JSON, from wrk on the same machine, for {duration} s each. Both "
        f"servers are one process with the same Uvicorn settings. Both models are the default, "
        f"from the same {rows:,} rows: {about.value}, and 1,000 trees. Schuss also counts every "
        "row for `/drift` and `/metrics`.",
    )
    for load, mine, theirs in zip(LOADS, *results.values(), strict=True):
        rates = (
            f"{mine['rate']:,.0f}",
            f"{theirs['rate']:,.0f}",
            ratio(mine["rate"], theirs["rate"]),
        )
        speed.add(*load, *rates, seconds(mine["p99"]), seconds(theirs["p99"]))
    yield speed
    yield health


@contextmanager
def serving(command: list, log_file: Path) -> Iterator[tuple[subprocess.Popen, str]]:
    with log_file.open("w") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=log, stderr=log)
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:\d+", log_file.read_text())):
            if process.poll() is not None:
                raise RuntimeError(f"The server did not start:\n{log_file.read_text()}")
            time.sleep(0.05)
        yield process, address[0]
    finally:
        process.kill()
        process.wait()


def apply_load(url: str, folder: Path, rows: int, connections: int, duration: int) -> dict:
    settings = ["-t1", f"-c{connections}", f"-d{duration}s", "-s", folder / "load.lua"]
    command = ["wrk", *settings, f"{url}/predict", "--", folder / f"bodies-{rows}.jsonl"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def prepare(path: str, rows: int, folder: str) -> str:
    """Train our model, and write the training rows and the bodies of requests."""
    import polars as pl

    import schuss

    table = schuss.read_table(path).drop(LEAK).sample(rows + 2_000, seed=0, shuffle=True)
    table.head(rows).write_csv(Path(folder, "train.csv"))
    model = schuss.train(table.head(rows), TARGET, test_size=0)
    model.save(Path(folder, "rain.schuss"))
    new = table.tail(2_000).drop(TARGET).with_columns(pl.col("Date").cast(str))
    for size, _ in LOADS:
        bodies = (json.dumps({"rows": part.to_dicts()}) for part in new.iter_slices(size))
        Path(folder, f"bodies-{size}.jsonl").write_text("\n".join(bodies))
    return model.learner.description


def fit_catboost(folder: str) -> None:
    import pandas as pd
    from catboost import CatBoostClassifier

    x = pd.read_csv(Path(folder, "train.csv"), parse_dates=["Date"])
    y, dates = x.pop(TARGET), x.pop("Date")
    texts = list(x.select_dtypes(exclude="number"))
    x[texts] = x[texts].fillna("gap")
    x["month"], x["day_number"] = dates.dt.month, dates.map(pd.Timestamp.toordinal)
    model = CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False)
    model.fit(x, y).save_model(str(Path(folder, "rain.cbm")))
