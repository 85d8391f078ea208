"""`train`: from a raw table to a scored model."""

import inspect
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Real
from time import monotonic
from typing import Any, Unpack

from schuss.distributed import executor_for
from schuss.errors import SchussError
from schuss.executors import IN_PROCESS, Executor, Handle
from schuss.features import as_specs
from schuss.memory import Memory
from schuss.model.fitted import Model
from schuss.model.recipes import (
    FOR_ENSEMBLE,
    FOR_LOSS,
    FOR_SEQUENTIAL,
    Recipe,
    choose_recipe,
)
from schuss.tables import ReadOptions, require_polars, source_files
from schuss.tables.pieces import are_files
from schuss.threads import thread_count
from schuss.workflow.arguments import check_arguments, recorded
from schuss.workflow.class_weights import ClassWeight
from schuss.workflow.columns import Names, Roles
from schuss.workflow.job import Job, Progress, part_of
from schuss.workflow.large.decision import is_large
from schuss.workflow.preparation import TEST_SIZE, TableOptions, prepare
from schuss.workflow.targets import TASKS


def train(
    data: Any,
    target: str,
    *,
    model: Any = "net",
    effort: str | None = None,
    time_budget: float | None = None,
    settings: Mapping[str, Any] | None = None,
    loss: str | None = None,
    quantile: float | None = None,
    calibrate: bool = True,
    threshold: str | float | None = None,
    task: str | None = None,
    positive: object = None,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    weight: str | None = None,
    class_weight: ClassWeight = None,
    test_size: float = TEST_SIZE,
    test_data: Any = None,
    split: str | None = None,
    time: str | None = None,
    group: str | None = None,
    validation_size: float = 0.1,
    refit: bool = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    callbacks: Sequence[Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: Memory = None,
    client: Any = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Train a model to predict the column `target`, and score it on rows that it never saw.

    Args:
        data: a path, or a pandas, Polars or Arrow table; `options` are those of `read_table`.
        target: the name of the column to predict.
        model: "net", "linear", "ridge", "lasso", "knn", a compiled `nn.Sequential` or one of
            Schuss's estimators. A network or estimator is copied, not changed.
        effort: "fast", "default" or "best", for the model "net".
        time_budget: the most seconds that this call may take, for the model "net".
        settings: values such as {"width": 256}, in place of those that "net" would choose, or
            {"k": 5} for "knn".
        loss: "squared", "absolute", "huber", "poisson" or "quantile"; each implies regression.
        quantile: the one to predict, such as 0.9. It implies the quantile loss.
        calibrate: whether to correct probabilities that held-out training rows show to be off.
        threshold: the probability from which the positive class is predicted, or the score to
            choose it for: "f1", "accuracy" or "balanced_accuracy".
        task: "regression", "classification", "binary" or "multiclass". By default it is inferred.
        positive: the positive one of two classes. By default yes, true or 1, else the rarer.
        drop, only: the columns to leave out, or the only ones to learn from.
        features: a list of `schuss.features`, or a TOML file. Other columns stay automatic.
        weight: a column that says how much each row counts, in training and in the scores.
        class_weight: {label: weight} or "balanced". It applies to training, not to the scores.
        test_size: the share of rows to score on; 0 keeps nothing back.
        test_data: a separate table to score on, in place of `test_size`.
        split: "random" (stratified), "time" or "group". Rolling or lag features make "time" the
            default.
        time: a column of dates or numbers; the latest rows are the test rows.
        group: a column whose equal values stay on one side of the split.
        validation_size: the share of the training rows on which a network picks its best epoch.
        refit: after scoring, train again on all the rows.
        epochs, batch_size, callbacks: as in `Sequential.fit`, when `model` is a `Sequential`.
        seed: the same seed gives the same model, on any number of threads.
        threads: how many to use; by default the cores that this process may use.
        memory: the most to use, such as "2GB"; by default half of the machine's. Files that do
            not fit in it are read in pieces.
        client: a Dask client, a scheduler's address or "local", to train on its workers.
        progress: called, from any thread, with the share of the training that is done.
    """
    check_arguments(arguments := dict(locals()))
    with open_job(arguments) as job:
        return run_job(job, refit, progress)


def run_job(job: Job, refit: bool, progress: Progress | None) -> Model:
    """Train and test, and with `refit` train again on all the rows."""
    train_rows, test_rows = job.data.train_rows, job.data.test_rows
    if not (refit and len(test_rows)):
        return job.fit(train_rows, test_rows, progress)
    all_rows = job.data.answers.usable
    first = len(train_rows) / (len(train_rows) + len(all_rows))
    tested = job.fit(train_rows, test_rows, part_of(progress, 0, first), first).training
    final = job.fit(all_rows, test_rows[:0], part_of(progress, first, 1), warn=False)
    training = replace(final.training, test=tested.test, warnings=tested.warnings, refit=True)
    return replace(final, training=training)


def train_arguments(
    caller: str, data: Any, target: str, choices: dict[str, Any], without: Collection[str] = ()
) -> dict[str, Any]:
    """All the arguments that `train` would have, for a function that takes most of them."""
    for name in choices.keys() & without:
        raise SchussError(f"{caller} has no argument {name!r}.")
    bound = inspect.signature(train).bind(data, target, **choices)
    bound.apply_defaults()
    check_arguments(bound.arguments)
    return bound.arguments


def recipe_for(arguments: Mapping[str, Any]) -> Recipe:
    names = (*FOR_ENSEMBLE, *FOR_SEQUENTIAL, *FOR_LOSS)
    return choose_recipe(arguments["model"], **{name: arguments[name] for name in names})


def deadline_of(arguments: Mapping[str, Any]) -> float:
    """When a time budget that starts now will end, on the monotonic clock."""
    return monotonic() + (arguments["time_budget"] or math.inf)


@contextmanager
def open_job(arguments: Mapping[str, Any]) -> Iterator[Job]:
    """For a table of any size. Temporary files and a cluster last as long as the block."""
    deadline = deadline_of(arguments)
    with ExitStack() as stack:
        executor = stack.enter_context(executor_for(arguments["client"], arguments["threads"]))
        roles, options, fields = _by_purpose(arguments, None, executor, deadline)
        if is_large(arguments, roles, executor):
            from schuss.workflow.large.job import open_large_job

            yield stack.enter_context(open_large_job(arguments, roles, options, fields))
        else:
            yield Job(prepare(arguments["data"], roles, options), **fields)


def start_job(
    arguments: Mapping[str, Any], recipe: Recipe | None = None, executor: Executor = IN_PROCESS
) -> Job:
    """With the whole table in memory."""
    roles, options, fields = _by_purpose(arguments, recipe, executor, deadline_of(arguments))
    return Job(prepare(arguments["data"], roles, options), **fields)


def start_job_on(executor: Executor, arguments: Mapping[str, Any]) -> Handle:
    """For folds and trials. On a cluster, a worker reads the files; only a frame is sent."""
    if not executor.is_remote:
        return start_job(arguments)
    arguments = {**arguments, "client": None, "progress": None}
    sources = [name for name in ("data", "test_data") if arguments[name] is not None]
    if not all(are_files(arguments[name]) for name in sources):
        # Without the deadline, which is on this machine's clock.
        return executor.share(replace(start_job(arguments), threads=1, deadline=math.inf))
    for name in sources:
        arguments[name] = [file.absolute() for file in source_files(arguments[name])]
    arguments |= {"features": as_specs(arguments["features"]), "threads": 1}
    return executor.submit(start_job, arguments)


def _by_purpose(
    arguments: Mapping[str, Any], recipe: Recipe | None, executor: Executor, deadline: float
) -> tuple[Roles, TableOptions, dict[str, Any]]:
    """The arguments by what they are for: the columns, the table, and the fields of a `Job`."""
    require_polars()
    threads, recipe = thread_count(arguments["threads"]), recipe or recipe_for(arguments)
    task, threshold = arguments["task"], arguments["threshold"]
    if recipe.task and task in TASKS and (task == "regression") != (recipe.task == "regression"):
        raise SchussError(f"task is {task!r}, but this model or loss is for {recipe.task}.")

    def values(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names}

    roles = Roles(**values("target", "weight", "drop", "only", "features", "time", "group"))
    options = TableOptions(
        task=task or recipe.task,
        task_reason="as asked" if task else "as the model requires",
        read=arguments["options"],
        **values("positive", "split", "test_size", "test_data", "seed"),
    )
    fields = dict(
        recipe=recipe,
        **values("class_weight", "validation_size", "calibrate"),
        threshold=float(threshold) if isinstance(threshold, Real) else threshold,
        seed=int(arguments["seed"]),
        threads=threads,
        deadline=deadline,
        executor=executor,
        arguments=recorded(arguments, inspect.signature(train).parameters),
    )
    return roles, options, fields
