"""What every solver takes and returns."""

from dataclasses import dataclass

import numpy as np

from schuss.errors import SchussError

L2 = np.ndarray | float  # the strength of a ridge penalty, for each column or for all


@dataclass(frozen=True)
class Penalty:
    """l1 * |w|_1 + l2 / 2 * |w|^2, added to the weighted sum (not the mean) of the rows' losses."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False  # coefficients may not be negative

    def __post_init__(self) -> None:
        if not (0 <= self.l1 < np.inf and 0 <= self.l2 < np.inf):
            raise SchussError(f"A penalty must be finite and not negative; got {self}.")

    @classmethod
    def elastic(cls, strength: float, l1_ratio: float, positive: bool = False) -> "Penalty":
        return cls(float(strength * l1_ratio), float(strength * (1 - l1_ratio)), positive)

    @property
    def smooth(self) -> bool:
        return self.l1 == 0 and not self.positive

    def value(self, coef: np.ndarray) -> float:
        return self.l1 * float(np.abs(coef).sum()) + (self.l2 and self.l2 / 2 * np.vdot(coef, coef))

    def pull(self, gradient: np.ndarray) -> np.ndarray:
        """How hard the loss pulls each coefficient off zero; it moves if this exceeds l1."""
        return -gradient if self.positive else np.abs(gradient)


@dataclass(frozen=True)
class Stop:
    """When an iterative solver ends. Each solver says what it compares with `tolerance`."""

    tolerance: float = 1e-6
    iterations: int = 1000


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of each output's [coefficients, score at `centre`]: scale^2 root root'."""

    root: np.ndarray  # (outputs or 1, columns + 1, rank)
    scale: np.ndarray  # (outputs,)
    centre: np.ndarray  # (columns,)
    unidentified: np.ndarray  # (columns,) bool: the data do not fix this coefficient
    degrees_of_freedom: float  # infinite where the normal distribution applies

    def standard_errors(self, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """(outputs, columns + 1): of the coefficients, then of the score at `origin`."""
        lever = np.append(origin - self.centre, 1.0)
        errors = np.column_stack(
            [np.linalg.norm(self.root[:, :-1], axis=2), np.linalg.norm(lever @ self.root, axis=1)]
        )
        errors[:, :-1][:, self.unidentified] = np.nan
        return errors * self.scale[:, None]


@dataclass(frozen=True)
class Fit:
    """Scores are coef @ x + intercept."""

    coef: np.ndarray  # (outputs, columns)
    intercept: np.ndarray  # (outputs,)
    iterations: int = 1
    converged: bool = True
    gap: np.ndarray | None = None  # (outputs,) duality gaps, from coordinate descent
    uncertainty: Uncertainty | None = None

    @classmethod
    def stacked(cls, fits: "list[Fit]") -> "Fit":
        """Separate fits as the outputs of one."""
        if len(fits) == 1:
            return fits[0]
        gaps = [fit.gap for fit in fits if fit.gap is not None]
        return cls(
            np.vstack([fit.coef for fit in fits]),
            np.hstack([fit.intercept for fit in fits]),
            max(fit.iterations for fit in fits),
            all(fit.converged for fit in fits),
            np.hstack(gaps) if gaps else None,
        )
