"""The exact values at given ranks among more numbers than memory holds.

Keys are 64-bit whole numbers. Each pass counts their next few bits, among the keys that begin as
the wanted one is known to, so the answer does not depend on how the keys are cut into chunks.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_SIGN = np.uint64(1 << 63)
_BITS, _BITS_IF_MANY, _MANY = 13, 8, 64


class Found(NamedTuple):
    keys: np.ndarray
    below: np.ndarray  # how many keys are lower than each
    equal: np.ndarray


@dataclass(frozen=True)
class Question:
    beginnings: np.ndarray  # of each wanted key, with zeros for the bits to be counted
    bits: int
    ignored: int  # the bits below those

    def count(self, keys: np.ndarray, kinds: np.ndarray | None = None) -> np.ndarray:
        """(wanted keys, digits). With `kinds`, the nth key is wanted among those of kind n."""
        size, heads = 1 << self.bits, keys >> np.uint64(self.ignored)
        if kinds is None:
            each = (heads - beginning for beginning in self.beginnings)  # a lower one wraps round
            return np.array([np.bincount(d[d < size].astype(np.intp), None, size) for d in each])
        digits = heads - self.beginnings[kinds]
        cells = (kinds * size + digits.astype(np.intp))[digits < size]
        return np.bincount(cells, None, len(self.beginnings) * size).reshape(-1, size)


def keys_at(ranks: np.ndarray, ask: Callable[[Question], Iterable[np.ndarray]]) -> Found:
    """`ask` gives each chunk's `Question.count`. Ranks count from 0."""
    keys, below = np.zeros(len(ranks), np.uint64), np.zeros(len(ranks), np.int64)
    unknown, wanted = 64, np.arange(len(ranks))
    while unknown:
        bits = min(unknown, _BITS if len(ranks) <= _MANY else _BITS_IF_MANY)
        unknown -= bits
        keys = keys << np.uint64(bits)
        counts = np.zeros((len(ranks), 1 << bits), np.int64)
        for more in ask(Question(keys, bits, unknown)):
            counts += more
        reached = counts.cumsum(axis=1)
        digits = (reached > (ranks - below)[:, None]).argmax(axis=1)
        equal = counts[wanted, digits]
        keys, below = keys + digits.astype(np.uint64), below + reached[wanted, digits] - equal
    return Found(keys, below, equal)


def as_keys(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers in the same order as these floats."""
    bits = (numbers + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def as_numbers(keys: np.ndarray) -> np.ndarray:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
