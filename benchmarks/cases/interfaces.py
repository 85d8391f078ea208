"""Every job through every interface that offers it, on a small table and a large one."""

import http.client
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.cases.serving import serving
from benchmarks.harness import Bench, Table, best_time, seconds

SCHUSS = (sys.executable, "-m", "schuss")
SIZES = (500, 100_000)
ROWS_A_REQUEST = 1_000
LONG_RUN = 10  # seconds
TRAINING = "{table} --target y --out {folder}/other.schuss"
COMMANDS = {
    "Describe": "describe {table} --target y",
    "Train a network": f"train {TRAINING} --effort fast",
    "Train least squares": f"train {TRAINING} --model linear",
    "Train a lasso": f"train {TRAINING} --model lasso",
    "Train neighbours": f"train {TRAINING} --model knn",
    "Compare": "compare {table} --target y --effort fast",
    "Cross-validate least squares": "cross-validate {table} --target y --model linear",
    "Tune, 3 trials": f"tune {TRAINING} --effort fast --trials 3",
    "Predict": "predict {model} {table} --out {folder}/out.csv",
    "Predict, with 3 reasons": "predict {model} {table} --reasons 3 --out {folder}/out.csv",
    "Evaluate": "evaluate {model} {table}",
    "Explain": "explain {model} {table}",
    "Report": "report {model} {table} --out {folder}/out.html",
    "Export": "export {model} --out {folder}/out.onnx",
    "Check for drift": "drift {model} {table}",
    "Update": "update {model} {folder}/new.csv --out {folder}/other.schuss",
    "Segment": "segment {table} --drop y --out {folder}/other.schuss",
    "Find similar rows": "similar {table} --row 1 --drop y",
}


def run(bench: Bench) -> Iterator[Table]:
    for rows in SIZES:
        folder = bench.scratch / str(rows)
        bench.ours(prepare, rows=rows, folder=folder)
        places = {"folder": folder, "table": folder / "table.csv", "model": folder / "net.schuss"}
        python = bench.ours(time_jobs, jobs="python_jobs", folder=folder).value
        estimators = bench.ours(time_jobs, jobs="estimator_jobs", folder=folder).value
        over_http = time_requests(folder)
        table = Table(
            f"Every job on {rows:,} rows",
            ["Job", "Python", "Estimator", "Command line", "HTTP"],
            "From a generated CSV file of 12 numbers with gaps, 3 categories and a date. Python "
            "and the estimators are timed after their imports, and a command as a whole process. "
            'Networks have `effort="fast"`; the estimator is a `TableEncoder` before one network '
            f"of two layers for 10 epochs. Requests have {ROWS_A_REQUEST:,} rows each.",
        )
        for job, command in COMMANDS.items():
            words = [word.format(**places) for word in command.split()]
            process = quicker_of_two(lambda words=words: bench.command(*SCHUSS, *words).seconds)
            times = python[job], estimators.get(job), process, over_http.get(job)
            table.add(job, *("" if each is None else seconds(each) for each in times))
        table.add("Start the server", "", "", "", seconds(over_http["Start"]))
        yield table


def quicker_of_two(measure: Callable[[], float]) -> float:
    """A first run may load or compile kernels, which matters only if it is short."""
    first = measure()
    return first if first > LONG_RUN else min(first, measure())


def prepare(rows: int, folder: str) -> None:
    """A table of 12 numbers with gaps, 3 categories and a date; more rows like it; and a model."""
    import numpy as np
    import polars as pl

    import schuss

    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * rows, 12))
    codes = rng.integers(0, [3, 12, 60], size=(2 * rows, 3))
    y = x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + x[:, 3] + codes[:, 0] + rng.normal(size=2 * rows)
    x[rng.random(x.shape) < 0.02] = np.nan
    table = pl.DataFrame(
        {f"x{j}": x[:, j].round(4) for j in range(12)}
        | {f"c{j}": np.char.add("level ", codes[:, j].astype(str)) for j in range(3)}
        | {"day": np.datetime64("2020-01-01") + rng.integers(0, 1500, 2 * rows), "y": y.round(4)},
        nan_to_null=True,
    )
    Path(folder).mkdir()
    table.head(rows).write_csv(Path(folder, "table.csv"))
    table.tail(rows).write_csv(Path(folder, "new.csv"))
    schuss.train(Path(folder, "table.csv"), "y", effort="fast").save(Path(folder, "net.schuss"))


