"""What is remembered about one column, and the decisions that follow from it.

Whole columns (`known`) and single rows (`rows`) both ask these methods, so they agree.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import date
from functools import cached_property
from typing import Any, Literal, Self, get_args

from schuss.tables import dates, numbers
from schuss.tables.cells import GAPS, shown
from schuss.tables.names import listed
from schuss.tables.options import both_ways
from schuss.tables.spellings import Spellings

Kind = Literal["number", "text", "boolean", "date", "empty"]


class CellFault(Exception):
    """A cell that cannot be read. Whoever catches this knows where the cell is."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(f"{shown(cell)} {problem}")
        self.cell = cell


class MixedUnits(CellFault):
    """A number in another unit than its column."""


@dataclass(frozen=True)
class Context:
    """What a source and the user's options say about how its cells are spelt."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    is_workbook: bool = False
    decimal_elsewhere: Callable[[], str | None] = lambda: None  # slow, and seldom needed


@dataclass(frozen=True)
class Column:
    """A column's kind, and how it was spelt when it was first read."""

    kind: Kind
    whole: bool = False  # numbers that were all written as integers
    codes: bool = False  # numbers that the source marked as categories
    fractions: bool = False  # numbers that all lay between -1 and 1
    decimal: str | None = None  # the decimal mark, if the cells showed one
    grouped: bool = False  # whether the other mark stood between thousands
    unit: str = ""  # the currency, percent sign or unit beside the numbers
    date_order: str | None = None  # if the cells showed one
    last_century: bool = False  # whether two-digit years are 1930 to 2029, not 1969 to 2068
    levels: tuple[str, ...] = ()  # of text, commonest first, unless they were too many
    verbatim: bool = False  # text in which even NA is a level
    missing: tuple[str, ...] = ()  # the user's own spellings of a gap

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.levels)

    def respell(self, text: str) -> str | None:
        """A cleaned cell of text as it was first spelt, or None if it is a gap."""
        if text in self.spellings.exact and text not in self.missing:
            return text
        if not text or text in self.missing or (text.lower() in GAPS and not self.verbatim):
            return None
        candidates = self.spellings.candidates(text)
        if len(candidates) > 1:
            raise CellFault(text, f"could be any of {listed(candidates)}. Give it as text.")
        return candidates[0] if candidates else text

    def decimal_mark(self, cell: str, unit: str, context: Context, *, whole: bool = False) -> str:
        """The decimal mark of digits such as `1,234`, when the column's other cells show none.

        `whole` says that those cells show the column to hold whole numbers.
        """
        mark = "." if "." in cell else ","
        if elsewhere := context.decimal_elsewhere():
            return elsewhere
        if self.decimal and (self.grouped or mark == self.decimal):
            return self.decimal
        points_are_usual = mark == "." or context.separator == "," or self.decimal == "."
        if unit in ("$", "£") or (points_are_usual and context.separator != ";"):
            return "."
        if whole or self.whole:
            return numbers.OTHER_MARK[mark]
        raise unclear_decimal(cell)

    def check_unit(self, cell: str, unit: str, size: float) -> None:
        """Refuse a number that is not on the scale of those first read."""
        if unit and self.unit and _singular(unit) != _singular(self.unit):
            raise MixedUnits(cell, f"is in {unit!r}, but the column is in {self.unit!r}.")
        if unit == "%" and self.fractions and not self.unit and size > 1:
            raise CellFault(cell, "is a percentage, but the column holds fractions such as 0.25.")

    def order_of(self, days: dict[str, dict[str, date]], context: Context) -> str:
        """The order in which to read these days, given the readings of each."""
        if known := context.date_order or self.date_order:
            return known
        orders = dates.orders_that_fit(days)
        if doubtful := dates.first_in_doubt(days, orders):
            readings = {order: day for order in orders if (day := days[doubtful].get(order))}
            choices = (f"{both_ways('date_order', o)} for {d}" for o, d in readings.items())
            raise CellFault(
                doubtful,
                "is ambiguous, and the column's other dates do not settle the order of day and "
                f"month. Set {', or '.join(choices)}.",
            )
        return orders[0]

    def in_its_century(self, text: str, day: date) -> date:
        """The day that `text` was read as, moved back if its two-digit year lies in the past."""
        moved = self.last_century and day.year >= 2030 and dates.has_short_year(text, day)
        return day.replace(year=day.year - 100) if moved else day

    def to_state(self) -> dict[str, Any]:
        """The kind, and whatever differs from the defaults."""
        state: dict[str, Any] = {}
        for field in fields(self):
            if value := getattr(self, field.name):
                state[field.name] = list(value) if isinstance(value, tuple) else value
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        state = {field.name: state[field.name] for field in fields(cls) if field.name in state}
        lists = ("levels", "missing")
        settings: dict[str, Any] = state | {key: tuple(state.get(key, ())) for key in lists}
        column = cls(**settings)
        texts = (column.unit, *column.levels, *column.missing)
        flags = (getattr(column, field.name) for field in fields(cls) if field.type is bool)
        if not (
            column.kind in get_args(Kind)
            and column.decimal in (None, *numbers.OTHER_MARK)
            and column.date_order in (None, *dates.ORDERS)
            and all(isinstance(state.get(key, []), list) for key in lists)
            and all(isinstance(text, str) for text in texts)
            and all(isinstance(flag, bool) for flag in flags)
        ):
            raise ValueError("a column of the schema has a setting that does not exist")
        return column


def _singular(unit: str) -> str:
    """1 day and 2 days have one unit; m and ms do not."""
    return unit.casefold().removesuffix("s" if len(unit) > 2 else "")


def unclear_decimal(cell: str) -> CellFault:
    mark = "." if "." in cell else ","
    return CellFault(
        cell,
        f"is ambiguous: {mark!r} may be the decimal mark or may separate thousands. Name the "
        f"decimal mark with {both_ways('decimal', '.')} or {both_ways('decimal', ',')}.",
    )


def wrong_kind(cell: str, column: Column, context: Context) -> CellFault:
    """A cell that is not of its column's kind."""
    order = context.date_order or column.date_order
    if column.kind == "date" and order and dates.is_date(cell):
        return CellFault(
            cell,
            f"does not fit the column's date order, {order}. If the whole file is in another "
            "order, name it with date_order (--date-order).",
        )
    if column.kind == "date" and re.fullmatch(r"[0-9]{5}(\.[0-9]+)?", cell):
        return CellFault(
            cell, "is not a date, but may be a spreadsheet's day number. Format it as a date there."
        )
    expected = {"number": "a number", "date": "a date", "boolean": "true or false"}[column.kind]
    if column.kind == "number" and context.decimal:
        expected += f" with the decimal mark {context.decimal!r}"
    gap = both_ways("missing", [cell if len(cell) <= 60 else "..."])
    return CellFault(cell, f"is not {expected}. Correct it, or make it a gap with {gap}.")
