"""`Model.update`: learn from new rows, without the old ones and without starting over."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Encoder, growing
from schuss.features.encoder import threads_for
from schuss.features.steps import Values
from schuss.model.explanations.origins import Origins
from schuss.model.explanations.reference import Reference
from schuss.model.fitted import Model
from schuss.model.intervals import Intervals
from schuss.model.networks.rehearsal import Earlier, absent_classes
from schuss.model.recipes import Recipe
from schuss.model.scores import compare
from schuss.tables import Column, ReadOptions, Schema, read_typed, require_polars
from schuss.tables.names import match_names
from schuss.threads import thread_count
from schuss.workflow.arguments import check_seed
from schuss.workflow.job import Job, Progress, part_of
from schuss.workflow.preparation import NEW_ROWS, TEST_SIZE, Prepared, class_indices
from schuss.workflow.splits import Splitter, choose_splitter

FEWEST_TO_REFIT = 200  # new rows, for calibration, intervals and the description of the data
_MANY_ROWS = 10_000  # from which a tenth of them is enough to validate on


def update(
    model: Model,
    data: Any,
    *,
    test_size: float = TEST_SIZE,
    refit: bool = True,
    split: str | None = None,
    time: str | None = None,
    group: str | None = None,
    epochs: float | None = None,
    history: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """A new model that has also learned from `data`. The old one is not changed.

    Args:
        data: the new rows, with the target; `options` are those of `read_table`.
        test_size: the share of them on which both models are scored. The new model's scores are
            its `scores`, and the old one's are its `training.before.scores`.
        refit: after scoring, update again with all the new rows.
        split, time, group: how rows are held back, as in `train`. By default, as they were there.
        epochs: passes over the new rows, for a network.
        history: earlier rows, for rolling and lag features.
        seed, threads: as in `train`.
        progress: called, from any thread, with the share of the work that is done.
    """
    require_polars()
    seed, recipe, threads = check_seed(seed), _recipe(model, epochs), thread_count(threads)
    if split is None and time is None and group is None:
        split, time, group = map(model.training.arguments.get, ("split", "time", "group"))
    new = _prepare(model, data, history, options, test_size, seed, split, time, group)
    values = model.features.compute(new.frame, new.history, threads_for(new.frame.height, threads))
    work = _Update(model, new, values, recipe, seed, threads)

    again = refit and len(new.test_rows) > 0
    updated = work.run(new.train_rows, new.test_rows, part_of(progress, 0, 0.45 if again else 1))
    if again:
        tested = updated.training
        updated = work.run(new.answers.usable, new.test_rows[:0], part_of(progress, 0.45, 1))
        training = replace(updated.training, test=tested.test, before=tested.before, refit=True)
        updated = replace(updated, training=training)
    encoder = growing.with_later_history(updated.features, values, new.history)
    schema = new.schema.select(model.inputs.schema)
    return replace(updated, inputs=replace(model.inputs, schema=schema, encoder=encoder))


def _recipe(model: Model, epochs: float | None) -> Recipe:
    """One that goes on from the model's learner."""
    learner: Any = model.learner
    encoder = model.features
    if learner.kind == "linear":
        from schuss.model import linear_updating

        if epochs is not None:
            raise SchussError("epochs is for networks. A linear model is solved, not trained.")
        linear_updating.check_updatable(learner, len(learner.coef))
        fit = partial(linear_updating.update_linear, learner=learner, layout=encoder.layout)
        return Recipe(learner.kind, "linear", None, fit)
    if learner.kind not in ("ensemble", "network"):
        raise SchussError(
            f"This model ({learner.description}) cannot be updated. Train it again on the old "
            "and the new rows together."
        )
    from schuss.model.networks import updating as networks

    if epochs is not None and not (isinstance(epochs, Real) and 0 < float(epochs) < math.inf):
        raise SchussError(f"epochs must be a number above 0, not {epochs!r}.")
    networks.check_updatable(learner)
    typical = model.reference.rows(Origins(encoder)).encoded.dense if model.reference else None
    was_fast = model.training.arguments.get("effort") == "fast"
    earlier = Earlier(model.training.rows, model.average, encoder.layout, typical, was_fast)
    go_on: Any = networks.update_network if learner.kind == "network" else networks.update_ensemble
    fit = partial(go_on, learner=learner, earlier=earlier, epochs=epochs)
    return Recipe(learner.kind, "net", None, fit)


