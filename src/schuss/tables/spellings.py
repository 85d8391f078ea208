"""Which spellings are the same level: Red and RED, 01234 and 1234.0, Yes and true."""

import re
from collections.abc import Sequence
from functools import cached_property

from schuss.tables.names import fold

DECIMAL = re.compile(r"([-+]?)([0-9]+)(?:\.([0-9]*))?")
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def plainest(text: str) -> str:
    """Folded, without idle zeros, and with 1 and 0 for yes and no. Saved hashes rely on this."""
    folded = fold(text)
    if number := DECIMAL.fullmatch(folded):
        sign, whole, fraction = number.groups("")
        return f"{sign.lstrip('+')}{whole.lstrip('0') or '0'}.{fraction}".rstrip("0").rstrip(".")
    return _TRUTHS.get(folded, folded)


class Spellings:
    """The levels that a column had when it was first read, commonest first."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = levels
        self.exact = frozenset(levels)

    def candidates(self, text: str) -> list[str]:
        """The levels that `text` may stand for, commonest first. Several make it ambiguous."""
        if text in self.exact:
            return [text]
        folded = fold(text)
        alike = self._by_plainest.get(plainest(folded))
        if alike is None:  # perhaps it was typed with a full stop
            folded = folded.removesuffix(".")
            alike = self._by_plainest.get(plainest(folded), [])
        if "." in folded and DECIMAL.fullmatch(folded):  # 1.0 is 1 before it is 01
            folded = folded.rstrip("0").removesuffix(".")
        return [level for level in alike if fold(level) == folded][:1] or alike

    @cached_property
    def _by_plainest(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for level in self._levels:
            alike.setdefault(plainest(level), []).append(level)
        return alike
