"""The options that settle what a file leaves ambiguous."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from schuss.errors import SchussError, did_you_mean
from schuss.tables.dates import ORDERS

_CHOICES = {"decimal": (".", ","), "date_order": ORDERS}
_TYPES = ("number", "text", "boolean", "date", "verbatim")


class ReadOptions(TypedDict, total=False):
    """None always means: work it out from the data."""

    sheet: str | int | None  # a workbook's sheet, by name or counting from 1
    separator: str | None  # between the cells of a text file
    header: int | None  # the line that holds the column names, or 0 if none does
    decimal: str | None  # the decimal mark: "." or ","
    date_order: str | None  # "dmy", "mdy" or "ymd"
    missing: str | Sequence[str] | None  # more spellings of a gap
    types: Mapping[str, str] | None  # column name: number, text, boolean, date or verbatim


def check_options(options: ReadOptions) -> None:
    for name, value in options.items():
        if name not in ReadOptions.__annotations__:
            known = list(ReadOptions.__annotations__)
            raise SchussError(
                f"There is no reading option {name!r}.{did_you_mean(name, known)} "
                f"The options are {', '.join(known)}."
            )
        if value is not None and (expected := _unmet(name, value)):
            raise SchussError(f"The option {name} must be {expected}, not {value!r}.")


def _unmet(name: str, value: object) -> str:
    """What the option should have been, or "" if it is valid."""
    if name in _CHOICES:
        return "" if value in _CHOICES[name] else " or ".join(map(repr, _CHOICES[name]))
    if name == "separator":
        usable = isinstance(value, str) and len(value.encode()) == 1 and value not in '"\r\n'
        return "" if usable or value == r"\t" else "one ASCII character, such as ';'"
    if name == "header":
        return "" if type(value) is int and value >= 0 else "a line number, or 0 for no header"
    if name == "missing":
        return "" if isinstance(value, Sequence) else "a word or a list of words"
    if name == "types":
        usable = isinstance(value, Mapping) and all(kind in _TYPES for kind in value.values())
        return "" if usable else f"a mapping from column names to {', '.join(_TYPES)}"
    return "" if isinstance(value, str | int) else "a sheet's name or number"


def both_ways(option: str, value: object) -> str:
    """How to set an option in Python and on the command line, for messages."""
    typed = value[0] if isinstance(value, list) else value
    plain = str(typed).replace("_", "").isalnum()
    return f"{option}={value!r} (--{option.replace('_', '-')} {typed if plain else repr(typed)})"


def set_type(name: str, kind: str) -> str:
    """How to set one column's type, for messages."""
    return f"types={{{name!r}: {kind!r}}} (--type {f'{name}={kind}'!r})"
