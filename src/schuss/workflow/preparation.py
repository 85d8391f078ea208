"""From the user's table and choices to rows that are labelled, split and ready to encode."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from schuss.errors import SchussError
from schuss.features import Decision, Feature, as_specs
from schuss.model.inputs import Answers
from schuss.model.target import Target
from schuss.tables import Column, ReadOptions, Schema, Table, read_typed
from schuss.tables.levels import as_levels
from schuss.tables.names import fold, fold_name, listed
from schuss.workflow.splits import Splitter, choose_splitter, suggest_group
from schuss.workflow.tasks import choose_target

log = logging.getLogger("schuss")

TEST_SIZE = 0.2
SEPARATE = "from a separate table"

Names = str | Iterable[str]


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, as the user spelt them."""

    target: str
    weight: str | None
    drop: tuple[str, ...]
    only: tuple[str, ...] | None
    specs: Sequence[Feature]
    time: str | None
    group: str | None

    @classmethod
    def of(
        cls,
        target: str,
        weight: str | None,
        drop: Names | None,
        only: Names | None,
        features: Any,
        time: str | None,
        group: str | None,
    ) -> Self:
        for role, name in {
            "target": target,
            "weight": weight,
            "time": time,
            "group": group,
        }.items():
            if not isinstance(name, str | Integral) and (name is not None or role == "target"):
                raise SchussError(
                    f"{role} must be the name of a column, not {type(name).__name__}."
                )
        return cls(
            target, weight, _names(drop) or (), _names(only), as_specs(features), time, group
        )

    @property
    def required(self) -> list[str]:
        """Those that are read even if they are dropped."""
        named = [self.target, self.weight, self.time, self.group]
        named += [column for spec in self.specs for column in spec.columns()]
        return [str(name) for name in named if name is not None]

    @property
    def needs(self) -> Callable[[str], bool]:
        """Whether a column plays a part, given its name in the table."""
        required, dropped = {*map(fold_name, self.required)}, {*map(fold, self.drop)}
        chosen = None if self.only is None else {*map(fold_name, self.only)}

        def needed(name: str) -> bool:
            key = fold_name(name)
            is_chosen = fold(name) not in dropped and (chosen is None or key in chosen)
            return key in required or is_chosen

        return needed

    def check_names(self, names: Sequence[str]) -> None:
        """Before a long reading."""
        schema = Schema(dict.fromkeys(names, Column("empty")))
        schema.select(self.required)
        self.withheld(schema)

    def in_test_table(self, schema: Schema, withheld: Collection[str]) -> Schema:
        required = set(map(schema.resolve, self.required))
        return schema.select(name for name in schema if name in required or name not in withheld)

    def read(self, data: Any, options: ReadOptions) -> Table:
        """Read the table. A fault in a column that plays no part does not stop it."""
        if isinstance(data, Table):
            return data
        table = read_typed(data, needed=self.needs, **options)
        for note in table.notes:
            log.warning(note)
        return table

    def withheld(self, schema: Schema) -> dict[str, str]:
        """Each column that may not be a feature, with the reason."""
        reasons = dict.fromkeys(map(schema.resolve, self.drop), "left out: it was dropped")
        if self.only is not None:
            chosen = set(map(schema.resolve, self.only))
            reasons |= {
                name: "left out: it was not chosen" for name in schema if name not in chosen
            }
        if self.group is not None:
            # Test rows belong to other groups, so what is learned about one cannot be used.
            named = {schema.resolve(c) for spec in self.specs for c in spec.columns(timing=False)}
            if (group := schema.resolve(self.group)) not in named:
                reasons[group] = "left out: it is the group to split by"
        target = schema.resolve(self.target)
        windows = [part.options for spec in self.specs for part in spec.walk() if part.looks_back]
        ordering = [self.time, self.group, *(n for w in windows for n in (w["time"], *w["by"]))]
        if target in (schema.resolve(name) for name in ordering if name is not None):
            raise SchussError(
                f"{target!r} is the target, so it cannot order or group the rows, in a split or "
                "in a rolling or lag feature. Use a column that is known when predicting."
            )
        if self.weight is not None:
            if (weight := schema.resolve(self.weight)) == target:
                raise SchussError(f"{target!r} cannot be both the target and the weight.")
            reasons[weight] = "the weight of each row"
        return reasons | {target: "the target"}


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
    not_in_test_file: frozenset[str]
    history: pl.DataFrame | None = None  # earlier rows, for rolling and lag features
    test_file_start: int = 0  # the number of rows before those of a test file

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

    def lacks_variety(self, rows: int) -> SchussError:
        return SchussError(
            f"The target {self.target.name!r} has one value in all {rows:,} training rows, which "
            f"were chosen {self.split}. Hold out fewer rows, or split otherwise."
        )

    def check_test_file(self, used: Iterable[str]) -> None:
        if absent := [name for name in used if name in self.not_in_test_file]:
            raise SchussError(f"The test table lacks columns that are needed: {listed(absent)}.")

    def all_decisions(self, decisions: Iterable[Decision]) -> tuple[Decision, ...]:
        """The features' decisions, with those about the other columns, in the table's order."""
        known = {name: Decision(name, False, text) for name, text in self.withheld.items()}
        known |= {decision.column: decision for decision in decisions}
        return tuple(known[name] for name in self.schema)


