"""What every solver takes and returns."""

from dataclasses import dataclass, replace
from typing import Self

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

    def steepness(self, gradient: np.ndarray) -> np.ndarray:
        """How fast the loss falls as each coefficient leaves zero; it does if this exceeds l1."""
        return -gradient if self.positive else np.abs(gradient)


@dataclass(frozen=True)
class Stop:
    """When an iterative solver ends. Each solver says what it compares with `tolerance`."""

    tolerance: float = 1e-6
    iterations: int = 1000


@dataclass(frozen=True)
class Covariance:
    """The covariance of each output's [coefficients, score at `centre`]: scale^2 root root'."""

    root: np.ndarray  # (outputs or 1, columns + 1, rank)
    scale: np.ndarray  # (outputs,)
    centre: np.ndarray  # (columns,)
    unidentified: np.ndarray  # (columns,) bool: the data do not fix this coefficient
    degrees_of_freedom: float  # infinite where the normal distribution applies

    @classmethod
    def of_classes(cls, root: np.ndarray, centre: np.ndarray, unidentified: np.ndarray) -> Self:
        """From the root of a log loss's inverse Hessian. Many classes are made to sum to zero."""
        root = root.reshape(-1, len(centre) + 1, root.shape[1])
        root = root if len(root) == 1 else root - root.mean(axis=0)
        return cls(root, np.ones(len(root)), centre, unidentified, np.inf)

    def take(self, columns: np.ndarray) -> Self:
        """With its columns in this order."""
        root, unidentified = self.root[:, np.append(columns, -1)], self.unidentified[columns]
        return replace(self, root=root, centre=self.centre[columns], unidentified=unidentified)

    def standard_errors(self, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """(outputs, columns + 1): of the coefficients, then of the score at `origin`."""
        offset = np.append(origin - self.centre, 1.0)
        errors = np.column_stack(
            [np.linalg.norm(self.root[:, :-1], axis=2), np.linalg.norm(offset @ self.root, axis=1)]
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
    covariance: Covariance | None = None
    separated: bool = False  # the classes are, so that the likelihood has no maximum

    @classmethod
    def about(cls, centre: np.ndarray, parameters: np.ndarray) -> Self:
        """From each output's [coefficients, score at `centre`]."""
        return cls(parameters[:, :-1], parameters[:, -1] - parameters[:, :-1] @ centre)

    def parameters(self, centre: np.ndarray) -> np.ndarray:
        """The reverse of `about`."""
        return np.column_stack([self.coef, self.intercept + self.coef @ centre])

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
