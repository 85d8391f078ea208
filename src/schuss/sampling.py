"""A sample of rows, for work that all of them would only slow down."""

import numpy as np


def sample_indices(count: int, most: int) -> np.ndarray:
    """Rising indices of at most `most` of `count` rows, and the same ones each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
