"""`train`: from a raw table to a scored model."""

import inspect
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from time import monotonic
from typing import Any, Unpack

from schuss.distributed import executor_for
from schuss.errors import SchussError, did_you_mean
from schuss.executors import IN_PROCESS, Executor
from schuss.memory import Memory
from schuss.model.adjustments import THRESHOLD_METRICS
from schuss.model.fitted import Model
from schuss.model.recipes import (
    FOR_ENSEMBLE,
    FOR_LOSS,
    FOR_SEQUENTIAL,
    Recipe,
    check_choice,
    choose_recipe,
)
from schuss.tables import ReadOptions, require_polars
from schuss.threads import thread_count
from schuss.workflow import sizing
from schuss.workflow.job import ClassWeight, Job, Progress, part_of
from schuss.workflow.preparation import TEST_SIZE, Names, Prepared, Roles, prepare
from schuss.workflow.recording import recorded
from schuss.workflow.tasks import TASKS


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
        split: "random" (stratified), "time" or "group". The columns `time` and `group` imply
            theirs, and rolling or lag features make "time" the default.
        validation_size: the share of the training rows on which a network picks its best epoch.
        refit: after scoring, train again on all the rows.
        epochs, batch_size, callbacks: as in `Sequential.fit`, when `model` is a `Sequential`.
        seed: the same seed gives the same model, on any number of `threads`.
        memory: the most to use, such as "2GB"; by default half of the machine's. Files that do
            not fit in it are read in pieces.
        client: a Dask client, a scheduler's address or "local", to train on its workers.
        progress: called, from any thread, with the share of the training that is done.
    """
    with open_job(dict(locals())) as job:
        return run_job(job, refit, progress)


def run_job(job: Job, refit: bool, progress: Progress | None) -> Model:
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
    caller: str, data: Any, target: str, choices: dict[str, Any], without: Collection[str]
) -> dict[str, Any]:
    """All the arguments that `train` would have, for a function that takes most of them."""
    for name in choices.keys() & without:
        raise SchussError(f"{caller} has no argument {name!r}.")
    bound = inspect.signature(train).bind(data, target, **choices)
    bound.apply_defaults()
    return bound.arguments


def recipe_for(arguments: Mapping[str, Any]) -> Recipe:
    names = (*FOR_ENSEMBLE, *FOR_SEQUENTIAL, *FOR_LOSS)
    return choose_recipe(arguments["model"], **{name: arguments[name] for name in names})


@contextmanager
def open_job(arguments: Mapping[str, Any]) -> Iterator[Job]:
    """For a table of any size. Temporary files and a cluster last as long as the block."""
    started = monotonic()
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        choices, table_choices = _checked(arguments, None, executor, started)
        if not sizing.is_large(arguments, choices["roles"], executor):
            yield _with_table(
                prepare(arguments["data"], choices["roles"], **table_choices), choices
            )
            return
        from schuss.workflow.large.job import open_large_job

        with open_large_job(arguments, choices, table_choices) as job:
            _check_threshold(job)
            yield job


def start_job(
    arguments: Mapping[str, Any], recipe: Recipe | None = None, executor: Executor = IN_PROCESS
) -> Job:
    """Check `train`'s arguments, then read the whole table and split it."""
    choices, table_choices = _checked(arguments, recipe, executor, monotonic())
    return _with_table(prepare(arguments["data"], choices["roles"], **table_choices), choices)


def _with_table(data: Prepared, choices: dict[str, Any]) -> Job:
    _check_threshold(job := Job(data, **choices))
    return job


def _check_threshold(job: Job) -> None:
    if job.threshold is not None and (task := job.data.target.task) != "binary":
        raise SchussError(f"threshold is for two classes, not for a {task} target.")


def _checked(
    arguments: Mapping[str, Any], recipe: Recipe | None, executor: Executor, started: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of a `Job` but its table, and the choices for `prepare`."""
    require_polars()
    _check(arguments)
    threads, recipe = thread_count(arguments["threads"]), recipe or recipe_for(arguments)
    task, threshold = arguments["task"], arguments["threshold"]
    if recipe.task and task in TASKS and (task == "regression") != (recipe.task == "regression"):
        raise SchussError(f"task is {task!r}, but this model or loss is for {recipe.task}.")

    def values(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names}

    roles = Roles.of(**values("target", "weight", "drop", "only", "features", "time", "group"))
    for_table = dict(
        task=task or recipe.task,
        task_reason="as asked" if task else "as the model requires",
        **values("positive", "split", "test_size", "test_data", "seed", "options"),
    )
    for_job = dict(
        roles=roles,
        recipe=recipe,
        **values("class_weight", "validation_size", "calibrate"),
        threshold=float(threshold) if isinstance(threshold, Real) else threshold,
        seed=int(arguments["seed"]),
        threads=threads,
        deadline=started + (arguments["time_budget"] or math.inf),
        executor=executor,
        arguments=recorded(arguments, inspect.signature(train).parameters),
    )
    return for_job, for_table


def _check(arguments: Mapping[str, Any]) -> None:
    for name in arguments["options"].keys() - ReadOptions.__annotations__.keys():
        known = [*arguments, *ReadOptions.__annotations__]
        raise SchussError(f"There is no argument {name!r}.{did_you_mean(name, known)}")
    seed, budget, threshold = (arguments[name] for name in ("seed", "time_budget", "threshold"))
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise SchussError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    for name in ("test_size", "validation_size"):
        if not isinstance(share := arguments[name], Real) or not 0 <= float(share) < 1:
            raise SchussError(f"{name} must be a share from 0 to below 1, not {share!r}.")
    if budget is not None and not (isinstance(budget, Real) and float(budget) > 0):
        raise SchussError(f"time_budget must be a number of seconds above 0, not {budget!r}.")
    if isinstance(threshold, Real):
        if not 0 < float(threshold) < 1:
            raise SchussError(f"threshold must lie between 0 and 1, not {threshold!r}.")
    elif threshold is not None:
        check_choice("threshold", threshold, THRESHOLD_METRICS)
