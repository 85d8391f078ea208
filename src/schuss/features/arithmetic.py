"""The second half of every feature: arithmetic that reads the same on arrays and on one number.

A gap is NaN, and stays one until it is filled.
"""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from schuss.errors import SchussError
from schuss.features.dates import DATE_PARTS
from schuss.features.lookups import usable
from schuss.features.vocabulary import OTHER

_PRIME = 2**31 - 1  # products of two residues fit in int64
_SMOOTH_LIMIT = 3.0
LEAST, MOST = -1e18, 1e18  # their squares are still finite in float32
_ONE = np.float32(1)


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if type(condition) is bool or type(condition) is np.bool_:
        return yes if condition else no
    return np.where(condition, yes, no)


def is_gap(x: Any) -> Any:
    return x != x


def fill(x: Any, value: float) -> Any:
    return _where(x != x, value, x)


def clip(x: Any, lowest: float, highest: float) -> Any:
    return np.minimum(np.maximum(x, lowest), highest)


def log1p(x: Any) -> Any:
    return np.log1p(_where(x > -1, x, math.nan))


def subtract(a: Any, b: Any) -> Any:
    return usable(a - b)


def multiply(a: Any, b: Any) -> Any:
    return usable(a * b)


def divide(a: Any, b: Any) -> Any:
    return usable(a / _where(abs(b) > 1e-200, b, math.nan))


def between(x: Any, above: float, below: float) -> Any:
    return _where(x != x, math.nan, 1.0 * ((x > above) & (x < below)))


def date_part(time: Any, part: str) -> Any:
    return DATE_PARTS[part](time)


def bucket(x: Any, edges: tuple[float, ...]) -> Any:
    return _where(x != x, OTHER, 1 + np.searchsorted(edges, x, side="right"))


def cross(*arguments: Any) -> Any:
    """Hash codes together into as many buckets as the last argument says."""
    *parts, buckets = arguments
    mixed: Any = np.int64(1)
    known: Any = True
    for codes in parts:
        mixed = _remainder((mixed + codes) * 1_103_515_245, _PRIME)
        mixed = _remainder(mixed * (mixed + 12_345), _PRIME)
        known = known & (codes != OTHER)
    return _where(known, 1 + _remainder(mixed, buckets), OTHER)


def _remainder(x: Any, divisor: int) -> Any:
    return x - x // divisor * divisor  # NumPy vectorises //, but not %


def standardise(x: Any, centres: Any, scales: Any) -> Any:
    """In place, and in float64, so that large values close together stay distinct."""
    x -= centres
    x /= scales
    return x


def soft_clip(z: Any, softness: Any) -> Any:
    """In place."""
    divisor = z * z
    divisor *= softness
    divisor += _ONE
    z /= np.sqrt(divisor)
    return z


@dataclass(frozen=True)
class Scaling:
    """The last step of all the numbers at once: fill gaps, centre, divide and clip smoothly."""

    fills: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    softness: np.ndarray  # 1 / limit^2 of the smooth clip, or 0 for none

    @classmethod
    def of(cls, columns: list[tuple[float, float, float, bool]]) -> Self:
        """From each column's fill, centre, scale and whether to clip it smoothly."""
        fills, centres, scales, smooth = np.array(columns, np.float64).reshape(-1, 4).T.copy()
        return cls(fills, centres, scales, (smooth / _SMOOTH_LIMIT**2).astype(np.float32))

    def apply(self, block: np.ndarray, dtype: type) -> np.ndarray:
        """Scale a float64 block, (rows, numbers), which is overwritten."""
        np.copyto(block, self.fills, where=block != block)
        block = standardise(block, self.centres, self.scales)
        if dtype is np.float64:
            return block
        block = np.minimum(np.maximum(block, LEAST, out=block), MOST, out=block)
        return soft_clip(block.astype(np.float32), self.softness)

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        *wide, softness = (np.asarray(state[field.name], np.float64) for field in fields(cls))
        table = np.stack([*wide, softness])
        if table.ndim != 2 or not (np.abs(table) < 1e102).all() or (table[2] < 1e-200).any():
            raise SchussError("the scaling of the numbers must be finite, with positive scales")
        if not ((softness >= 0) & (softness <= 1)).all():
            raise SchussError("the smooth clip is out of range")
        return cls(wide[0], wide[1], wide[2], softness.astype(np.float32))
