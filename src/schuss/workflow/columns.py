"""The columns that the user named: which may be features, and which have another role."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from schuss.errors import SchussError
from schuss.features import Decision, as_specs
from schuss.tables import Column, ReadOptions, Schema, Table, read_typed
from schuss.tables.names import fold, fold_name

log = logging.getLogger("schuss")

Names = str | Iterable[str]


class Columns:
    """For a table with no target. Names are as the user spelt them."""

    def __init__(
        self, drop: Names | None = None, only: Names | None = None, features: Any = None
    ) -> None:
        self.drop = () if drop is None else _names(drop)
        self.only = None if only is None else _names(only)
        self.specs = as_specs(features)

    @property
    def required(self) -> list[str]:
        """Those that are read even if they are dropped."""
        return [column for spec in self.specs for column in spec.columns()]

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

    def read(self, data: Any, options: ReadOptions) -> Table:
        """Read the table. A fault in a column that plays no part does not stop it."""
        if isinstance(data, Table):
            return data
        table = read_typed(data, needed=self.needs, **options)
        log_notes(table.notes)
        return table

    def withheld(self, schema: Schema) -> dict[str, str]:
        """Each column that may not be a feature, with the reason."""
        reasons = dict.fromkeys(map(schema.resolve, self.drop), "left out: it was dropped")
        if self.only is not None:
            chosen = set(map(schema.resolve, self.only))
            reasons |= {
                name: "left out: it was not chosen" for name in schema if name not in chosen
            }
        return reasons


class Roles(Columns):
    """For a table with a target, and perhaps a weight and a column to split by."""

    def __init__(
        self,
        target: str,
        *,
        weight: str | None = None,
        time: str | None = None,
        group: str | None = None,
        **columns: Any,
    ) -> None:
        roles = {"target": target, "weight": weight, "time": time, "group": group}
        for role, name in roles.items():
            if not isinstance(name, str | Integral) and (name is not None or role == "target"):
                kind = type(name).__name__
                raise SchussError(f"{role} must be the name of a column, not {kind}.")
        super().__init__(**columns)
        self.target, self.weight, self.time, self.group = target, weight, time, group

    @property
    def required(self) -> list[str]:
        named = self.target, self.weight, self.time, self.group
        return [str(name) for name in named if name is not None] + super().required

    def check_names(self, names: Sequence[str]) -> None:
        """Before a long reading."""
        schema = Schema(dict.fromkeys(names, Column("empty")))
        schema.select(self.required)
        self.withheld(schema)

    def weight_in(self, schema: Schema) -> str | None:
        return None if self.weight is None else schema.resolve(self.weight)

    def in_test_table(self, schema: Schema) -> tuple[Schema, Collection[str]]:
        """The columns to read from a separate test table, and those of them that it may lack."""
        required, withheld = set(map(schema.resolve, self.required)), self.withheld(schema)
        wanted = schema.select(name for name in schema if name in required or name not in withheld)
        return wanted, set(wanted) - {schema.resolve(self.target), self.weight_in(schema)}

    def withheld(self, schema: Schema) -> dict[str, str]:
        reasons = super().withheld(schema)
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
        if (weight := self.weight_in(schema)) == target:
            raise SchussError(f"{target!r} cannot be both the target and the weight.")
        if weight is not None:
            reasons[weight] = "the weight of each row"
        return reasons | {target: "the target"}


def all_decisions(
    schema: Schema, withheld: Mapping[str, str], decisions: Iterable[Decision]
) -> tuple[Decision, ...]:
    """The features' decisions, with those about the withheld columns, in the table's order."""
    known = {name: Decision(name, False, text) for name, text in withheld.items()}
    known |= {decision.column: decision for decision in decisions}
    return tuple(known[name] for name in schema)


def log_notes(notes: Iterable[str]) -> None:
    """Of what a reading skipped or retyped."""
    for note in notes:
        log.warning(note)


def _names(names: Names) -> tuple[str, ...]:
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return (str(names),) if is_one else tuple(map(str, names))
