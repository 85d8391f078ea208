"""Matching column names and text levels that a later file spells a little differently."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from schuss.errors import SchussError, did_you_mean
from schuss.tables.cells import clean

_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(?:\.[0-9]{0,40})?")


def fold(text: str) -> str:
    """The same for texts that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", clean(text)).casefold().split())


def _fold_name(name: str) -> str:
    """MinTemp, min_temp and Min Temp are one name."""
    return re.sub("[ _]", "", fold(name))


def match_names(
    wanted: Collection[str], given: Iterable[str], origin: str, optional: Collection[str] = ()
) -> dict[str, str]:
    """The given name for each wanted one: the same name, or else the one that folds to it."""
    given = dict.fromkeys(given)
    if all(name in given for name in wanted):
        return {name: name for name in wanted}
    spare: dict[str, list[str]] = {}
    for name in given:
        if name not in wanted:
            spare.setdefault(_fold_name(name), []).append(name)
    matched, absent = {}, []
    for name in wanted:
        # Popped, so that one given column never stands in for two.
        candidates = [name] if name in given else spare.pop(_fold_name(name), [])
        if len(candidates) > 1:
            raise SchussError(
                f"Column {name!r} could be {' or '.join(map(repr, candidates))} in {origin}. "
                "Spell one of them exactly."
            )
        if candidates:
            matched[name] = candidates[0]
        elif name not in optional:
            absent.append(name)
    if absent:
        raise _absent_columns(absent, list(given), [n for ns in spare.values() for n in ns], origin)
    return matched


def _absent_columns(
    absent: list[str], given: list[str], spare: list[str], origin: str
) -> SchussError:
    subject = f"Column {absent[0]!r} is" if len(absent) == 1 else f"Columns {listed(absent)} are"
    hint = did_you_mean(absent[0], spare) if len(absent) == 1 else ""
    return SchussError(f"{subject} missing from {origin}, which has {listed(given, 12)}.{hint}")


def listed(names: Sequence[str], most: int = 50) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(map(repr, names[:most])) or "none") + more


class Levels:
    """The spellings that a text column had when it was first read, commonest first."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.exact = frozenset(levels)
        self._by_fold = {fold(level): level for level in reversed(levels)}
        self._by_number: dict[Decimal, list[str]] = {}
        for level in filter(_NUMBER.fullmatch, levels):
            self._by_number.setdefault(Decimal(level), []).append(level)

    def candidates(self, text: str) -> list[str]:
        """The known levels that `text` may stand for. Several means that it is ambiguous."""
        if _NUMBER.fullmatch(text):  # a code that has been through a spreadsheet or pandas
            whole = text.rstrip("0").removesuffix(".") if "." in text else text
            return [whole] if whole in self.exact else self._by_number.get(Decimal(text), [])
        folded = fold(text)
        level = self._by_fold.get(folded) or self._by_fold.get(folded.removesuffix("."))
        return [] if level is None else [level]
