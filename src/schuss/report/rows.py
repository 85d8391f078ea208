"""The rows that a report looks at, and whether the model has seen them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features.automatic import is_named_like_an_id
from schuss.model.fitted import Model
from schuss.model.inputs import Answers
from schuss.model.scores import Comparison, compare
from schuss.plots.predictions import Predictions
from schuss.sampling import sample_indices
from schuss.tables import Column, ReadOptions, Schema, read_typed
from schuss.text import counted
from schuss.workflow.preparation import TEST_SIZE, class_indices
from schuss.workflow.splits import choose_splitter

_MOST_ROWS = 50_000


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame  # labelled rows alone
    index: np.ndarray  # of each, in the user's table
    ids: list[str]  # a column that names them, if there is one
    found: Predictions
    scores: Comparison
    name: str  # for the reader
    are_test_rows: bool  # and it has not learned from them since
    history: Any
    threads: int | None


def read_rows(
    model: Model,
    data: Any,
    held_out: bool,
    index: Any,
    history: Any,
    threads: int | None,
    options: ReadOptions,
) -> Rows:
    inputs, test = model.inputs, model.training.test
    unread = [each.column for each in model.training.columns if each.column not in inputs.schema]
    ids = [name for name in unread if is_named_like_an_id(name)][:1]
    split_by = [model.training.arguments.get(key) for key in ("time", "group")]
    extra = [*ids, *(name for name in unread if name in split_by)]
    schema = Schema({**dict.fromkeys(extra, Column("text")), **inputs.schema})
    optional = {*extra, *inputs.encoder.optional_inputs, inputs.weight or ""} - {model.target}
    frame = schema.read(data, optional=optional, **options)
    if index is not None and len(index) != frame.height:
        raise SchussError(f"There are {len(index):,} values in index for {frame.height:,} rows.")
    answers = Answers.of(
        frame, inputs.target, inputs.weight if inputs.weight in frame.columns else None
    )
    encoded, _ = inputs.compute(frame, history, options, threads)

    def scored(rows: np.ndarray) -> tuple[np.ndarray, Comparison]:
        output = model.predict_encoded(encoded.take(rows), threads)
        return output, compare(output, model.average, answers.take(rows), model.adjustments)

    rows, are_test_rows = answers.usable, held_out and not model.training.refit
    if (
        test
        and not held_out
        and not model.training.refit
        and len(likely := _likely_test_rows(model, frame, answers)) == test.rows
    ):
        loss = "log_loss" if model.classes else "rmse"
        if math.isclose(scored(likely)[1].scores[loss], test.scores[loss], rel_tol=1e-5):
            rows, are_test_rows = likely, True
    total = test.rows if held_out and test else len(rows)
    rows = rows[sample_indices(len(rows), _MOST_ROWS)]
    output, scores = scored(rows)
    name = f"the {counted(total, 'test row' if held_out or are_test_rows else 'given row')}"
    if inputs.encoder.history_inputs:
        history = _whole_history(model, frame, history, options)
    return Rows(
        frame[rows],
        rows if index is None else np.asarray(index)[rows],
        [name for name in ids if name in frame],
        Predictions.of_model(model, output, answers.truth[rows], answers.take(rows).weight),
        scores,
        name if len(rows) == total else f"{len(rows):,} of {name}",
        are_test_rows,
        history,
        threads,
    )


def _likely_test_rows(model: Model, frame: pl.DataFrame, answers: Answers) -> np.ndarray:
    """If this is the table that the model was trained on, or its test file. A score confirms it."""
    training, asked = model.training, model.training.arguments
    if not training.test or len(answers.usable) != training.rows + training.test.rows:
        return answers.usable
    rule: dict[str, Any] = {key: asked.get(key) for key in ("split", "time", "group")}
    if training.split.startswith("by time"):  # features that look back imply it
        rule["split"] = "time"
    labels = class_indices(answers, model.inputs.target)
    try:
        if (time := rule["time"]) in frame.columns and time not in model.inputs.schema:
            typed = read_typed(frame.select(time), date_order=asked.get("date_order"))
            frame = frame.with_columns(typed.frame)
        splitter = choose_splitter(frame, **rule, labels=labels, seed=training.seed)
        return splitter.split(answers.usable, asked.get("test_size", TEST_SIZE))[1]
    except SchussError:  # the table lacks the column that it was split by
        return answers.usable


def _whole_history(model: Model, frame: pl.DataFrame, history: Any, options: ReadOptions) -> Any:
    """The rows that are left out of the report still lie in the windows of the others."""
    earlier = model.inputs.read_history(history, options)
    if not set(model.features.history_inputs) <= set(frame.columns):
        return earlier
    if earlier is None:
        return frame
    later = frame[earlier.columns].join(earlier, on=earlier.columns, how="anti", nulls_equal=True)
    return pl.concat([earlier, later], how="vertical_relaxed")
