"""Text to integer codes: labels, vocabularies, the fixed hash and tokens."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from schuss.errors import SchussError
from schuss.tables.spellings import DECIMAL, Spellings

OTHER = 0  # the code of every value that has none of its own
OTHER_NAME = "(other)"
GAP_NAME = "(missing)"

Label = str | None  # None is a gap
Rule = tuple[int, int | None]  # the fewest rows of a level, and the most levels

_TRUTHS, _FLOATS = (bool, np.bool_), (float, np.floating)
_WORD = re.compile(r"\w+")


def label_of(value: Any) -> Label:
    """A cell as the name of a level: 1, 1.0 and "1" all give "1"."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, _TRUTHS):
        return "true" if value else "false"
    if isinstance(value, _FLOATS):
        if value != value:
            return None
        if float(value).is_integer() and abs(float(value)) < 1e20:
            return str(int(value))
    return str(value)


def stable_hash(label: str) -> int:
    """64 bits that are the same in every process and on every machine."""
    digest = hashlib.blake2b(label.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def token_counts(cells: Mapping[Label, int], separator: str | None) -> Counter[Label]:
    """From the rows that hold each cell."""
    counts: Counter[Label] = Counter()
    for cell, rows in cells.items():
        for token in tokens(cell, separator):
            counts[token] += rows
    return counts


def tokens(cell: Label, separator: str | None) -> list[str]:
    """The words of a cell, or its parts between separators, in lower case."""
    text = (cell or "").casefold()
    if separator is None:
        return _WORD.findall(text)
    return [token for part in text.split(separator.casefold()) if (token := part.strip())]


class Vocabulary:
    """Levels, coded from 1 in order. New ones can go on the end without moving any code."""

    def __init__(
        self,
        levels: Sequence[Label],
        counts: Iterable[int],
        apart: Sequence[str] = (),
        rule: Rule | None = None,
    ) -> None:
        self.rule = rule  # by which levels were chosen, unless the user listed them
        self.levels = list(levels)
        self.counts = np.fromiter(counts, np.int64)  # training rows of each level
        self.apart = list(apart)  # seen in training, and not to be taken for a level like them
        self._codes: dict[Label, int] = dict.fromkeys(apart, OTHER)
        self._codes.update(zip(self.levels, range(1, len(self.levels) + 1), strict=True))

    @classmethod
    def fit(
        cls, counts: Mapping[Label, int], min_count: int = 1, max_levels: int | None = None
    ) -> Self:
        """The commonest levels, in natural order."""
        kept = _in_order(label for label, count in counts.items() if count >= min_count)
        if max_levels is not None and len(kept) > max_levels:
            kept = _in_order(sorted(kept, key=lambda label: -counts[label])[:max_levels])
        return cls.listing(kept, counts, (min_count, max_levels))

    @classmethod
    def listing(
        cls, levels: Sequence[Label], counts: Mapping[Label, int], rule: Rule | None = None
    ) -> Self:
        """The given levels. Spellings that training has both of, like 1 and 01, stay apart."""
        plain = cls(levels, (counts.get(level, 0) for level in levels))
        apart = [
            label
            for label in counts
            if label not in plain._codes and (like := plain.code(label)) and plain.counts[like - 1]
        ]
        return cls(levels, plain.counts, sorted(map(str, apart)), rule)

    def grown(self, counts: Mapping[Label, int], most: int) -> Self:
        """After more rows: with up to `most` of their labels as new levels, by the first rule."""
        totals: Counter[Label] = Counter(dict.fromkeys(self.apart, 0))
        for label, count in counts.items():
            totals[self.levels[code - 1] if (code := self.code(label)) else label] += count
        added: list[Label] = []
        if self.rule is not None:
            min_count, max_levels = self.rule
            room = most if max_levels is None else min(most, max_levels - len(self.levels))
            unknown = {label: count for label, count in totals.items() if not self.code(label)}
            added = self.fit(unknown, min_count, max(room, 0)).levels
        totals.update(dict(zip(self.levels, self.counts.tolist(), strict=True)))
        return self.listing([*self.levels, *added], totals, self.rule)

    def __len__(self) -> int:
        return len(self.levels) + 1

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each code."""
        return (OTHER_NAME, *(GAP_NAME if level is None else level for level in self.levels))

    def code(self, label: Label) -> int:
        """The level spelt exactly so, or else the commonest one that is spelt nearly so."""
        code = self._codes.get(label)
        if code is not None or label is None:
            return code or OTHER
        alike = self._spellings.candidates(label)
        return self._codes[alike[0]] if alike else OTHER

    @cached_property
    def _spellings(self) -> Spellings:
        commonest = (self.levels[at] for at in np.argsort(-self.counts, kind="stable").tolist())
        return Spellings([level for level in commonest if level is not None])

    def to_state(self) -> dict[str, Any]:
        min_count, max_levels = self.rule or (None, None)
        state = {"levels": self.levels, "counts": self.counts, "apart": self.apart}
        return state | {"min_count": min_count, "max_levels": max_levels}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = cls(state["levels"], state["counts"], state["apart"])
        min_count, max_levels = state["min_count"], state["max_levels"]
        if min_count is not None:
            self.rule = max(int(min_count), 1), max_levels and int(max_levels)
        if (
            not all(isinstance(label, Label) for label in self._codes)
            or len(self._codes) != len(self.levels) + len(self.apart)
            or len(self.counts) != len(self.levels)
        ):
            raise SchussError("a vocabulary must hold distinct labels, each with a count")
        return self


def _in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted as numbers if all are numbers, else as text, with the gap last."""
    given = list(labels)
    present = sorted(label for label in given if label is not None)
    if all(DECIMAL.fullmatch(label) for label in present):
        present.sort(key=float)
    return [*present, *[None] * (len(given) - len(present))]
