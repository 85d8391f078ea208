"""Every number of the recipe: the kinds of member, and how many train for how long."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from schuss.errors import SchussError, did_you_mean
from schuss.nn.arguments import number, whole


@dataclass(frozen=True)
class Settings:
    """One kind of member. The defaults suit a large table."""

    members: int = 5  # how many of the best kind to end with
    width: int = 192
    depth: int = 2
    activation: str = "relu"
    dropout: float = 0.05
    input_dropout: float = 0.0
    bins: int = 128  # for the curves of each number; 0 for no curves
    curve_spread: float = 0.5  # how much the curves bend at the start
    curve_rate: float = 1.0  # as a share of `learning_rate`
    learning_rate: float = 0.01
    weight_decay: float = 0.12
    embedding_penalty: float = 2.0  # L2, against the summed loss, so that rare levels stay near 0
    lasso: float = 0.0  # L1 on the last layer, in standard errors of a weight's slope
    batch_size: int = 128
    epochs: float = 40

    def __post_init__(self) -> None:
        for name in ("members", "width", "depth", "bins", "batch_size"):
            whole(name, getattr(self, name), least=0 if name in ("depth", "bins") else 1)
        for name in ("learning_rate", "epochs"):
            number(name, getattr(self, name), positive=True)
        for name in ("dropout", "input_dropout"):
            number(name, getattr(self, name), below=1)
        for name in ("curve_spread", "curve_rate", "weight_decay", "embedding_penalty", "lasso"):
            number(name, getattr(self, name))

    def steps(self, rows: int) -> int:
        return math.ceil(self.epochs * math.ceil(rows / self.batch_size))


# What the other kinds change. They win where rows are few or noisy.
CAUTIOUS = {
    "width": 128,
    "depth": 3,
    "dropout": 0.1,
    "input_dropout": 0.1,
    "curve_rate": 0.1,
    "learning_rate": 0.015,
    "weight_decay": 1.0,
}
SMOOTH = CAUTIOUS | {
    "depth": 2,
    "activation": "silu",
    "curve_spread": 0.1,
    "curve_rate": 0.05,
    "weight_decay": 0.5,
}
# A sum of curves and levels, most of them zero. It wins where few of many columns matter.
ADDITIVE = SMOOTH | {"depth": 0, "input_dropout": 0.0, "learning_rate": 0.01, "lasso": 0.5}

# For each effort: the members, their width and depth, and the length of their runs.
EFFORTS = {"fast": (2, 192, 2, 0.35), "default": (5, 192, 2, 1.0), "best": (9, 256, 3, 2.5)}
SMALL_TABLE = 10_000  # rows
FEWEST_STEPS = 400
# Kinds are compared on at least this many validation rows, if the members can hold out as many.
ROWS_TO_COMPARE = 1000


def kinds_for(rows: int, effort: str, chosen: Mapping[str, Any] | None) -> list[Settings]:
    """The kinds to compare. A user's own settings are the only kind."""
    members, width, depth, length = EFFORTS[effort]
    is_small = rows < SMALL_TABLE
    if is_small:  # More members help, but larger or longer ones only overfit.
        width, depth, length = Settings.width, Settings.depth, min(length, 1)
    base = Settings(members, width, depth, bins=min(Settings.bins, rows // 4))
    if rows > 5 * SMALL_TABLE:
        base = replace(base, batch_size=2 * base.batch_size)
    # A small table is soon overfitted, and each pass over a very large one teaches more.
    epochs = base.epochs * (rows / (2 * SMALL_TABLE)) ** (0.5 if rows < 2 * SMALL_TABLE else -0.35)
    epochs = max(epochs, FEWEST_STEPS / replace(base, epochs=1).steps(rows))
    base = replace(base, epochs=epochs * length)
    if chosen:
        for name in chosen.keys() - asdict(base).keys():
            raise SchussError(f"There is no setting {name!r}.{did_you_mean(name, asdict(base))}")
        return [replace(base, **chosen)]
    changes: list[Any] = [{}, CAUTIOUS, SMOOTH, ADDITIVE] if is_small else [{}, CAUTIOUS]
    if effort == "fast":
        changes = [{}, CAUTIOUS, ADDITIVE] if is_small else [{}]
    return [replace(base, **change) for change in changes]
