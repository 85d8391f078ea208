"""Training and scoring on one and two Dask workers, and what their costs imply for a hundred."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Table, megabytes, ratio, seconds

ROWS, FILES, NUMBERS = 1_200_000, 10, 16
MEMORY = "2.5GB"  # which gives partitions of the usual size on any machine
ONE_NETWORK = {"members": 1, "epochs": 6}
JOBS = {
    "Least squares": {"model": "linear"},
    "One network": {"settings": ONE_NETWORK},
    "An ensemble of two": {"settings": {"members": 2, "epochs": 1.5}},
}
WARM_UPS = {"model": "linear"}, {"settings": {"members": 1, "epochs": 1}}
SHUFFLING, TRAINING = ("as_block", "deal", "mix", "len"), ("learn", "average", "shared")

LARGE_ROWS, LARGE_WORKERS = 10**9, 100
LINK = 1.25e9  # bytes a second for each worker. It is assumed, not measured.


def generated(rows: int, seed: int):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=(rows, NUMBERS)), rng.integers(50, size=rows)
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.abs(x[:, 3:8].sum(axis=1)) + shop % 3
    return pl.DataFrame(x.round(4)).with_columns(
        shop=pl.format("shop {}", pl.lit(pl.Series(shop))), y=signal + rng.normal(0, 0.5, rows)
    )


def make_files(folder: str, rows: int) -> None:
    Path(folder).mkdir()
    for n, part in enumerate(generated(rows, 0).sort("y").iter_slices(-(-rows // FILES))):
        part.write_parquet(Path(folder, f"part-{n}.parquet"))


def measure_jobs(folder: str, workers: int) -> dict:
    """With no workers, the table is held in memory and one thread does the work."""
    from contextlib import nullcontext

    from distributed import get_task_stream

    import schuss
    from schuss.distributed import executor_for

    fresh, measured = generated(100_000, 1), {}
    with executor_for("local" if workers else None, workers or None) as executor:
        place = {"client": executor, "memory": MEMORY} if workers else {}
        for brief in WARM_UPS:  # so that every process has loaded its libraries
            schuss.cross_validate(fresh[:500], "y", folds=4, client=executor, threads=1, **brief)
        for name, choices in JOBS.items():
            with get_task_stream(executor.client) if workers else nullcontext() as stream:
                start = time.perf_counter()
                model = schuss.train(folder, "y", threads=1, **choices, **place)
                measured[name] = {"seconds": time.perf_counter() - start}
            measured[name]["rmse"] = model.evaluate(fresh)["rmse"]
            measured[name]["tasks"] = totals(stream.data) if workers else {}
        start = time.perf_counter()
        model.predict(folder, threads=1, **place)
        measured["Scoring with that ensemble"] = {"seconds": time.perf_counter() - start}
        return {"jobs": measured, "overheads": overheads(executor) if workers else None}


def totals(tasks: list[dict]) -> dict[str, Counter]:
    """The count, the seconds and the bytes of each kind of task, from Dask's own record."""
    kinds: dict[str, Counter] = {}
    for task in tasks:
        name = task["key"].rpartition("-")[0]
        kind = name if name in SHUFFLING + TRAINING else "reading"
        spans = [each for each in task["startstops"] if each["action"] == "compute"]
        took = sum(each["stop"] - each["start"] for each in spans)
        kinds.setdefault(kind, Counter()).update(count=1, seconds=took, bytes=task["nbytes"])
    return kinds


def overheads(executor, count: int = 500) -> dict[str, float]:
    """The time of an empty task: among many independent ones, and in a chain."""
    start = time.perf_counter()
    executor.fetch(executor.submit(max, *(executor.submit(abs, n) for n in range(count))))
    middle, handle = time.perf_counter(), 0
    for _ in range(count):
        handle = executor.submit(abs, handle)
    executor.fetch(handle)
    return {"task": (middle - start) / count, "link": (time.perf_counter() - middle) / count}


