"""From the user's table and choices to rows that are labelled, split and ready to encode."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features import Feature
from schuss.model.inputs import Answers
from schuss.model.target import Target
from schuss.tables import Column, ReadOptions, Schema, Table
from schuss.tables.levels import as_levels
from schuss.tables.names import listed
from schuss.workflow.columns import Roles
from schuss.workflow.splits import Splitter, choose_splitter, suggest_group
from schuss.workflow.targets import choose_target

log = logging.getLogger("schuss")

TEST_SIZE = 0.2
SEPARATE = "from a separate table"  # a model's `split`, if it was tested on one
READING_TEST_TABLE = "Reading the test table."  # so that its notes are not taken for the other's
NEW_ROWS = "from the new rows"  # how the `split` of an updated model begins


@dataclass(frozen=True)
class TableOptions:
    """Those of `train`'s arguments that say how a table is read, labelled and split."""

    task: str | None = None
    task_reason: str = "as asked"
    positive: object = None
    split: str | None = None
    test_size: float = TEST_SIZE
    test_data: Any = None
    seed: int = 0
    read: ReadOptions = field(default_factory=lambda: ReadOptions())

    def target(self, values: pl.Series, column: Column, counts: pl.Series | None = None) -> Target:
        return choose_target(values, column, self.task, self.task_reason, self.positive, counts)

    def split_in_words(self, splitter: Splitter) -> str:
        return splitter.description if self.test_data is None else SEPARATE


@dataclass(frozen=True)
class Prepared:
    """A table, followed by the rows of the test file if there is one."""

    frame: pl.DataFrame
    schema: Schema
    target: Target
    weight: str | None
    answers: Answers
    withheld: dict[str, str]
    splitter: Splitter
    train_rows: np.ndarray
    test_rows: np.ndarray
    split: str  # in words
    specs: Sequence[Feature] = ()
    not_in_test_file: frozenset[str] = frozenset()
    history: pl.DataFrame | None = None  # earlier rows, for rolling and lag features
    test_file_start: int = 0  # the number of rows before those of a test file
    positions: np.ndarray | None = None  # of the frame's rows, if they are a sample of the table

    @property
    def candidates(self) -> list[str]:
        """The columns that may be features."""
        return [name for name in self.schema if name not in self.withheld]

    @property
    def possible_groups(self) -> list[str]:
        return [name for name in self.schema if name not in (self.target.name, self.weight)]

    @property
    def is_split_at_random(self) -> bool:
        return self.splitter.kind == "random" and self.split != SEPARATE and len(self.test_rows) > 0

    def index_in_source(self, test_rows: np.ndarray) -> np.ndarray:
        """Where these rows lie in the user's table, or in the test file if there is one."""
        places = test_rows if self.positions is None else self.positions[test_rows]
        return places - self.test_file_start

    def lacks_variety(self, rows: int) -> SchussError:
        return SchussError(
            f"The target {self.target.name!r} has one value in its training rows ({rows:,}, "
            f"chosen {self.split}). Hold out fewer rows, or split otherwise."
        )

    def check_test_file(self, used: Iterable[str]) -> None:
        if absent := [name for name in used if name in self.not_in_test_file]:
            raise SchussError(f"The test table lacks columns that are needed: {listed(absent)}.")


def prepare(data: Any, roles: Roles, options: TableOptions, announce: bool = True) -> Prepared:
    """Read the whole table, decide on its target and `announce` it, and choose its test rows."""
    table = roles.read(data, options.read)
    name, weight = table.schema.resolve(roles.target), roles.weight_in(table.schema)
    withheld = roles.withheld(table.schema)
    target = options.target(table.frame[name], table.schema[name])
    if target.classes and name in table.as_given:
        table = _with_text_labels(table, name)
        target = options.target(table.frame[name], table.schema[name])
    if announce:
        log.info("Predicting %s.", target.description)
    frame, answers = table.frame, Answers.of(table.frame, target, weight)

    test_file_start, absent = 0, frozenset[str]()
    if options.test_data is not None:
        log.info(READING_TEST_TABLE)
        wanted, optional = roles.in_test_table(table.schema)
        test = wanted.read(options.test_data, optional=optional, **options.read)
        answers = joined_answers([answers, Answers.of(test, target, weight)])
        test_file_start, absent = frame.height, frozenset(wanted) - frozenset(test.columns)
        frame = pl.concat([frame, test], how="diagonal_relaxed")

    splitter = choose_splitter(
        frame,
        split=options.split,
        time=roles.time,
        group=roles.group,
        specs=roles.specs,
        labels=class_indices(answers, target),
        seed=options.seed,
    )
    usable = answers.usable
    if options.test_data is None:
        train_rows, test_rows = splitter.split(usable, options.test_size)
    else:
        train_rows, test_rows = np.split(usable, [usable.searchsorted(test_file_start)])
    prepared = Prepared(
        frame=frame,
        schema=table.schema,
        target=target,
        weight=weight,
        answers=answers,
        withheld=withheld,
        splitter=splitter,
        train_rows=train_rows,
        test_rows=test_rows,
        split=options.split_in_words(splitter),
        specs=roles.specs,
        not_in_test_file=absent,
        test_file_start=test_file_start,
    )
    if (truth := answers.truth[train_rows]).min() == truth.max():
        raise prepared.lacks_variety(len(train_rows))
    if options.split is None and prepared.is_split_at_random:
        warn_of_group(suggest_group(frame, prepared.possible_groups))
    return prepared


def _with_text_labels(table: Table, name: str) -> Table:
    """Labels that a frame held as the strings "0" and "1" are to be predicted as strings."""
    texts = table.as_given[name].set(table.frame[name].is_null(), None)
    read = as_levels(texts, Column("empty", missing=table.schema[name].missing))
    schema = Schema({**table.schema, name: read.column})
    return Table(table.frame.with_columns(read.values.alias(name)), schema)


def class_indices(answers: Answers, target: Target) -> np.ndarray | None:
    """To stratify by. A row with no label gets 0, but is never among those that are split."""
    return np.nan_to_num(answers.truth).astype(np.intp) if target.classes else None


def joined_answers(parts: Sequence[Answers]) -> Answers:
    weights = [each.weight for each in parts if each.weight is not None]
    truth = np.concatenate([each.truth for each in parts])
    return Answers(truth, np.concatenate(weights) if weights else None)


def warn_of_group(name: str | None) -> None:
    if name:
        log.warning(
            "The values of %r repeat, so the same ones are in the training and the test rows. To "
            "score the model on new ones, split with group=%r (--group %r).",
            *[name] * 3,
        )
