"""`describe`: a look at a table before training on it."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features import Decision, as_specs, checks, fit_features
from schuss.features.encoder import threads_for
from schuss.features.fitting import NothingToLearn
from schuss.model.recipes import choose_recipe
from schuss.model.target import Target
from schuss.tables import ReadOptions, Table, open_table
from schuss.tables.names import fold
from schuss.threads import run_in_threads
from schuss.workflow import leaks
from schuss.workflow.column_summary import ColumnSummary, Outcomes, Totals
from schuss.workflow.description import Description
from schuss.workflow.preparation import TEST_SIZE, Names, Prepared, Roles, prepare

log = logging.getLogger("schuss")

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
    features: Any = None,
    model: Any = "net",
    memory: int | str | None = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Description:
    """Each column's type, gaps, range and histogram, and what `train` would do with it.

    With a `target`, also how that varies with each column. The arguments are those of `train`.
    """
    dropped, learner = [*map(str, checks.listed(drop or ()))], choose_recipe(model).features
    if target is None and task is not None:
        raise SchussError("task (--task) is about the target, so name that too.")
    unneeded = {*map(fold, dropped)} - {fold(str(target))}
    with open_table(
        data, memory=memory, needed=lambda name: fold(name) not in unneeded, **options
    ) as whole:
        for note in whole.notes:
            log.warning(note)
        rows, schema = whole.height, whole.schema
        if isinstance(whole, Table):
            table, totals = whole, [Totals().plus(cells) for cells in whole.frame]
        else:
            sample, totals = _one_pass(
                whole.frames(), np.sort(_some(rows, len(schema), *_STREAMED))
            )
            table = Table(sample, schema)

    prepared, warnings, outcomes = None, [], None
    if target is None:
        reasons = dict.fromkeys(map(schema.resolve, dropped), "left out: it was dropped")
    else:
        roles = Roles.of(target, None, dropped, None, features, None, None)
        prepared = prepare(
            table, roles, task=task, split=None, test_size=TEST_SIZE, seed=0, options={}
        )
        table, reasons = Table(prepared.frame, prepared.schema), prepared.withheld
        outcomes = _outcomes(prepared.target, prepared.answers.truth)
    decisions = _decisions(table, prepared, reasons, features, learner, threads)
    if prepared is not None:
        used = [name for name in prepared.candidates if decisions[name].used]
        warnings = leaks.telling_columns(prepared, used, prepared.train_rows)

    def summary(place: int) -> ColumnSummary:
        cells = table.frame.to_series(place)
        is_target = prepared is not None and cells.name == prepared.target.name
        kind, against = table.schema[cells.name].kind, None if is_target else outcomes
        return ColumnSummary.of(cells, kind, totals[place], rows, against, decisions[cells.name])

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
    table: Table,
    prepared: Prepared | None,
    withheld: dict[str, str],
    features: Any,
    learner: str,
    threads: int | None,
) -> dict[str, Decision]:
    decisions = {name: Decision(name, False, text) for name, text in withheld.items()}
    columns, specs = [name for name in table.schema if name not in withheld], as_specs(features)
    rows = None if prepared is None else prepared.train_rows
    try:
        found = fit_features(
            table.frame,
            table.schema,
            rows,
            specs=specs,
            learner=learner,
            columns=columns,
            threads=threads,
        ).decisions
    except NothingToLearn as error:
        found = error.decisions
    return decisions | {decision.column: decision for decision in found}