def time_jobs(jobs: str, folder: str) -> dict[str, float]:
    found = globals()[jobs](Path(folder))
    return {name: quicker_of_two(partial(best_time, job, 1, 0)) for name, job in found.items()}


def python_jobs(folder: Path) -> dict[str, Callable[[], object]]:
    import schuss

    table, model = folder / "table.csv", schuss.load(folder / "net.schuss")
    return {
        "Describe": lambda: schuss.describe(table, target="y"),
        "Train a network": lambda: schuss.train(table, "y", effort="fast"),
        "Train least squares": lambda: schuss.train(table, "y", model="linear"),
        "Train a lasso": lambda: schuss.train(table, "y", model="lasso"),
        "Train neighbours": lambda: schuss.train(table, "y", model="knn"),
        "Compare": lambda: schuss.compare(table, "y", effort="fast"),
        "Cross-validate least squares": lambda: schuss.cross_validate(table, "y", model="linear"),
        "Tune, 3 trials": lambda: schuss.tune(table, "y", effort="fast", trials=3),
        "Predict": lambda: model.predict(table),
        "Predict, with 3 reasons": lambda: model.predict_columns(table, reasons=3),
        "Evaluate": lambda: model.evaluate(table),
        "Explain": lambda: model.importance(table),
        "Report": lambda: schuss.report.write_report(model, table, folder / "out.html"),
        "Export": lambda: schuss.export.to_onnx(model, folder / "out.onnx"),
        "Check for drift": lambda: model.drift(table),
        "Update": lambda: model.update(folder / "new.csv"),
        "Segment": lambda: schuss.segment(table, drop=["y"]),
        "Find similar rows": lambda: schuss.similar(table, 0, drop=["y"]),
    }


def estimator_jobs(folder: Path) -> dict[str, Callable[[], object]]:
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    import schuss
    from schuss.estimators import LassoCV, LinearRegression, NetRegressor, TableEncoder

    def read():
        table = schuss.read_table(folder / "table.csv")
        return table.drop("y"), table["y"].to_numpy()

    def pipeline(estimator):
        return make_pipeline(TableEncoder(), estimator)

    def network():
        return pipeline(NetRegressor((128, 128), max_iter=10, random_state=0)).fit(*read())

    fitted = network()
    return {
        "Train a network": network,
        "Train least squares": lambda: pipeline(LinearRegression()).fit(*read()),
        "Train a lasso": lambda: pipeline(LassoCV()).fit(*read()),
        "Cross-validate least squares": lambda: cross_val_score(
            pipeline(LinearRegression()), *read()
        ),
        "Predict": lambda: fitted.predict(read()[0]),
        "Evaluate": lambda: fitted.score(*read()),
    }


def time_requests(folder: Path) -> dict[str, float]:
    """The whole table, a request after another, from a client that has its bodies ready."""
    import polars as pl

    parts = [
        part.to_dicts() for part in pl.read_csv(folder / "table.csv").iter_slices(ROWS_A_REQUEST)
    ]
    command = [*SCHUSS, "serve", folder / "net.schuss", "--port", "0"]
    started = time.perf_counter()
    with serving(command, folder / "server.log") as (_, url):
        connection = http.client.HTTPConnection(url.removeprefix("http://"))

        def ask(method: str, path: str, body: str | None = None) -> None:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            content = reply.read()
            if reply.status != 200:
                raise RuntimeError(f"{path} answered {reply.status}: {content!r}")

        def predict(**options: int) -> float:
            bodies = [json.dumps({"rows": rows, **options}) for rows in parts]
            ask("POST", "/predict", bodies[0])
            return best_time(lambda: [ask("POST", "/predict", body) for body in bodies], 1, 0)

        ask("GET", "/health")
        return {
            "Start": time.perf_counter() - started,
            "Predict": predict(),
            "Predict, with 3 reasons": predict(reasons=3),
            "Check for drift": best_time(lambda: ask("GET", "/drift"), 1, 0),
        }
