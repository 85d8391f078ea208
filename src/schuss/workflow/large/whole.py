"""As `prepare`, for a large table: the sample in memory, beside the means to reach every row."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features.automatic import is_named_like_an_id
from schuss.model.target import Target
from schuss.tables import ReadOptions
from schuss.tables.partitioned import Partitioned
from schuss.workflow.large import cuts
from schuss.workflow.large.marks import Labels, Marking
from schuss.workflow.large.rows import Choice, Sample, Sampling, Selection
from schuss.workflow.preparation import SEPARATE, Prepared, Roles, warn_of_group
from schuss.workflow.splits import choose_splitter, suggest_group
from schuss.workflow.tasks import choose_target
from schuss.workspace import Workspace

log = logging.getLogger("schuss")

_IDS_EXAMINED = 50_000  # rows


@dataclass(frozen=True)
class Whole:
    training: Selection
    test: Selection
    usable: Selection
    sampling: Sampling
    positions: np.ndarray  # of the sample's rows


def prepare_large(
    data: Any,
    roles: Roles,
    space: Workspace,
    *,
    task: str | None,
    task_reason: str,
    positive: object,
    split: str | None,
    test_size: float,
    test_data: Any,
    seed: int,
    options: ReadOptions,
) -> tuple[Prepared, Whole]:
    choose = partial(choose_target, task=task, reason=task_reason, positive=positive)
    table, target = _read(data, roles, options, space, choose)
    schema, own_rows, absent = table.schema, table.height, frozenset[str]()
    weight = None if roles.weight is None else schema.resolve(roles.weight)
    withheld = roles.withheld(schema)
    if test_data is not None:
        wanted = roles.in_test_table(schema, withheld)
        table, absent = table.followed_by(
            test_data, wanted, {*wanted} - {target.name, weight}, options
        )
        for note in table.notes:
            log.warning(note)

    classes, no_rows = len(target.classes), pl.DataFrame(schema=dict(table.types.dtypes))
    labels = np.empty(0, np.intp) if classes else None
    splitter = choose_splitter(
        no_rows, split=split, time=roles.time, group=roles.group, labels=labels
    )
    marked = Marking(target, weight, splitter, seed, own_rows, space.store).all_of(table)
    cut, types = cuts.no_cut(max(classes, 1)), space.executor.share(table.types)
    usable = Selection(table, types, marked, classes, Choice(cut, "all"))
    if test_data is None and test_size:
        cut = cuts.choose_cut(usable, splitter, test_size)
    training, test = (replace(usable, choice=Choice(cut, side)) for side in ("training", "test"))
    if test_data is not None and not test.rows:
        raise SchussError(f"No row of the test table has a value for the target {target.name!r}.")

    sampling = Sampling.of(training, test, seed)
    sample = Sample.draw(usable, sampling)
    labels = None if splitter.labels is None else sample.answers.truth.astype(np.intp)
    prepared = Prepared(
        *(sample.frame, schema, target, weight, sample.answers, withheld),
        splitter=replace(splitter, keys=sample.keys, labels=labels),
        train_rows=np.flatnonzero(~sample.is_test),
        test_rows=np.flatnonzero(sample.is_test),
        split=splitter.description if test_data is None else SEPARATE,
        not_in_test_file=absent,
        test_file_start=0 if test_data is None else own_rows,
    )
    if not training.varies:
        raise prepared.lacks_variety(training.rows)
    if split is None and prepared.is_split_at_random:
        warn_of_group(_suggest_group(prepared, usable))
    return prepared, Whole(training, test, usable, sampling, sample.positions)


def _read(
    data: Any, roles: Roles, options: ReadOptions, space: Workspace, choose: partial[Target]
) -> tuple[Partitioned, Target]:
    table = Partitioned.read(data, roles.needs, options, space, roles.check_names)
    name = table.schema.resolve(roles.target)
    labels = Labels.of(table, name)
    target = choose(labels.values, table.schema[name], counts=labels.counts)
    if target.classes and name in table.as_given:  # Labels held as "0" and "1" are to stay strings.
        types = {**(options.get("types") or {}), name: "text"}
        return _read(data, roles, options | {"types": types}, space, choose)
    for note in table.notes:
        log.warning(note)
    log.info("Predicting %s.", target.description)
    return table, target


def _suggest_group(prepared: Prepared, usable: Selection) -> str | None:
    """A sample of rows seldom holds one id twice, so this also takes all the rows of some ids."""
    if name := suggest_group(prepared.frame, prepared.possible_groups):
        return name
    step, most = usable.rows // _IDS_EXAMINED + 1, 4 * _IDS_EXAMINED // len(usable.marked) + 1
    for name in filter(is_named_like_an_id, prepared.possible_groups):
        ids = [value for found in usable.map(_some_ids, [name], step, most) for value in found]
        if suggest_group(pl.DataFrame({name: ids}), [name]):
            return name
    return None


def _some_ids(frame: pl.DataFrame, step: int, most: int) -> list[Any]:
    ids = frame.to_series().drop_nulls()
    return ids.filter(ids.hash() % step == 0).head(most).to_list()