def _names(names: Names | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return (str(names),) if is_one else tuple(map(str, names))


def prepare(
    data: Any,
    roles: Roles,
    *,
    task: str | None,
    task_reason: str = "as asked",
    positive: object = None,
    split: str | None,
    test_size: float,
    test_data: Any = None,
    seed: int,
    options: ReadOptions,
) -> Prepared:
    table = roles.read(data, options)
    name = table.schema.resolve(roles.target)
    weight = None if roles.weight is None else table.schema.resolve(roles.weight)
    withheld = roles.withheld(table.schema)
    choose = partial(choose_target, task=task, reason=task_reason)
    if name in table.as_given and choose(table.frame[name], table.schema[name]).classes:
        table = _with_text_labels(table, name)
    frame, schema = table.frame, table.schema
    target = choose(frame[name], schema[name], positive=positive)
    log.info("Predicting %s.", target.description)
    answers = Answers.of(frame, target, weight)

    own_rows, absent = frame.height, frozenset[str]()
    if test_data is not None:
        wanted = roles.in_test_table(schema, withheld)
        test = wanted.read(test_data, optional=set(wanted) - {name, weight}, **options)
        answers = _joined(answers, Answers.of(test, target, weight))
        absent = frozenset(wanted) - frozenset(test.columns)
        frame = pl.concat([frame, test], how="diagonal_relaxed")

    labels = np.nan_to_num(answers.truth).astype(np.intp) if target.classes else None
    splitter = choose_splitter(
        frame,
        split=split,
        time=roles.time,
        group=roles.group,
        specs=roles.specs,
        labels=labels,
        seed=seed,
    )
    if test_data is None:
        train_rows, test_rows = splitter.split(answers.usable, test_size)
    else:
        train_rows, test_rows = np.split(answers.usable, [answers.usable.searchsorted(own_rows)])
    described = splitter.description if test_data is None else SEPARATE
    prepared = Prepared(
        *(frame, schema, target, weight, answers, withheld),
        *(splitter, train_rows, test_rows, described, absent),
        test_file_start=0 if test_data is None else own_rows,
    )
    if (truth := answers.truth[train_rows]).min() == truth.max():
        raise prepared.lacks_variety(len(train_rows))
    if split is None and prepared.is_split_at_random:
        warn_of_group(suggest_group(frame, prepared.possible_groups))
    return prepared


def _with_text_labels(table: Table, name: str) -> Table:
    """Labels that a frame held as the strings "0" and "1" are to be predicted as strings."""
    texts = table.as_given[name].set(table.frame[name].is_null(), None)
    read = as_levels(texts, Column("empty", missing=table.schema[name].missing))
    schema = Schema({**table.schema, name: read.column})
    return Table(table.frame.with_columns(read.values.alias(name)), schema)


def _joined(first: Answers, second: Answers) -> Answers:
    weight = None if first.weight is None else np.r_[first.weight, second.weight]
    return Answers(np.r_[first.truth, second.truth], weight)


def warn_of_group(name: str | None) -> None:
    if name:
        log.warning(
            "The values of %r repeat, so the same ones are in the training and the test rows. To "
            "score the model on new ones, split with group=%r (--group %r).",
            *[name] * 3,
        )
