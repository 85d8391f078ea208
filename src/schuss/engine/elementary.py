"""Elementary functions of `tracing.Traced` values, written out so that they vectorise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def polynomial(x: Any, coefficients: list[float]) -> Any:
    """Horner's rule, lowest power first."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


# The C library has no vector exp or log that LLVM can count on, so these are series, with as many
# terms as the precision needs. ln 2 comes in two parts, of which the first multiplies exactly.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058277e-4


def split_exp(x: Any) -> tuple[Any, Any]:
    """(2**n, e**r - 1) where x = n ln 2 + r."""
    info = x.precision
    x = np.minimum(np.maximum(x, (info.minexp - 1) * math.log(2)), info.maxexp * math.log(2))
    rounder = 1.5 * 2.0**info.nmant  # Adding this leaves n in the lowest bits.
    shifted = x * math.log2(math.e) + rounder
    n = shifted - rounder
    r = x - n * LN2_HIGH - n * LN2_LOW
    exponent = (shifted.reinterpreted() + (info.maxexp - 1)) << info.nmant
    terms = 7 if info.bits == 32 else 13
    series = r * polynomial(r, [1 / math.factorial(k + 1) for k in range(terms)])
    return exponent.reinterpreted(), series


def exp(x: Any) -> Any:
    power, series = split_exp(x)
    return power * (series + 1)


def expm1(x: Any) -> Any:
    power, series = split_exp(x)
    return np.where(x > 1, power * (series + 1) - 1, power * series + (power - 1))


def log(x: Any) -> Any:
    """With x = 2**n m and m near 1, log m is an odd series in (m - 1) / (m + 1)."""
    info = x.precision
    one, low, rounder = (
        int(np.array(number, info.dtype).view(f"i{info.bits // 8}"))
        for number in (1, math.sqrt(0.5), 2.0**info.nmant)
    )
    bits = x.reinterpreted() + (one - low)
    n = ((bits >> info.nmant) | rounder).reinterpreted() - (2.0**info.nmant + info.maxexp - 1)
    m = ((bits & (2**info.nmant - 1)) + low).reinterpreted()
    s = (m - 1) / (m + 1)
    series = s * polynomial(s * s, [2 / (2 * k + 1) for k in range(5 if info.bits == 32 else 11)])
    unusual = np.where(x == 0, -math.inf, np.where(x < 0, math.nan, x))
    return np.where((x > 0) & (x < math.inf), n * math.log(2) + series, unusual)


def log1p(x: Any) -> Any:
    rounded = 1 + x
    return log(rounded) + np.where(np.abs(x) < 0.5, (x - (rounded - 1)) / rounded, 0)


def tanh(x: Any) -> Any:
    power, series = split_exp(2 * np.minimum(x, 20))
    grown = power * series + (power - 1)
    return grown / (grown + 2)


UFUNCS: dict[str, Callable[..., Any]] = {
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "square": lambda x: x * x,
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    # One instruction each. A NaN in the first argument comes through.
    "maximum": lambda x, y: np.where(x < y, y, x),
    "minimum": lambda x, y: np.where(x > y, y, x),
}
