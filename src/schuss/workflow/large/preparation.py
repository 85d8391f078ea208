"""As `prepare`, for a large table: the sample in memory, beside the means to reach every row."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features.automatic import is_named_like_an_id
from schuss.model.target import Target
from schuss.tables.partitioned import Partitioned
from schuss.tables.parts import Part, Types
from schuss.workflow.columns import Roles, log_notes
from schuss.workflow.large import splits
from schuss.workflow.large.row_keys import KeyMaker
from schuss.workflow.large.sample import Sample, Sampling
from schuss.workflow.large.selection import Choice, Selection
from schuss.workflow.preparation import READING_TEST_TABLE, Prepared, TableOptions, warn_of_group
from schuss.workflow.splits import choose_splitter, suggest_group
from schuss.workflow.targets import MOST_CLASSES, present
from schuss.workspace import Workspace

log = logging.getLogger("schuss")

_IDS_EXAMINED = 50_000  # rows


@dataclass(frozen=True)
class AllRows:
    """The whole table, of which a `Prepared` holds the sample."""

    training: Selection
    test: Selection
    usable: Selection
    sampling: Sampling


def prepare_large(
    data: Any, roles: Roles, options: TableOptions, space: Workspace
) -> tuple[Prepared, AllRows]:
    table, target = _read(data, roles, options, space)
    schema, own_rows, absent = table.schema, table.height, frozenset[str]()
    weight, has_test_file = roles.weight_in(schema), options.test_data is not None
    if has_test_file:
        log.info(READING_TEST_TABLE)
        wanted, optional = roles.in_test_table(schema)
        table, absent = table.followed_by(options.test_data, wanted, optional, options.read)
        log_notes(table.notes)

    classes, no_rows = len(target.classes), pl.DataFrame(schema=dict(table.types.dtypes))
    labels = np.empty(0, np.intp) if classes else None
    splitter = choose_splitter(
        no_rows, split=options.split, time=roles.time, group=roles.group, labels=labels
    )
    keyed = KeyMaker(target, weight, splitter, options.seed, own_rows, space.store).all_of(table)
    cut, types = splits.no_cut(max(classes, 1)), space.executor.share(table.types)
    usable = Selection(table, types, keyed, classes, Choice(cut, "all"))
    if options.test_size and not has_test_file:
        cut = splits.choose_cut(usable, splitter, options.test_size)
    training, test = (replace(usable, choice=Choice(cut, side)) for side in ("training", "test"))
    if has_test_file and not test.rows:
        raise SchussError(f"No row of the test table has a value for the target {target.name!r}.")

    sampling = Sampling.of(training, test, options.seed)
    sample = Sample.draw(usable, sampling)
    labels = None if splitter.labels is None else sample.answers.truth.astype(np.intp)
    prepared = Prepared(
        frame=sample.frame,
        schema=schema,
        target=target,
        weight=weight,
        answers=sample.answers,
        withheld=roles.withheld(schema),
        splitter=replace(splitter, keys=sample.keys, labels=labels),
        train_rows=np.flatnonzero(~sample.is_test),
        test_rows=np.flatnonzero(sample.is_test),
        split=options.split_in_words(splitter),
        specs=roles.specs,
        not_in_test_file=absent,
        test_file_start=own_rows if has_test_file else 0,
        positions=sample.positions,
    )
    if not training.varies:
        raise prepared.lacks_variety(training.rows)
    if options.split is None and prepared.is_split_at_random:
        warn_of_group(_suggest_group(prepared, usable))
    return prepared, AllRows(training, test, usable, sampling)


def _read(
    data: Any, roles: Roles, options: TableOptions, space: Workspace
) -> tuple[Partitioned, Target]:
    table = Partitioned.read(data, roles.needs, options.read, space, roles.check_names)
    name = table.schema.resolve(roles.target)
    values, counts = _count_labels(table, name)
    target = options.target(values, table.schema[name], counts)
    if target.classes and name in table.as_given:  # Labels held as "0" and "1" are to stay strings.
        types = {**(options.read.get("types") or {}), name: "text"}
        return _read(data, roles, replace(options, read=options.read | {"types": types}), space)
    log_notes(table.notes)
    log.info("Predicting %s.", target.description)
    return table, target


def _count_labels(table: Partitioned, name: str) -> tuple[pl.Series, pl.Series]:
    """A target's distinct values, and their rows. Of very many, some stand for all."""
    executor, rows = table.space.executor, 0
    seen = pl.DataFrame(schema={"label": table.types.dtypes[name], "count": pl.Int64})
    for count, more in executor.map(_label_counts, table.parts, executor.share(table.types), name):
        rows += count
        if seen.height <= MOST_CLASSES:
            seen = pl.concat([seen, more]).group_by("label", maintain_order=True).sum()
    counts = seen["count"]
    if len(counts):
        counts[0] += rows - int(counts.sum())
    return seen["label"].alias(name), counts


def _label_counts(part: Part, types: Types, name: str) -> tuple[int, pl.DataFrame]:
    labels = present(part.frame(types, [name])[name]).alias("label")
    counts = labels.value_counts().cast({"count": pl.Int64}).sort("label")
    return len(labels), counts.head(MOST_CLASSES + 1)


def _suggest_group(prepared: Prepared, usable: Selection) -> str | None:
    """A sample of rows seldom holds one id twice, so this also takes all the rows of some ids."""
    if name := suggest_group(prepared.frame, prepared.possible_groups):
        return name
    step, most = usable.rows // _IDS_EXAMINED + 1, 4 * _IDS_EXAMINED // len(usable.keyed) + 1
    for name in filter(is_named_like_an_id, prepared.possible_groups):
        ids = [value for found in usable.map(_some_ids, [name], step, most) for value in found]
        if suggest_group(pl.DataFrame({name: ids}), [name]):
            return name
    return None


def _some_ids(frame: pl.DataFrame, step: int, most: int) -> list[Any]:
    ids = frame.to_series().drop_nulls()
    return ids.filter(ids.hash() % step == 0).head(most).to_list()
