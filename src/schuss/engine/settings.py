"""What a caller tells the engine: the loss, the optimiser and the data."""

from dataclasses import dataclass

import numpy as np

from schuss.encoded import SparseRows
from schuss.engine import updates
from schuss.engine.losses import Loss


@dataclass(frozen=True)
class Objective:
    """A row's loss is `scale` times the sum of its outputs' losses."""

    loss: Loss
    parameter: float | tuple[float, ...] = 0.0  # one for all outputs, or one for each
    class_indices: bool = False  # targets are positions, standing for one-hot rows
    scale: float = 1.0


@dataclass(frozen=True)
class Optimiser:
    rule: updates.Rule = updates.sgd
    share_1: float = 0.0
    share_2: float = 0.0
    epsilon: float = 0.0
    weight_decay: float = 0.0  # each step multiplies weights by 1 - rate x this
    lasso: float = 0.0  # the cumulative L1 penalty, for plain SGD
    # With plain SGD, a sparse table is shrunk only once it owes 1%, and at the end of a run.
    shrinks_in_arrears: bool = False
    clip_value: float | None = None
    clip_norm: float | None = None
    clips_globally: bool = False


@dataclass
class Clock:
    """What an optimiser remembers between runs, beside the slots of each parameter."""

    seed: int = 0  # of the dropout noise
    step: int = 0
    rate_total: float = 0.0


@dataclass(frozen=True)
class Mixture:
    """How to average networks that give values or, if there are `classes`, raw scores."""

    shares: tuple[float, ...]
    classes: int
    centre: float = 0.0  # The average is multiplied by `scale`, and then this is added.
    scale: float = 1.0


@dataclass(frozen=True)
class Feed:
    """Rows for a network. Numbers in float32, float64 or uint8 are read in place, in any layout."""

    numbers: np.ndarray | None = None  # (rows, width)
    codes: np.ndarray | None = None  # (rows, columns) of integers
    sparse: SparseRows | None = None
    targets: np.ndarray | None = None  # (rows, outputs), or (rows, 1) class indices
    weights: np.ndarray | None = None  # (rows,)

    def __len__(self) -> int:
        if self.sparse is not None:
            return len(self.sparse.starts) - 1
        return len(self.codes if self.numbers is None else self.numbers)  # type: ignore[arg-type]
