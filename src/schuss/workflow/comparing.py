"""Scores to choose by: over several folds, and of several models on one split."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from schuss.distributed import executor_for
from schuss.errors import SchussError
from schuss.model.learner import RowSplits
from schuss.model.recipes import FOR_ENSEMBLE, FOR_LOSS, FOR_SEQUENTIAL, Recipe
from schuss.model.scores import Comparison
from schuss.nn import Sequential
from schuss.workflow.job import Job, Progress, part_of
from schuss.workflow.placing import place_job
from schuss.workflow.training import recipe_for, start_job, train_arguments


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Comparison]
    split: str  # how the folds were chosen

    @property
    def scores(self) -> dict[str, float]:
        """The mean of each score over the folds in which it is defined."""
        return _over([fold.scores for fold in self.folds], np.mean)

    @property
    def deviations(self) -> dict[str, float]:
        """The standard deviation of each score between the folds."""
        return _over([fold.scores for fold in self.folds], partial(np.std, ddof=1), fewest=2)

    @property
    def baseline(self) -> dict[str, float]:
        return _over([fold.baseline for fold in self.folds], np.mean)


def cross_validate(data: Any, target: str, *, folds: int = 5, **choices: Any) -> CrossValidation:
    """Train and score once for each fold, with features fitted afresh each time.

    `choices` are the arguments of `train`. The folds follow its rule for splitting, and cover all
    the rows unless `test_size` keeps some out. A time budget is for all the folds together.
    """
    if not isinstance(folds, Integral) or folds < 2:
        raise SchussError(f"folds must be a whole number from 2 up, not {folds!r}.")
    choices = {"test_size": 0} | choices
    arguments = train_arguments(
        "cross_validate", data, target, choices, ("refit", "test_data", "memory")
    )
    progress = arguments["progress"]
    started = monotonic()
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        job = place_job(executor, arguments)
        splits = executor.submit(_splits, job, folds)
        count, description = executor.fetch(executor.submit(_outline, job, splits))
        deadline = started + (arguments["time_budget"] or math.inf)

        def each_fold() -> Iterator[_Fold]:
            for number in range(count):
                if executor.is_remote:
                    turns, report = math.ceil(count / executor.slots), None
                else:
                    turns = count - number
                    report = part_of(progress, number / count, (number + 1) / count)
                yield _Fold(number, (deadline - monotonic()) / turns, report)

        tests = []
        for test in executor.map(_score_fold, each_fold(), job, splits):
            tests.append(test)
            if progress is not None:
                progress(len(tests) / count)
    return CrossValidation([test for test in tests if test], description)


class _Fold(NamedTuple):
    number: int
    seconds: float  # a span, since machines share no clock
    progress: Progress | None


def _splits(job: Job, folds: int) -> RowSplits:
    # A class's only row is never held out, which can leave a fold with nothing to score.
    return [split for split in job.data.splitter.folds(job.data.train_rows, folds) if len(split[1])]


def _outline(job: Job, splits: RowSplits) -> tuple[int, str]:
    return len(splits), job.data.splitter.description


def _score_fold(fold: _Fold, job: Job, splits: RowSplits) -> Comparison | None:
    job = replace(job, deadline=monotonic() + fold.seconds)
    return job.fit(*splits[fold.number], fold.progress, warn=fold.number == 0).training.test


def compare(
    data: Any,
    target: str,
    *,
    models: Sequence[str] | Mapping[str, Any] = ("linear", "net"),
    **choices: Any,
) -> dict[str, dict[str, float]]:
    """The scores on the same test rows, and the `seconds`, of "baseline" and of each model.

    `models` holds names, or maps names of your own to anything that `train` takes as `model`.
    `choices` are the arguments of `train`. Those that suit one kind of model go to it alone.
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
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        strictest = max(recipes.values(), key=lambda recipe: bool(recipe.task))
        return _compared(start_job(arguments, strictest, executor), recipes, arguments["progress"])


def _recipes(models: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Recipe]:
    """Each model gets the arguments that suit it. One that suits none is a mistake."""
    of_some = (*FOR_ENSEMBLE, *FOR_LOSS, *FOR_SEQUENTIAL)
    suited = {"net": (*FOR_ENSEMBLE, *FOR_LOSS), "linear": FOR_LOSS, "knn": ("settings",)}
    settings, recipes, unused = arguments["settings"], {}, set(of_some)
    shares_settings = isinstance(settings, Mapping) and {"net", "knn"} <= {
        *map(str, models.values())
    }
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
        raise SchussError("Comparing models needs test rows, so test_size cannot be 0.")
    # Only the network can shorten its run, so it gets the time that the others leave.
    for done, name in enumerate(sorted(recipes, key=lambda name: recipes[name].name == "net")):
        started, recipe = monotonic(), recipes[name]
        progress = part_of(report, done / len(recipes), (done + 1) / len(recipes))
        test = replace(job, recipe=recipe).fit(*rows, progress, warn=done == 0).training.test
        assert test is not None
        table["baseline"] = test.baseline | {"seconds": 0.0}
        table[name] = test.scores | {"seconds": monotonic() - started}
    return {name: table[name] for name in ("baseline", *recipes)}


def _over(folds: list[dict[str, float]], summary: Any, fewest: int = 1) -> dict[str, float]:
    """A fold that holds one class, for instance, has no AUC."""
    known = {key: [fold[key] for fold in folds if not math.isnan(fold[key])] for key in folds[0]}
    return {key: float(summary(v)) if len(v) >= fewest else math.nan for key, v in known.items()}
