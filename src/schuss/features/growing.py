"""Fitted features after more rows. What is new goes on the end; no code, fill or scale changes."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
import polars as pl

from schuss.encoded import Encoded
from schuss.features.arithmetic import Scaling
from schuss.features.encoder import Encoder, Output
from schuss.features.layout import Decision
from schuss.features.specs import MOST_LEVELS
from schuss.features.steps import Step, Values, level_names, needed, run
from schuss.features.vocabulary import token_counts
from schuss.tables import Schema
from schuss.tables.levels import as_levels

MOST_NEW_ONE_HOTS = 1_000  # for one category, since each is an input of its own


def with_new_spellings(
    frame: pl.DataFrame, schema: Schema, names: Sequence[str]
) -> tuple[pl.DataFrame, Schema]:
    """Settle the spellings of these columns' new levels, as the first reading would have."""
    columns = dict(schema)
    for name in names:
        if name not in frame.columns or not (column := schema[name]).levels:
            continue
        rows = (~frame[name].is_in(list(column.levels))).arg_true()
        if len(rows):
            blank = replace(column, levels=())
            read = as_levels(frame[name].gather(rows), blank, verbatim=column.verbatim)
            frame = frame.with_columns(frame[name].clone().scatter(rows, read.values))
            columns[name] = replace(column, levels=column.levels + read.column.levels)
    return frame, Schema(columns)


def with_new_flags(encoder: Encoder, values: Values, rows: np.ndarray) -> tuple[Encoder, Values]:
    """With a flag for each number that has its first gaps in these rows; and the steps' values."""
    steps, numbers, decisions = list(encoder.steps), list(encoder.numbers), list(encoder.decisions)
    names = {output.name for output in (*numbers, *encoder.categories, *encoder.bags)}
    for name, step, *_ in encoder.numbers:
        flag, flag_name = Step("is_gap", (step,), ()), f"{name}_missing"
        if flag in steps or flag_name in names or not np.isnan(values[step][rows]).any():
            continue
        numbers.append(Output(flag_name, len(steps)))
        steps.append(flag)
        behind = needed(steps, [step])
        decisions = [
            replace(each, text=f"{each.text}; gaps flagged") if each.column in behind else each
            for each in decisions
        ]
    added = len(steps) - len(encoder.steps)
    both = astuple(encoder.scaling), astuple(Scaling.of([(0.0, 0.0, 1.0, False)] * added))
    scaling = Scaling(*map(np.append, *both))
    values = run(list(enumerate(steps))[len(encoder.steps) :], dict(values))
    grown = replace(encoder, steps=steps, numbers=numbers, scaling=scaling, decisions=decisions)
    return grown, values


def grow(
    encoder: Encoder, values: Values, height: int, rows: np.ndarray, threads: int
) -> tuple[Encoder, Encoded]:
    """With the levels that `rows` bring; and the whole table, whose `values` these are, encoded."""
    steps, values = list(encoder.steps), dict(values)
    one_hots = {output.step for output in encoder.categories if output.embedding is None}
    for position, step in enumerate(steps):
        if step.op in ("code", "count_tokens"):
            *others, vocabulary = step.args
            counts = values[step.inputs[0]].counts(rows)
            counts = token_counts(counts, others[0] or None) if others else counts
            most = MOST_NEW_ONE_HOTS if position in one_hots else MOST_LEVELS
            steps[position] = step._replace(args=(*others, vocabulary.grown(counts, most)))
        if step.op in ("code", "count_tokens", "cross"):
            run([(position, steps[position])], values)

    def recounted(output: Output, codes: np.ndarray, amounts: np.ndarray | None = None) -> Output:
        counts = np.bincount(codes, amounts, len(level_names(steps[output.step]))).astype(np.int64)
        counts[: len(np.asarray(output.counts))] += np.asarray(output.counts)
        return output._replace(counts=counts)

    tokens = [values[output.step].take(rows) for output in encoder.bags]
    grown = replace(
        encoder,
        steps=steps,
        categories=[recounted(each, values[each.step][rows]) for each in encoder.categories],
        bags=[recounted(b, t.columns, t.values) for b, t in zip(encoder.bags, tokens, strict=True)],
        decisions=_reworded(encoder, steps),
    )
    return grown, grown.assemble(values, height, threads)


def with_later_history(encoder: Encoder, values: Values, history: pl.DataFrame | None) -> Encoder:
    """Rolling and lag features go on from the end of the table whose `values` these are."""
    steps = list(encoder.steps)
    for position, (op, inputs, args) in enumerate(steps):
        if op == "history":
            earlier = None
            if history is not None:
                behind = needed(steps, inputs)
                found: Values = dict(history.to_dict().items())
                run((pair for pair in enumerate(steps) if pair[0] in behind), found)
                earlier = [found[ref] for ref in inputs]
            extended = args[0].extended([values[ref] for ref in inputs], earlier)
            steps[position] = Step(op, inputs, (extended,))
    return replace(encoder, steps=steps)


def _reworded(encoder: Encoder, steps: Sequence[Step]) -> list[Decision]:
    """The decisions, with the new numbers of levels."""
    decisions = list(encoder.decisions)
    for output in (*encoder.categories, *encoder.bags):
        old, new = (len(level_names(each[output.step])) - 1 for each in (encoder.steps, steps))
        behind = needed(steps, [output.step]) if new > old else set()
        for at, decision in enumerate(decisions if behind else ()):
            if decision.column in behind:
                text = decision.text.replace(f" of {old:,} ", f" of {new:,} ", 1)
                decisions[at] = replace(decision, text=text)
    return decisions
