"""The report of a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from schuss import storage
from schuss.errors import SchussError
from schuss.model.fitted import Model
from schuss.report import quality, reproduce, training, weakness
from schuss.report.drivers import coefficients, drivers
from schuss.report.pages import write_page
from schuss.report.rows import Rows, read_rows
from schuss.report.verdict import in_brief, score_table, verdict
from schuss.tables import ReadOptions, source_files

_MOST_COLUMNS_SEARCHED, _COLUMNS_OF_WORST_ROWS = 60, 4


def write_report(
    model: Model,
    data: Any,
    path: storage.FilePath,
    *,
    held_out: bool = False,
    index: Sequence[int] | np.ndarray | None = None,
    history: Any = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> None:
    """Write one HTML page on how good a model is, what drives it and where it is weakest.

    Args:
        data: labelled rows, as `read_table` takes them. Of the table that the model was trained
            on, only the test rows are used. With None, the page shows what the model itself holds.
        path: the page to write. It is replaced in one step, and may not be an input.
        held_out: whether `data` is known to be the model's test rows, or a sample of them.
        index: each row's index, from 0, in the table that the reader knows.
        history: the earlier rows that rolling and lag features need.
    """
    if not isinstance(model, Model):
        raise SchussError(f"A report needs a Model, as train gives, not a {type(model).__name__}.")
    storage.check_writable(path, source_files(data))
    rows = None
    if data is not None:
        rows = read_rows(model, data, held_out, index, history, threads, options)
        rows = rows if rows.frame.height > 1 else None  # one cannot be shuffled, or make a picture
    test = model.training.test
    scores = test or (rows.scores if rows else None)
    other = rows.scores if test and rows and not (rows.are_test_rows or held_out) else None
    write_page(
        "report.html",
        path,
        model=model,
        rows=rows,
        held_out=held_out,
        verdict=scores and verdict(model, scores),
        elsewhere=other and in_brief(model, other),
        scores=scores and score_table(model, scores, other),
        coefficients=coefficients(model),
        is_updated=training.is_updated(model),
        facts=training.facts(model),
        losses=training.loss_panel(model),
        command=reproduce.command(model.training),
        python_call=reproduce.python_call(model.training),
        **_from_rows(model, rows) if rows else {},
    )


def _from_rows(model: Model, rows: Rows) -> dict[str, Any]:
    found, driving = rows.found, drivers(model, rows)
    usual = np.broadcast_to(model.average, found.output.shape)
    trivial = replace(found, output=usual, chosen=usual.argmax(axis=1) if found.labels else usual)
    present = set(rows.frame.columns)
    columns = [name for name in driving.columns if name in present]
    shown = [*rows.ids, *columns[:_COLUMNS_OF_WORST_ROWS]]
    searched = rows.frame[columns[:_MOST_COLUMNS_SEARCHED]]
    has_one_answer = found.labels and np.ptp(found.chosen) == 0 and np.ptp(found.truth) > 0
    return {
        "panels": quality.quality_panels(found),
        "confusion": quality.confusion(found),
        "drivers": driving,
        "class_panels": quality.class_panels(found),
        "weak": None if has_one_answer else weakness.weak_groups(found, trivial, searched),
        "worst_columns": shown,
        "worst": weakness.worst_rows(found, rows.frame[shown], rows.index),
    }