def plans(rows: int, row_bytes: float, settings: dict | None = None) -> dict:
    """What Schuss itself would plan for a table of so many rows."""
    from schuss.executors import Executor
    from schuss.nn.tabular.averaging import RoundPlan, copies_for
    from schuss.nn.tabular.mixing import block_count, shuffled
    from schuss.nn.tabular.settings import kinds_for

    tasks: Counter = Counter()

    class Counting(Executor):
        def submit(self, function, *arguments):
            tasks[function.__name__] += 1

    training = int(0.8 * rows)
    count, kinds = block_count(training, row_bytes), kinds_for(training, "default", settings)
    blocks = len(shuffled(Counting(), [None] * (count + 1), count, [0]))
    steps = kinds[0].steps(training)
    plan = RoundPlan.of(steps, copies_for(steps), kinds[0].batch_size, training / blocks)
    # The kinds are compared first, and then the other members train.
    waves = [len(kinds), kinds[0].members - 1]
    stages = math.ceil(tasks["mix"] / max(blocks, count))
    return vars(plan) | {"tasks": tasks.total(), "blocks": blocks, "stages": stages, "waves": waves}


def unit_costs(one: dict, two: dict, rows: int, plan: dict) -> dict[str, float]:
    """A worker's costs come from the run on one worker, where the scheduler has its own core."""
    tasks, training = one["jobs"]["One network"]["tasks"], 0.8 * rows
    learning, averaging = tasks["learn"], tasks["average"]
    return {
        "read": tasks["reading"]["seconds"] / rows,
        "reading_tasks": tasks["reading"]["count"] / rows,
        "shuffle": sum(tasks[name]["seconds"] for name in SHUFFLING) / training,
        "row_bytes": tasks["mix"]["bytes"] / training,
        "step": learning["seconds"] / (plan["copies"] * plan["rounds"] * plan["steps"]),
        "network_bytes": learning["bytes"] / learning["count"],
        "average": averaging["seconds"] / learning["count"],
        **two["overheads"],
    }


def cost_table(cost: dict[str, float]) -> Table:
    note = (
        "From Dask's record of the tasks that trained one network on one worker. The two overheads "
        "are the wall time of 500 empty tasks on two workers, which share the cores with the "
        "client and the scheduler."
    )
    table = Table("Unit costs on a cluster", ["Unit", "Cost"], note)
    table.add("Reading, measuring, encoding and scoring a row: all passes", seconds(cost["read"]))
    table.add("Shuffling a training row, in one stage", seconds(cost["shuffle"]))
    table.add("A training step, with its share of setting up a round", seconds(cost["step"]))
    table.add("Averaging, for each copy in a round", seconds(cost["average"]))
    table.add("A task's overhead in the client and the scheduler", seconds(cost["task"]))
    table.add("The delay between a task and one that waits for it", seconds(cost["link"]))
    table.add("An encoded row", f"{cost['row_bytes']:.0f} bytes")
    table.add("A network with its optimiser's state", f"{cost['network_bytes'] / 1e6:.2f} MB")
    return table


