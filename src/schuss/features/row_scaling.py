"""`Scaling.apply` for a network's single rows, where calling NumPy would take most of the time."""

import numpy as np

from schuss.engine.jit import helper, kernel
from schuss.features import arithmetic
from schuss.features.arithmetic import LEAST, MOST, Scaling

clip = helper(arithmetic.clip)
standardise = helper(arithmetic.standardise)
soft_clip = helper(arithmetic.soft_clip)


class RowScaling:
    """From a float64 block in C order to float32, with the same bits."""

    def __init__(self, scaling: Scaling) -> None:
        self.table = np.stack([scaling.fills, scaling.centres, scaling.scales, scaling.softness])

    def __call__(self, block: np.ndarray) -> np.ndarray:
        scaled = np.empty(block.shape, np.float32)
        scale_rows(scaled, block, self.table)
        return scaled


@kernel
def scale_rows(scaled: np.ndarray, block: np.ndarray, table: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            x = table[0, j] if np.isnan(block[i, j]) else block[i, j]
            z = clip(standardise(x, table[1, j], table[2, j]), LEAST, MOST)
            scaled[i, j] = soft_clip(np.float32(z), np.float32(table[3, j]))
