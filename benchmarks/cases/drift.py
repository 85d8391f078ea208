"""How often `Model.drift` raises a false alarm, and how often it finds a real change."""

from collections.abc import Iterator

from benchmarks.harness import Bench, Table

# Training rows, columns, models, and the sizes of the fresh samples that each model is given.
STEADY = [
    (100, 5, 100, [5, 100, 10_000]),
    (100, 5, 5, [1_000_000]),
    (2_000, 20, 50, [5, 100, 10_000]),
    (100_000, 5, 5, [5, 100, 10_000, 1_000_000]),
    (100, 2_000, 3, [5, 2_000]),
]
SIZES = [5, 30, 200, 2_000]


def run(bench: Bench, trials: int = 30, steady: list = STEADY) -> Iterator[Table]:
    table = Table(
        "Drift: false alarms",
        ["Training rows", "Columns", "Rows of the fresh samples", "Verdicts", "Alarms"],
        "Seeded samples of the training distribution, with labels. Columns are normal, skewed, "
        "counts, categories with a long tail, and numbers with gaps.",
    )
    for rows, columns, models, sizes in steady:
        alarms = bench.ours(false_alarms, rows=rows, columns=columns, models=models, sizes=sizes)
        listed = "; ".join(f"{size:,}" for size in sizes)
        table.add(f"{rows:,}", f"{columns:,}", listed, models * len(sizes), alarms.value)
    yield table
    table = Table(
        "Drift: changes that are found",
        ["Change", *(f"{size:,} new rows" for size in SIZES)],
        f"The share of {trials} seeded trials, with 2,000 training rows of 10 such columns.",
    )
    for change, shares in bench.ours(found, trials=trials).value.items():
        table.add(change, *(f"{share:.0%}" for share in shares))
    yield table


def draw(rng, rows: int, columns: int):
    import numpy as np
    import polars as pl

    shapes = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(size=rows),
        lambda: rng.poisson(3, rows),
        lambda: "level " + pl.Series(np.minimum(rng.zipf(2, rows), 500)).cast(str),
        lambda: pl.Series(
            np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)), nan_to_null=True
        ),
    ]
    frame = pl.DataFrame({f"x{place}": shapes[place % 5]() for place in range(columns)})
    return frame.with_columns(y=2 * pl.col("x0") + pl.col("x2") + rng.normal(size=rows))


def false_alarms(rows: int, columns: int, models: int, sizes: list[int]) -> int:
    import numpy as np

    import schuss

    rng, alarms = np.random.default_rng(0), 0
    for _ in range(models):
        model = schuss.train(draw(rng, rows, columns), "y", model="ridge")
        alarms += sum(model.drift(draw(rng, size, columns)).found for size in sizes)
    return alarms


def found(trials: int) -> dict[str, list[float]]:
    import numpy as np
    import polars as pl

    import schuss

    most = pl.int_range(pl.len()) % 5 > 0
    changes = {
        "A unit 1,000 times smaller": pl.col("x1") * 1000,
        "A column gone empty": pl.lit(None).alias("x5"),
        "A mean moved by 1 deviation": pl.col("x5") + 1,
        "By 0.5": pl.col("x5") + 0.5,
        "By 0.1, which is too little to matter": pl.col("x5") + 0.1,
        "A spread doubled": pl.col("x5") * 2,
        "A new category in a fifth of the rows": pl.when(most).then("x3").otherwise(pl.lit("new")),
        "Another rule for the target (RMSE up 41%)": pl.col("y") - pl.col("x0"),
    }
    rng, counts = np.random.default_rng(1), np.zeros((len(changes), len(SIZES)))
    for _ in range(trials):
        model = schuss.train(draw(rng, 2_000, 10), "y", model="ridge")
        for place, size in enumerate(SIZES):
            fresh = draw(rng, size, 10)
            for line, change in enumerate(changes.values()):
                drift, name = model.drift(fresh.with_columns(change)), change.meta.output_name()
                counts[line, place] += drift.score.drifted if name == "y" else name in drift.drifted
    return dict(zip(changes, (counts / trials).tolist(), strict=True))
