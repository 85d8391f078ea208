"""Scores to choose by: over several folds, and of several models on one split."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from schuss.distributed import executor_for
from schuss.errors import SchussError
from schuss.executors import Executor
from schuss.features import checks
from schuss.model.learner import RowSplits
from schuss.model.recipes import FOR_ENSEMBLE, FOR_LOSS, FOR_SEQUENTIAL, Recipe
from schuss.model.scores import Comparison
from schuss.nn import Sequential
from schuss.workflow.job import Job, Progress, part_of
from schuss.workflow.training import (
    deadline_of,
    recipe_for,
    start_job,
    start_job_on,
    train_arguments,
)


@dataclass(frozen=True)
class CrossValidation:
    """What `cross_validate` finds."""

    folds: list[Comparison]
    split: str  # how the folds were chosen

    @property
    def scores(self) -> dict[str, float]:
        """The mean of each score over the folds in which it is defined."""
        return _over([fold.scores for fold in self.folds], np.mean)

    @property
    def spread(self) -> dict[str, float]:
        """The standard deviation of each score between the folds."""
        return _over([fold.scores for fold in self.folds], partial(np.std, ddof=1), fewest=2)

    @property
    def baseline(self) -> dict[str, float]:
        return _over([fold.baseline for fold in self.folds], np.mean)


def cross_validate(data: Any, target: str, *, folds: int = 5, **choices: Any) -> CrossValidation:
    """Train and score once for each fold, with features fitted afresh each time.

    Args:
        folds: how many there are. They follow `train`'s rule for splitting, and cover all the rows
            unless a `test_size` keeps some out.
        choices: the arguments of `train`, but for `refit`, `test_data` and `memory`. A
            `time_budget` is for all the folds together.
    """
    folds = checks.whole("folds", folds, 2)
    choices = {"test_size": 0} | choices
    arguments = train_arguments(
        "cross_validate", data, target, choices, ("refit", "test_data", "memory")
    )
    deadline, progress = deadline_of(arguments), arguments["progress"]
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        job = start_job_on(executor, arguments)
        splits = executor.submit(_splits, job, folds)
        count, description = executor.fetch(executor.submit(_count_and_rule, job, splits))
        timed = _timed_folds(count, deadline, executor, progress)
        tests = []
        for test in executor.map(_score_fold, timed, job, splits):
            tests.append(test)
            if progress is not None:
                progress(len(tests) / count)
    return CrossValidation(tests, description)


class _Fold(NamedTuple):
    number: int
    seconds: float  # a span, since machines share no clock
    progress: Progress | None


def _timed_folds(
    count: int, deadline: float, executor: Executor, progress: Progress | None
) -> Iterator[_Fold]:
    """Each fold with its share of the time that is left when it is handed out."""
    overrun = 0.0
    for number in range(count):
        began = monotonic()
        if executor.is_remote:
            yield _Fold(number, (deadline - began) / math.ceil(count / executor.slots), None)
            continue
        # Scoring takes time that the network does not plan for, and as much for the next fold.
        seconds = (deadline - began) / (count - number) - overrun
        yield _Fold(number, seconds, part_of(progress, number / count, (number + 1) / count))
        overrun = max(monotonic() - began - seconds, 0)


def _splits(job: Job, folds: int) -> RowSplits:
    # A class's only row is never held out, which can leave a fold with nothing to score.
    return [split for split in job.data.splitter.folds(job.data.train_rows, folds) if len(split[1])]


def _count_and_rule(job: Job, splits: RowSplits) -> tuple[int, str]:
    return len(splits), job.data.splitter.description


def _score_fold(fold: _Fold, job: Job, splits: RowSplits) -> Comparison:
    job = replace(job, deadline=monotonic() + fold.seconds)
    return job.score(*splits[fold.number], fold.progress, warn=fold.number == 0)


def compare(
    data: Any,
    target: str,
    *,
    models: Sequence[str] | Mapping[str, Any] = ("linear", "net"),
    **choices: Any,
) -> dict[str, dict[str, float]]:
    """The scores on the same test rows, and the `seconds`, of "baseline" and of each model.

    Args:
        models: names, or a dict from names of your own to anything that `train` takes as `model`.
        choices: the arguments of `train`, but for `model`, `refit` and `memory`. Those that suit
            one kind of model go to it alone.
    """
    if isinstance(models, str | list | tuple):
        models = {str(each): each for each in ([models] if isinstance(models, str) else models)}
    if not isinstance(models, Mapping) or not models or "baseline" in models:
        raise SchussError("models must be a list of names, or a dict, and not include 'baseline'.")
    arguments = train_arguments("compare", data, target, choices, ("model", "refit", "memory"))
    recipes = _recipes(models, arguments)
    tasks = {recipe.task for recipe in recipes.values()} - {None}
    if len(tasks) > 1:
        raise SchussError("Some of these models are for regression, and some for classification.")
    strictest = max(recipes.values(), key=lambda recipe: bool(recipe.task))
    deadline = deadline_of(arguments)
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        job = replace(start_job(arguments, strictest, executor), deadline=deadline)
        return _compared(job, recipes, arguments["progress"])


def _recipes(models: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Recipe]:
    """Each model gets the arguments that suit it. One that suits none is a mistake."""
    of_some = (*FOR_ENSEMBLE, *FOR_LOSS, *FOR_SEQUENTIAL)
    suited = {"net": (*FOR_ENSEMBLE, *FOR_LOSS), "linear": FOR_LOSS, "knn": ("settings",)}
    settings, recipes, unused = arguments["settings"], {}, set(of_some)
    kinds = {*map(str, models.values())}
    shares_settings = isinstance(settings, Mapping) and {"net", "knn"} <= kinds
    for name, model in models.items():
        taken = FOR_SEQUENTIAL if isinstance(model, Sequential) else suited.get(str(model), ())
        own = dict.fromkeys(of_some) | {each: arguments[each] for each in taken}
        if shares_settings and "settings" in taken:
            own["settings"] = {k: v for k, v in settings.items() if (k == "k") == (model == "knn")}
        recipes[name] = recipe_for(own | {"model": model})
        unused -= {*taken}
    if unsuited := sorted(each for each in unused if arguments[each] is not None):
        raise SchussError(
            f"None of the models {', '.join(map(str, models))} takes {' or '.join(unsuited)}."
        )
    return recipes


def _compared(
    job: Job, recipes: dict[str, Recipe], report: Progress | None
) -> dict[str, dict[str, float]]:
    table, rows = {}, (job.data.train_rows, job.data.test_rows)
    if not len(job.data.test_rows):
        raise SchussError(
            "Comparing models needs test rows, and there are none: either test_size is 0, or the "
            "table has too few rows to keep any back."
        )
    # Only the network can shorten its run, so it gets the time that the others leave.
    for done, name in enumerate(sorted(recipes, key=lambda name: recipes[name].name == "net")):
        started, recipe = monotonic(), recipes[name]
        progress = part_of(report, done / len(recipes), (done + 1) / len(recipes))
        test = replace(job, recipe=recipe).score(*rows, progress, warn=done == 0)
        table["baseline"] = test.baseline | {"seconds": 0.0}
        table[name] = test.scores | {"seconds": monotonic() - started}
    return {name: table[name] for name in ("baseline", *recipes)}


def _over(folds: list[dict[str, float]], summary: Any, fewest: int = 1) -> dict[str, float]:
    """A fold that holds one class, for instance, has no AUC."""
    known = {key: [fold[key] for fold in folds if not math.isnan(fold[key])] for key in folds[0]}
    return {key: float(summary(v)) if len(v) >= fewest else math.nan for key, v in known.items()}
