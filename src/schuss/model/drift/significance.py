"""Whether two shares differ beyond chance, and by enough to matter."""

import math

import numpy as np

_LEAST_ANGLE = 0.2  # Cohen's h: 50% against 60%, or 5% against 10%
_LEAST_DIFFERENCE = 0.02


def is_rise(before: np.ndarray, of: int, now: np.ndarray, out_of: int, chance: float) -> np.ndarray:
    """Whether `now` rows `out_of` so many exceed `before` rows `of` so many, beyond `chance`.

    This is Fisher's exact test, so it holds for any numbers of rows, and allows for the sampling
    error on both sides. The terms of its tail fall ever faster, so a geometric series bounds it.
    """
    a, c = np.asarray(now, np.float64), np.clip(before, 0, of).astype(np.float64)
    b, d = out_of - a, of - c
    rose = a * d > b * c
    margins = _log_factorial(np.array([a + b, c + d, a + c, b + d])).sum(axis=0)
    cells = _log_factorial(np.array([a, b, c, d, a + b + c + d])).sum(axis=0)
    ratio = np.where(rose, b * c / ((a + 1) * (d + 1)), 0)
    return rose & (margins - cells - np.log1p(-ratio) < math.log(chance))


def is_fall(before: np.ndarray, of: int, now: np.ndarray, out_of: int, chance: float) -> np.ndarray:
    return is_rise(of - before, of, out_of - now, out_of, chance)


def effect(before: float, now: float, bar: float = 1.0) -> float:
    """How far apart two shares are, or 0 if that is under `bar` times what matters."""
    angle = 2 * abs(math.asin(math.sqrt(before)) - math.asin(math.sqrt(now)))
    matters = angle >= bar * _LEAST_ANGLE and abs(now - before) >= bar * _LEAST_DIFFERENCE
    return angle if matters else 0.0


def _log_factorial(count: np.ndarray) -> np.ndarray:
    """Stirling's series, which is within 0.001."""
    x = count + 1
    return (
        (x - 0.5) * np.log(x) - x + 0.5 * math.log(2 * math.pi) + (1 - 1 / (30 * x * x)) / (12 * x)
    )
