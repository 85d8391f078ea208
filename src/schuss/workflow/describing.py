"""`describe`: a look at a table before training on it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features import Decision, fit_features
from schuss.features.encoder import threads_for
from schuss.features.fitting import NothingToLearn
from schuss.memory import Memory
from schuss.model.target import Target
from schuss.tables import ReadOptions, Table, open_table
from schuss.threads import run_in_threads
from schuss.workflow import leaks
from schuss.workflow.column_summary import ColumnSummary, Outcomes, Totals
from schuss.workflow.columns import Columns, Names, Roles, all_decisions, log_notes
from schuss.workflow.description import Description
from schuss.workflow.feature_choice import feature_style
from schuss.workflow.preparation import TableOptions, prepare

# The most rows and cells: of the sample of a table that is read in chunks, and of the one that a
# description keeps.
_STREAMED, _KEPT = (200_000, 4_000_000), (20_000, 1_000_000)
_FEWEST_ROWS = 1_000


def describe(
    data: Any,
    target: str | None = None,
    *,
    task: str | None = None,
    drop: Names = (),
    only: Names | None = None,
    features: Any = None,
    model: Any = "net",
    memory: Memory = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Description:
    """Each column's type, gaps, range and histogram, and what `train` would do with it.

    With a `target`, also how that varies with each column. The arguments are those of `train`.
    The result prints as a table, and `description["age"]` is the summary of one column.
    """
    learner = feature_style(model)
    if target is None and task is not None:
        raise SchussError("task (--task) is about the target, so name that too.")
    chosen: dict[str, Any] = {"drop": drop, "only": only, "features": features}
    columns = Columns(**chosen) if target is None else Roles(target, **chosen)
    with open_table(data, memory=memory, needed=columns.needs, **options) as whole:
        log_notes(whole.notes)
        rows, schema = whole.height, whole.schema
        if isinstance(whole, Table):
            table, totals = whole, [Totals().plus(cells) for cells in whole.frame]
        else:
            sampled = np.sort(_some(rows, len(schema), *_STREAMED))
            sample, totals = _one_pass(whole.frames(), sampled)
            table = Table(sample, schema)

    prepared, warnings, outcomes = None, [], None
    if isinstance(columns, Roles):
        prepared = prepare(table, columns, TableOptions(task), announce=False)
        table = Table(prepared.frame, prepared.schema)
        outcomes = _outcomes(prepared.target, prepared.answers.truth)
    train_rows = prepared.train_rows if prepared else None
    decisions = _decisions(table, train_rows, columns, learner, threads)
    if prepared is not None:
        used = [d.column for d in decisions if d.used and d.column not in prepared.withheld]
        warnings = leaks.telling_columns(prepared, used, prepared.train_rows)

    def summary(place: int) -> ColumnSummary:
        cells = table.frame.to_series(place)
        is_target = prepared is not None and cells.name == prepared.target.name
        kind, against = table.schema[cells.name].kind, None if is_target else outcomes
        return ColumnSummary.of(cells, kind, totals[place], rows, against, decisions[place])

    height = table.frame.height
    return Description(
        name=Path(data).name if isinstance(data, str | os.PathLike) and data != "-" else None,
        rows=rows,
        sampled=height,
        columns=tuple(run_in_threads(summary, range(len(schema)), threads_for(height, threads))),
        target=prepared.target if prepared else None,
        warnings=tuple(warnings),
        schema=table.schema,
        sample=table.frame[_some(height, len(schema), *_KEPT)],
    )


def _some(rows: int, columns: int, most_rows: int, most_cells: int) -> np.ndarray:
    size = min(rows, most_rows, max(most_cells // columns, _FEWEST_ROWS))
    return np.random.default_rng(0).choice(rows, size, replace=False)


def _one_pass(
    frames: Iterable[pl.DataFrame], chosen: np.ndarray
) -> tuple[pl.DataFrame, list[Totals]]:
    """The chosen rows, which rise, and each column's totals."""
    parts: list[pl.DataFrame] = []
    totals: list[Totals] = []
    start = 0
    for frame in frames:
        totals = [*map(Totals.plus, totals or [Totals()] * frame.width, frame)]
        first, last = chosen.searchsorted([start, start + frame.height])
        # A text column would otherwise keep the buffers of its whole chunk.
        parts.append(pl.read_ipc(frame[chosen[first:last] - start].write_ipc(None).getvalue()))
        start += frame.height
    return pl.concat(parts, rechunk=True), totals


def _outcomes(target: Target, truth: np.ndarray) -> Outcomes:
    is_known = truth == truth
    rows = slice(None) if is_known.all() else np.flatnonzero(is_known)
    if not target.classes:
        return Outcomes(rows, truth[rows], 0)
    places = np.array([target.classes.index(label) for label in target.labels])
    return Outcomes(rows, places[truth[rows].astype(np.intp)], len(places))


def _decisions(
    table: Table, rows: np.ndarray | None, columns: Columns, learner: str, threads: int | None
) -> tuple[Decision, ...]:
    withheld = columns.withheld(table.schema)
    try:
        found = fit_features(
            table.frame,
            table.schema,
            rows,
            specs=columns.specs,
            learner=learner,
            columns=[name for name in table.schema if name not in withheld],
            threads=threads,
        ).decisions
    except NothingToLearn as error:
        found = error.decisions
    return all_decisions(table.schema, withheld, found)
