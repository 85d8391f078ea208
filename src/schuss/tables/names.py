"""Matching column names that a user or a later file spells a little differently."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from schuss.errors import SchussError, did_you_mean
from schuss.tables.cells import clean


def fold(text: str) -> str:
    """The same for texts that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", clean(text)).casefold().split())


def fold_name(name: str) -> str:
    """MinTemp, min_temp and 'Min Temp' are one name."""
    return re.sub("[ _']", "", fold(name))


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
            spare.setdefault(fold_name(name), []).append(name)
    matched, absent = {}, []
    for name in wanted:
        # Popped, so that one given column never stands in for two.
        candidates = [name] if name in given else spare.pop(fold_name(name), [])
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
