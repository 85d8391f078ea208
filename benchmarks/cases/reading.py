"""Reading and typing a file, beside Polars with full type inference."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Table, Unavailable, best_time, seconds

REAL_FILES = [
    "weatherAUS.csv.gz",
    "suite/adult.csv.gz",
    "suite/ames_housing.csv.gz",
    "auto-mpg.csv",
]


def make_files(folder: str) -> list[str]:
    """Shapes that the real files lack: long, wide, and mostly free text."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    rows = 1_000_000
    words = ["the", "parcel", "came", "late", "très", "bien", "café,", "thanks", "again", "never"]
    frames = {
        "orders": pl.DataFrame(
            {
                "id": [f"order-{row}" for row in range(rows)],
                "time": (rng.integers(10**9, 2 * 10**9, rows) * 10**6).astype("datetime64[us]"),
                "shop": rng.choice(["Albury", "Cairns", "Perth"], rows),
                "units": rng.integers(0, 50, rows),
                "price": rng.lognormal(6, 1.5, rows).round(2),
            }
        ),
        "wide": pl.DataFrame(rng.normal(size=(500, 2_000)).round(4)),
        "reviews": pl.DataFrame(
            {
                "review": [" ".join(review) for review in rng.choice(words, (50_000, 40))],
                "stars": rng.integers(1, 6, 50_000),
            }
        ),
    }
    for name, frame in frames.items():
        frame.write_csv(Path(folder, f"{name}.csv"))
    return [str(Path(folder, f"{name}.csv")) for name in frames]


def read_with_schuss(path: str) -> dict:
    from schuss.tables import read_typed

    return {"seconds": best_time(lambda: read_typed(path)), "shape": read_typed(path).frame.shape}


def read_with_polars(path: str) -> float:
    import polars as pl

    return best_time(lambda: pl.read_csv(path, infer_schema_length=None, null_values=["NA", "?"]))


def _unpacked(bench: Bench, name: str) -> Path:
    content = bench.data(name).read_bytes()
    path = bench.scratch / Path(name).name.removesuffix(".gz")
    path.write_bytes(gzip.decompress(content) if name.endswith(".gz") else content)
    return path


def run(bench: Bench) -> Iterator[Table]:
    paths = [Path(path) for path in bench.ours(make_files, folder=bench.scratch).value]
    note = (
        "Clean UTF-8 files. Polars infers types from all rows and is told the words for a gap; "
        "it leaves dates as text, which Schuss parses. The aim is at most 1.5 times its time."
    )
    try:
        paths = [_unpacked(bench, name) for name in REAL_FILES] + paths
    except Unavailable as reason:
        note += f" The real files were left out: {reason}"
    columns = ["File", "Rows", "Columns", "Schuss", "Polars", "Time, as a ratio to Polars'"]
    table = Table("Reading a CSV file", columns, note)
    for path in paths:
        ours = bench.ours(read_with_schuss, path=path).value
        polars = bench.ours(read_with_polars, path=path).value  # the same build that Schuss uses
        sizes = (f"{size:,}" for size in ours["shape"])
        times = (seconds(ours["seconds"]), seconds(polars), f"{ours['seconds'] / polars:.2f}")
        table.add(path.name, *sizes, *times)
    yield table