def projection(cost: dict[str, float], plan: dict) -> Table:
    workers, training = LARGE_WORKERS, 0.8 * LARGE_ROWS
    copies, rounds, members = plan["copies"], plan["rounds"], sum(plan["waves"])
    encoded = training * cost["row_bytes"]
    # One worker takes in all the copies, averages them, and sends the average to each.
    moving = 2 * copies * cost["network_bytes"] / LINK
    # A block goes to its copy, and once more if a check falls within it and the copy moves.
    piece = 2 * plan["steps"] * plan["batch_size"] * cost["row_bytes"]
    learning = plan["steps"] * cost["step"] + piece / LINK
    pause = moving + copies * cost["average"] + 2 * cost["link"]
    each_round = [
        max(learning * copies * wave / workers, learning + pause) for wave in plan["waves"]
    ]
    stages = {
        "Reading": (
            LARGE_ROWS * cost["read"] / workers,
            LARGE_ROWS * cost["reading_tasks"],
            0,
        ),
        "Shuffling": (
            training * plan["stages"] * cost["shuffle"] / workers,
            plan["tasks"],
            encoded * plan["stages"],
        ),
        "Training": (
            rounds * sum(each_round),
            members * rounds * (copies + 1),
            members * rounds * copies * (2 * cost["network_bytes"] + piece),
        ),
    }
    note = (
        f"Worked out from the unit costs, not measured: the default ensemble on {LARGE_ROWS:,} "
        f"rows like those above, with {workers} workers of one core and an assumed "
        f"{LINK * 8 / 1e9:.0f} Gbit/s each. The encoded rows take {encoded / 1e9:.0f} GB, or "
        f"{megabytes(2 * encoded / workers)} a worker with their shuffled copy: {plan['blocks']:,} "
        f"blocks, mixed in {plan['stages']} stages. Members train in waves of "
        f"{' and '.join(map(str, plan['waves']))}. Each has {copies} copies and {rounds} rounds of "
        f"{plan['steps']} steps. A round is {seconds(learning)} of fetching rows and training, "
        f"and {seconds(pause)} of averaging, of which {seconds(moving)} is moving weights. "
        "Workers, tasks and transfers overlap, so the longest of the three sets a stage's time."
    )
    columns = ["Stage", "Workers' time", "Tasks", "Their overhead", "Bytes moved", "Their time"]
    table, total = Table("A billion rows on 100 workers", [*columns, "Limit"], note), 0.0
    for stage, (work, tasks, moved) in stages.items():
        times = {
            "the workers": work,
            "the client and scheduler": tasks * cost["task"],
            "the network": moved / LINK / workers,
        }
        work, overhead, transfer = map(seconds, times.values())
        limit = max(times, key=times.get)
        table.add(stage, work, f"{tasks:,.0f}", overhead, f"{moved / 1e9:,.0f} GB", transfer, limit)
        total += times[limit]
    table.add("All", *[""] * 5, f"about {total / 60:.0f} minutes")
    return table


def run(bench: Bench) -> Iterator[Table]:
    folder, rows = bench.scratch / "table", ROWS
    bench.ours(make_files, folder=folder, rows=rows)
    alone, one, two = (
        bench.ours(measure_jobs, {"POLARS_MAX_THREADS": "1"}, folder=folder, workers=count).value
        for count in range(3)
    )
    note = (
        f"{rows:,} generated rows of {NUMBERS} numbers and a category, sorted by the target, in "
        f"{FILES} Parquet files. Workers are processes of one thread on this machine, and share "
        "its cores with the client and the scheduler. Starting them is not timed. The error is the "
        "RMSE on new rows. The one network trains for 6 epochs, as two averaged copies, "
        "and each member of the ensemble for 1.5."
    )
    columns = ["Job", "In memory, 1 thread", "1 worker", "2 workers", "2 workers against 1"]
    table = Table("A cluster", [*columns, "Error, as a ratio to that in memory"], note)
    for name, home in alone["jobs"].items():
        runs = [home, one["jobs"][name], two["jobs"][name]]
        times = [each["seconds"] for each in runs]
        error = f"{runs[2]['rmse'] / home['rmse']:.4f}" if "rmse" in home else ""
        table.add(name, *map(seconds, times), ratio(*times[1:]), error)
    yield table

    row_bytes = one["jobs"]["One network"]["tasks"]["mix"]["bytes"] / (0.8 * rows)
    here = bench.ours(plans, rows=rows, row_bytes=row_bytes, settings=ONE_NETWORK).value
    large = bench.ours(plans, rows=LARGE_ROWS, row_bytes=row_bytes).value
    cost = unit_costs(one, two, rows, here)
    yield cost_table(cost)
    yield projection(cost, large)
