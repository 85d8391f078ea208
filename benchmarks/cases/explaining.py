"""Importance beside scikit-learn's, reasons, and `describe`, on a long table and a wide one."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Table, best_time, megabytes, ratio, seconds

SCHUSS = (sys.executable, "-m", "schuss")
TARGET, LEAK = "RainTomorrow", "RISK_MM"
ROWS, REPEATS, REASONED_ROWS = 10_000, 3, 20_000
WIDE = (2_000, 2_000)


def run(bench: Bench) -> Iterator[Table]:
    path = bench.data("weatherAUS.csv.gz")
    models = {name: bench.scratch / f"{name}.schuss" for name in ("net", "linear")}
    train = (*SCHUSS, "train", path, "--target", TARGET, "--drop", LEAK)
    trained = {
        name: bench.command(*train, "--model", name, "--out", out) for name, out in models.items()
    }
    yield importance(bench, path, models)
    yield reasons(bench, path, models)
    yield commands(bench, path, models["net"], trained["net"].seconds)


def importance(bench: Bench, path: Path, models: dict[str, Path]) -> Table:
    table = Table(
        "Permutation importance",
        ["Model", "Schuss", "scikit-learn", "Speed-up", "Largest difference"],
        f"The same saved model, the same {ROWS:,} rows of the weather table and {REPEATS} shuffles "
        "of each column, by log loss. scikit-learn calls the model's `predict_proba` on a pandas "
        "frame with parsed dates and categorical text. It gets the quicker of one job on all "
        "threads and a process for each core, started beforehand. The shuffles differ, so the last "
        "column, a share of the greatest importance, is not 0.",
    )
    for name, model in models.items():
        ours = bench.ours(our_importance, path=path, model=model, rows=ROWS).value
        peers = [
            bench.ours(their_importance, path=path, model=model, rows=ROWS, jobs=jobs).value
            for jobs in (1, -1)
        ]
        theirs = min(peers, key=lambda peer: peer["seconds"])
        gap = max(abs(value - theirs["values"][key]) for key, value in ours["values"].items())
        times = ours["seconds"], theirs["seconds"]
        share = f"{gap / max(ours['values'].values()):.1%}"
        table.add(name, *map(seconds, times), ratio(*times[::-1]), share)
    return table


def reasons(bench: Bench, path: Path, models: dict[str, Path]) -> Table:
    table = Table(
        "Three reasons for each row",
        ["Model", f"{REASONED_ROWS:,} rows", "Without reasons", "One row", "Without reasons"],
        "`predict_columns` on a frame of the weather table, and `predict_rows` on one dict.",
    )
    for name, model in models.items():
        times = bench.ours(time_reasons, path=path, model=model, rows=REASONED_ROWS).value
        table.add(name, *map(seconds, times))
    return table


def commands(bench: Bench, path: Path, model: Path, training: float) -> Table:
    wide, wide_model = bench.scratch / "wide.parquet", bench.scratch / "wide.schuss"
    bench.ours(write_wide, out=wide, shape=WIDE)
    train = ("train", wide, "--target", "y", "--effort", "fast", "--out", wide_model)
    wide_training, page = bench.command(*SCHUSS, *train).seconds, bench.scratch / "page.html"
    table = Table(
        "Describing and explaining, as whole commands",
        ["Table", "Command", "Time", "As a share of training", "Peak memory"],
        f"Training takes {seconds(training)} on the weather table. The wide one has {WIDE[0]:,} "
        f"rows of {WIDE[1]:,} numbers, and takes {seconds(wide_training)} with `--effort fast`.",
    )
    for name, data, target, saved, whole in [
        ("weather", path, TARGET, model, training),
        ("wide", wide, "y", wide_model, wide_training),
    ]:
        for title, words in {
            "describe": ("describe", data, "--target", target),
            "describe --out": ("describe", data, "--target", target, "--out", page),
            "explain": ("explain", saved, data),
            "explain --row": ("explain", saved, data, "--row", 1),
        }.items():
            done = bench.command(*SCHUSS, *words)
            share = f"{done.seconds / whole:.0%}"
            table.add(name, f"`{title}`", seconds(done.seconds), share, megabytes(done.peak_bytes))
    return table


def weather_rows(path: str, rows: int):
    import schuss

    return schuss.read_table(path).drop(LEAK).sample(rows, seed=0)


def our_importance(path: str, model: str, rows: int) -> dict:
    import schuss

    fitted, frame = schuss.load(model), weather_rows(path, rows)
    fitted.importance(frame.head(100))
    start = time.perf_counter()
    result = fitted.importance(frame, sample=rows, repeats=REPEATS)
    taken = time.perf_counter() - start
    return {"seconds": taken, "values": {name: result[name] for name in result.columns}}


def their_importance(path: str, model: str, rows: int, jobs: int) -> dict:
    import numpy as np
    import polars as pl
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.inspection import permutation_importance

    import schuss

    class Classifier(ClassifierMixin, BaseEstimator):
        classes_ = np.array([0, 1])

        def __init__(self, model):
            self.model = model

        def fit(self, x, y):
            return self

        def predict_proba(self, x):
            return self.model.predict_proba(x, threads=None if jobs == 1 else 1)

    estimator, frame = Classifier(schuss.load(model)), weather_rows(path, rows)
    x = frame.drop(TARGET).cast({pl.String: pl.Categorical}).to_pandas()
    y = (frame[TARGET] == "Yes").to_numpy().astype(int)
    choices = {"scoring": "neg_log_loss", "n_jobs": jobs, "random_state": 0}
    permutation_importance(estimator, x[:100], y[:100], n_repeats=1, **choices)
    start = time.perf_counter()
    result = permutation_importance(estimator, x, y, n_repeats=REPEATS, **choices)
    taken = time.perf_counter() - start
    return {"seconds": taken, "values": dict(zip(x, result.importances_mean, strict=True))}


def time_reasons(path: str, model: str, rows: int) -> list[float]:
    from functools import partial

    import schuss

    fitted, frame = schuss.load(model), weather_rows(path, rows)
    table = partial(fitted.predict_columns, frame)
    one = partial(fitted.predict_rows, [frame.row(0, named=True)])
    single = [best_time(partial(one, reasons=count), repeats=200) for count in (3, None)]
    return [best_time(partial(table, reasons=3), 1, 0), best_time(table), *single]


def write_wide(out: str, shape: list[int]) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    y = x[:, :5] @ [5, 4, 3, 2, 1] + rng.normal(size=len(x))
    pl.DataFrame(x).with_columns(y=y).write_parquet(out)
