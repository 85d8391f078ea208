"""A CSV file of four times an enforced memory cap, beside a tenth of it and beside memory."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from benchmarks.harness import Bench, Table, megabytes, seconds

CAP, WARM_UP = 1_500_000_000, 30_000_000  # bytes
NUMBERS, CHUNK_ROWS = 30, 50_000
SETTINGS = {"members": 2, "epochs": 0.5}


def make_file(path: str, size: int) -> int:
    """Numbers, one of them with gaps, three categories, a date and a target. Gives the rows."""
    import numpy as np
    import polars as pl

    rng, rows = np.random.default_rng(0), 0
    effects, slopes = rng.normal(size=200), rng.normal(size=NUMBERS) / 4
    names = pl.Series([f"level-{level}" for level in range(200)])
    with Path(path).open("wb") as file:
        while file.tell() < size:
            x = rng.standard_normal((NUMBERS, CHUNK_ROWS))
            shop, region, channel = (rng.integers(count, size=CHUNK_ROWS) for count in (200, 12, 3))
            signal = slopes @ x + x[0] * x[1] + np.sin(2 * x[2]) + effects[shop] + channel * x[3]
            x[4, rng.random(CHUNK_ROWS) < 0.05] = np.nan
            frame = pl.DataFrame(
                {f"x{column}": values for column, values in enumerate(x)}
                | {"shop": names[shop], "region": names[region], "channel": names[channel]}
                | {"day": rng.integers(18_000, 20_000, CHUNK_ROWS).astype("datetime64[D]")}
                | {"y": signal + rng.standard_normal(CHUNK_ROWS)},
                nan_to_null=True,
            )
            frame.write_csv(file, include_header=not rows, float_precision=8)
            rows += CHUNK_ROWS
    return rows


@contextmanager
def _capped(cap: int | None) -> Iterator[None]:
    if cap is None:
        yield
        return
    words = [sys.executable, "-m", "benchmarks.cases._watcher", str(os.getpid()), str(cap)]
    with subprocess.Popen(words) as watcher:
        try:
            yield
            if watcher.poll() is not None:
                raise RuntimeError("The watcher ended early, so the cap was not enforced.")
        finally:
            watcher.kill()


def train(path: str, model: str, cap: int | None, out: str, memory: str = "1TB") -> dict:
    import schuss

    times = []
    with _capped(cap):
        fitted = schuss.train(
            path,
            "y",
            model=model,
            settings=SETTINGS if model == "net" else None,
            validation_size=0,
            memory=cap or memory,
            progress=lambda done: times.append(time.perf_counter()),
        )
        fitted.save(out)
    speed = model == "net" and fitted.training.rows * SETTINGS["epochs"] / (times[-1] - times[0])
    return {"rmse": fitted.scores["rmse"], "rows_a_second": speed}


def predict(path: str, model: str, cap: int | None, out: str) -> None:
    import schuss.cli

    with _capped(cap):
        status = schuss.cli.run(
            ["predict", model, path, "--out", out, "--memory", str(cap or "1TB")]
        )
    if status:
        raise RuntimeError(f"predict ended with the status {status}")


def run(bench: Bench, size: int = 4 * CAP) -> Iterator[Table]:
    folder, env = bench.scratch, {"SCHUSS_TEMP_DIR": str(bench.scratch)}
    path, net = folder / "large.csv", folder / "net.schuss"
    steps = Table(
        "A table larger than memory",
        [
            "Step",
            "File",
            "Rows",
            "Memory",
            "Time",
            "For a million rows",
            "Peak memory",
            "Test RMSE",
        ],
        f"A generated CSV file of {NUMBERS} numbers, three categories, a date and a target. Under "
        f"the cap, `memory` is {megabytes(CAP)}, and another process kills the run if its resident "
        "memory passes that (it looks 50 times a second); the peak is the kernel's own record. "
        "Training includes reading, features and scoring the test rows. The network is the default "
        "one, cut to 2 members and half an epoch. It does not validate, which in memory would take "
        "more rows and flatter the comparison of speeds.",
    )
    speeds = Table(
        "A network's speed from disk",
        ["File", "Memory", "Rows a second, for each member", "As a share of that in memory"],
        "The same runs, from the first step of training to the last. The aim is 80%.",
    )
    bench.ours(make_file, path=path, size=WARM_UP)
    for model, memory in product(("net", "linear"), ("1TB", "500MB")):  # so no timed run compiles
        bench.ours(train, env, path=path, model=model, cap=None, out=net, memory=memory)
    in_memory = 0.0
    for share, cap in ((0.1, None), (0.1, CAP), (1, CAP)):
        if share == 1 or cap is None:
            rows = bench.ours(make_file, path=path, size=int(share * size)).value
        file, memory = megabytes(path.stat().st_size), "capped" if cap else "all in memory"
        runs = {
            "Train the network": bench.ours(train, env, path=path, model="net", cap=cap, out=net),
            "Train least squares": bench.ours(
                train, env, path=path, model="linear", cap=cap, out=folder / "linear.schuss"
            ),
            "Predict to a file": bench.ours(
                predict, env, path=path, model=net, cap=cap, out=folder / "predictions.csv"
            ),
        }
        for step, measured in runs.items():
            times = seconds(measured.seconds), seconds(measured.seconds * 1e6 / rows)
            error = f"{measured.value['rmse']:.4f}" if measured.value else ""
            steps.add(
                step, file, f"{rows:,}", memory, *times, megabytes(measured.peak_bytes), error
            )
        speed = runs["Train the network"].value["rows_a_second"]
        in_memory = in_memory or speed
        speeds.add(file, memory, f"{speed:,.0f}", f"{speed / in_memory:.0%}")
    path.unlink()
    steps.rows.sort(key=lambda row: list(runs).index(row[0]))
    yield from (steps, speeds)
