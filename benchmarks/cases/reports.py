"""Pages: their time beside training's on the weather table, and their size for a wide table."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, Bench, Table, megabytes, ratio, seconds

SCHUSS = (sys.executable, "-m", "schuss")
PENGUINS = ROOT / "examples" / "data" / "penguins.csv"
WIDE_ROWS, WIDE_COLUMNS = 1_000, 2_000


def run(bench: Bench) -> Iterator[Table]:
    table = Table(
        "Pages",
        ["Table", "Command", "Time", "Times quicker than training", "Peak memory", "Page"],
        "Whole processes, one run each, with the engine already compiled. The report is given the "
        "whole table, and finds the test rows in it. The wide table is made of random numbers, and "
        "its network is trained with `--effort fast`.",
    )
    warm_up = ("--target", "sex", "--effort", "fast", "--out", bench.scratch / "warm.schuss")
    bench.command(*SCHUSS, "train", PENGUINS, *warm_up)
    measure(bench, table, "344 penguins", PENGUINS, ["--target", "sex"])
    wide = bench.scratch / "wide.parquet"
    bench.ours(write_wide_table, path=wide, rows=WIDE_ROWS, columns=WIDE_COLUMNS)
    name = f"{WIDE_ROWS:,} rows of {WIDE_COLUMNS:,} columns"
    measure(bench, table, name, wide, ["--target", "y"], "--effort", "fast")
    weather = bench.data("weatherAUS.csv.gz")
    measure(bench, table, "Weather", weather, ["--target", "RainTomorrow", "--drop", "RISK_MM"])
    yield table


def measure(bench: Bench, table: Table, name: str, data: Path, roles: list[str], *how: str) -> None:
    model, page = bench.scratch / "model.schuss", bench.scratch / "page.html"
    training = bench.command(*SCHUSS, "train", data, *roles, *how, "--out", model)
    table.add(name, "`train`", seconds(training.seconds), "", megabytes(training.peak_bytes), "")
    for command, *words in [("describe", data, *roles), ("report", model, data)]:
        made = bench.command(*SCHUSS, command, *words, "--out", page)
        times = seconds(made.seconds), ratio(training.seconds, made.seconds)
        size = f"{page.stat().st_size / 1e3:,.0f} kB"
        table.add("", f"`{command}`", *times, megabytes(made.peak_bytes), size)


def write_wide_table(path: str, rows: int, columns: int) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns - 1))
    y = x[:, :5] @ [5, 4, 3, 2, 1] + rng.normal(size=rows)
    names = [f"measurement_{place}" for place in range(columns - 1)]
    pl.DataFrame(x, schema=names, orient="row").with_columns(y=y).write_parquet(path)
