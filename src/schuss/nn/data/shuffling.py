"""Random orders of rows. NumPy's permutation would take a tenth of a small network's epoch."""

import numpy as np

from schuss.engine.jit import kernel


def permutation(count: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers below `count` in a uniformly random order."""
    order = np.arange(count, dtype=np.int64)
    fisher_yates(order, rng.random(count))
    return order


@kernel
def fisher_yates(order: np.ndarray, uniform: np.ndarray) -> None:
    for last in range(len(order)):
        other = min(int(uniform[last] * (last + 1)), last)
        order[last], order[other] = order[other], order[last]
