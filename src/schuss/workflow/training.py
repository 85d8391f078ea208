"""`train`: from a raw table to a scored model."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.features import fit_transform
from schuss.model.fitted import Model, Training
from schuss.model.inputs import Answers, Inputs
from schuss.model.learner import Problem, RowSplits
from schuss.model.recipes import Recipe, choose_recipe
from schuss.model.scores import average_answer, compare
from schuss.model.target import Target
from schuss.tables import ReadOptions, require_polars
from schuss.threads import thread_count
from schuss.workflow.preparation import TEST_SIZE, Names, Prepared, Roles, prepare
from schuss.workflow.tasks import TASKS

Progress = Callable[[float], None]
ClassWeight = Mapping[Any, float] | str | None


def train(
    data: Any,
    target: str,
    *,
    model: Any = "net",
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
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Train a model to predict the column `target`, and score it on rows that it never saw.

    Args:
        data: a path, or a pandas, Polars or Arrow table; `options` are those of `read_table`.
        model: "net", "linear", "ridge", "lasso", a compiled `nn.Sequential` or one of Schuss's
            estimators. A network or estimator is copied, not changed.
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
        progress: called, from any thread, with the share of the training that is done.
    """
    require_polars()
    for name in options.keys() - ReadOptions.__annotations__.keys():
        known = [*inspect.signature(train).parameters, *ReadOptions.__annotations__]
        raise SchussError(f"train has no argument {name!r}.{did_you_mean(name, known)}")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise SchussError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    for name, share in [("test_size", test_size), ("validation_size", validation_size)]:
        if not isinstance(share, Real) or not 0 <= share < 1:
            raise SchussError(f"{name} must be a share from 0 to below 1, not {share!r}.")
    threads = thread_count(threads)
    recipe = choose_recipe(model, epochs=epochs, batch_size=batch_size, callbacks=callbacks)
    if recipe.task and task in TASKS and (task == "regression") != (recipe.task == "regression"):
        raise SchussError(f"task is {task!r}, but this model is for {recipe.task}.")
    roles = Roles.of(target, weight, drop, only, features, time, group)
    prepared = prepare(
        data,
        roles,
        task=task or recipe.task,
        task_reason="as asked" if task else "as the model requires",
        positive=positive,
        split=split,
        test_size=test_size,
        test_data=test_data,
        seed=seed,
        options=options,
    )
    class_weight = recipe.class_weight if class_weight is None else class_weight
    run = _Run(prepared, roles, recipe, class_weight, validation_size, int(seed), threads)

    train_rows, test_rows = prepared.train_rows, prepared.test_rows
    if not (refit and len(test_rows)):
        return run.fit(train_rows, test_rows, progress)
    all_rows = prepared.answers.usable
    first = len(train_rows) / (len(train_rows) + len(all_rows))
    test = run.fit(train_rows, test_rows, _part_of(progress, 0, first)).training.test
    final = run.fit(all_rows, test_rows[:0], _part_of(progress, first, 1))
    return replace(final, training=replace(final.training, test=test, refit=True))


@dataclass(frozen=True)
class _Run:
    prepared: Prepared
    roles: Roles
    recipe: Recipe
    class_weight: ClassWeight
    validation_size: float
    seed: int
    threads: int

    def fit(self, rows: np.ndarray, test_rows: np.ndarray, progress: Progress | None) -> Model:
        """Fit the features and the learner on `rows` alone, then score on `test_rows`."""
        data, target = self.prepared, self.prepared.target
        answers = data.answers.take(rows)
        weight = _training_weights(answers, target, self.class_weight)
        encoder, encoded = fit_transform(
            data.frame,
            data.schema,
            rows,
            specs=self.roles.specs,
            learner=self.recipe.features,
            columns=data.candidates,
            threads=self.threads,
        )
        data.check_test_file(encoder.inputs)
        held_out, encoded = encoded.take(test_rows), encoded.take(rows)

        def within_rows(splits: RowSplits) -> RowSplits:
            return [(rows.searchsorted(kept), rows.searchsorted(held)) for kept, held in splits]

        def holdouts(count: int) -> RowSplits:
            if self.validation_size == 0:
                return within_rows([(rows, rows[:0])] * count)
            return within_rows(data.splitter.holdouts(rows, count, self.validation_size))

        def folds(count: int) -> RowSplits:
            possible = len(np.unique(data.splitter.keys[rows])) - (data.splitter.kind == "time")
            return within_rows(data.splitter.folds(rows, max(2, min(count, possible))))

        learner = self.recipe.fit(
            Problem(
                encoded,
                encoder,
                target=answers.truth.astype(np.int64) if target.classes else answers.truth,
                labels=target.labels,
                weight=weight,
                holdouts=holdouts,
                folds=folds,
                seed=self.seed,
                threads=self.threads,
                progress=progress,
            )
        )
        average, test = average_answer(answers, len(target.classes)), None
        if len(test_rows):
            output = learner.predict(held_out, self.threads)
            test = compare(output, average, data.answers.take(test_rows))
        training = Training(
            rows=len(rows),
            unused_rows=data.frame.height - len(data.answers.usable),
            split=data.split,
            test=test,
            refit=False,
            seed=self.seed,
            columns=data.all_decisions(encoder.decisions),
        )
        read = {*encoder.inputs, target.name, data.weight}
        schema = data.schema.select(name for name in data.schema if name in read)
        return Model(Inputs(schema, encoder, target, data.weight), learner, average, training)


def _training_weights(answers: Answers, target: Target, asked: ClassWeight) -> np.ndarray | None:
    """Each row's own weight times that of its class."""
    if asked is None:
        return answers.weight
    if not target.classes:
        raise SchussError(f"class_weight is for classes, but {target.name!r} is taken as numbers.")
    factors = np.ones(len(target.classes))
    if isinstance(asked, Mapping):
        for key, factor in asked.items():
            place = target.labels.index(target.label_named(key, "class_weight"))
            if not isinstance(factor, Real) or not 0 < float(factor) < math.inf:
                raise SchussError(f"The weight of class {key!r} must be above 0, not {factor!r}.")
            factors[place] = factor
    elif isinstance(asked, str) and asked == "balanced":
        shares = average_answer(answers, len(factors))
        np.divide(1 / len(factors), shares, out=factors, where=shares > 0)
    else:
        raise SchussError(f"class_weight must be {{label: weight}} or 'balanced', not {asked!r}.")
    weight = factors[answers.truth.astype(np.intp)]
    return weight if answers.weight is None else weight * answers.weight


def _part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    return progress and (lambda done: progress(start + done * (end - start)))
