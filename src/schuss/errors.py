"""The error that every floor raises for a fault in the user's input."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class SchussError(ValueError):
    """A fault in the user's data, file or arguments. The message names the cause."""


class RowError(SchussError):
    """A fault in one of some rows that were given as dicts. `index` is its place, from 0."""

    def __init__(self, message: str, column: str | None = None, index: int | None = None) -> None:
        super().__init__(message)
        self.column, self.index = column, index


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or "" when none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SchussError(
            f'This needs the {extra} extra. In the Schuss folder, run: pip install ".[{extra}]"'
        ) from error