def _prepare(
    model: Model,
    data: Any,
    history: Any,
    options: ReadOptions,
    test_size: float,
    seed: int,
    split: str | None,
    time: str | None,
    group: str | None,
) -> Prepared:
    """Read the new rows with the model's types, and split them."""
    inputs, encoder, known = model.inputs, model.features, model.inputs.schema
    if split != "random" and time is None and group is None:
        time = next((step.args[0].time for step in encoder.steps if step.op == "history"), None)
    by = [str(name) for name in (time, group) if name is not None]
    unread = [name for name in by if not match_names([name], known, "the model", [name])]
    schema = Schema({**known, **dict.fromkeys(unread, Column("text"))})
    frame, answers = replace(inputs, schema=schema).read_labelled(data, options)
    if time in unread and time in frame.columns:
        times = read_typed(frame.select(time), date_order=options.get("date_order"))
        frame = frame.with_columns(times.frame)
    features = [name for name in encoder.inputs if name != inputs.target.name]
    frame, schema = growing.with_new_spellings(frame, schema, features)
    earlier: pl.DataFrame | None = None
    if history is not None and encoder.history_inputs:
        earlier = schema.select(encoder.history_inputs).read(history, **options)

    labels = class_indices(answers, inputs.target)
    splitter = choose_splitter(frame, split=split, time=time, group=group, labels=labels, seed=seed)
    if len(np.unique(splitter.keys[answers.usable])) < 2:  # such as one day's rows
        splitter = Splitter.at_random(frame.height, labels, seed)
    train_rows, test_rows = splitter.split(answers.usable, test_size)
    withheld = {name: "" for name in schema if name not in features}
    return Prepared(
        frame=frame,
        schema=schema,
        target=inputs.target,
        weight=inputs.weight,
        answers=answers,
        withheld=withheld,
        splitter=splitter,
        train_rows=train_rows,
        test_rows=test_rows,
        split=f"{NEW_ROWS} {splitter.description}",
        history=earlier,
    )


def _assemble_rows(encoder: Encoder, values: Values, rows: np.ndarray, threads: int) -> Encoded:
    outputs = (*encoder.numbers, *encoder.categories, *encoder.bags)
    chosen: Values = {output.step: values[output.step].take(rows) for output in outputs}
    return encoder.assemble(chosen, len(rows), threads)


def _after_flags(old: Model, flags: int) -> tuple[Intervals | None, Reference | None]:
    """The old model's, with so many new flags as the last steps and the last numbers."""
    intervals, reference, numbers = old.intervals, old.reference, len(old.features.numbers)
    if flags and intervals:
        moved = [
            c._replace(column=c.column + flags * (c.column > numbers)) for c in intervals.curves
        ]
        intervals = replace(intervals, curves=moved)
    if flags and reference:
        values = np.pad(reference.values, [(0, 0), (0, flags)])
        reference = Reference(values, np.pad(reference.means, (0, flags)))
    return intervals, reference


@dataclass(frozen=True)
class _Update:
    old: Model
    new: Prepared
    values: Values  # of the old features' steps, on the new rows
    recipe: Recipe
    seed: int
    threads: int

    def run(self, rows: np.ndarray, test_rows: np.ndarray, progress: Progress | None) -> Model:
        old, height, threads = self.old, self.new.frame.height, self.threads
        # A few rows, or those of only some classes, say less than what the old model was given.
        is_enough = len(rows) >= min(FEWEST_TO_REFIT, old.training.rows)
        truth = self.new.answers.truth[rows]
        adjusts = is_enough and np.ptp(truth) > 0 and not len(absent_classes(old.average, truth))
        job = self._job(len(rows), adjusts)
        encoder, values = old.features, self.values
        if old.learner.kind == "linear" and "features" not in old.training.arguments:
            encoder, values = growing.with_new_flags(encoder, values, rows)
        encoder, encoded = growing.grow(encoder, values, height, rows, threads)
        intervals, reference = _after_flags(old, len(encoder.numbers) - len(old.features.numbers))
        split = job.split_encoded(encoder, encoded, rows, test_rows)
        model = job.finish(split, *job.recipe.fit(replace(split.problem, progress=progress)))

        if not adjusts:
            never_negative = model.adjustments.never_negative
            adjustments = replace(old.adjustments, never_negative=never_negative)
            model = replace(model, adjustments=adjustments, intervals=None)
        if not is_enough:
            model = replace(model, profile=old.profile, reference=reference)
        total = old.training.rows + len(rows)
        average = old.average + (model.average - old.average) * len(rows) / total
        before = after = None
        if len(test_rows):
            answers = self.new.answers.take(test_rows)
            as_before = _assemble_rows(old.features, self.values, test_rows, threads)
            before, after = (
                compare(rule.apply(each.predict(x, threads)), average, answers, rule)
                for each, rule, x in [
                    (old.learner, old.adjustments, as_before),
                    (model.learner, model.adjustments, split.test),
                ]
            )
        decisions = {decision.column: decision for decision in encoder.decisions}
        training = replace(
            old.training,
            rows=total,
            unused_rows=old.training.unused_rows + model.training.unused_rows,
            split=self.new.split,
            test=after,
            before=before,
            refit=False,
            columns=tuple(decisions.get(each.column, each) for each in old.training.columns),
        )
        intervals = model.intervals or intervals
        return replace(model, average=np.asarray(average), training=training, intervals=intervals)

    def _job(self, rows: int, adjusts: bool) -> Job:
        """With the choices of the first training."""
        old, asked = self.old, self.old.training.arguments
        of_estimator = getattr(old.learner, "training", {}).get("class_weight")
        class_weight = asked.get("class_weight", of_estimator)
        threshold = asked.get("threshold") if adjusts else None
        return Job(
            data=self.new,
            recipe=self.recipe,
            class_weight=dict(class_weight) if isinstance(class_weight, list) else class_weight,
            validation_size=0.2 if rows < _MANY_ROWS else 0.1,
            calibrate=adjusts and asked.get("calibrate", True),
            threshold=old.threshold if threshold is None else threshold,
            seed=self.seed,
            threads=self.threads,
            deadline=math.inf,
            may_be_negative=not old.adjustments.never_negative,
        )
