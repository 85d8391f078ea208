"""A few of Keras's utilities."""

import random

import numpy as np
from numpy.typing import ArrayLike

from schuss.errors import SchussError
from schuss.nn.arguments import as_numbers, whole

_seeds = random.Random()


def set_random_seed(seed: int) -> None:
    """Make networks created without a seed repeatable. As in Keras, seed Python and NumPy too."""
    _seeds.seed(whole("seed", seed, least=0))
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


def next_seed() -> int:
    return _seeds.getrandbits(48)


def clear_session() -> None:
    """For Keras programs. There is nothing to clear: a network's memory goes with the network."""


def to_categorical(x: ArrayLike, num_classes: int | None = None) -> np.ndarray:
    """One-hot rows, of shape (..., classes), for class numbers of shape (...) or (..., 1)."""
    labels = as_numbers("The labels", np.atleast_1d(x))
    if np.ndim(x) != 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    classes = num_classes or int(labels.max(initial=0)) + 1
    rows = labels[..., None] == np.arange(classes)
    if not rows.any(axis=-1).all():
        raise SchussError(f"Class labels must be whole numbers from 0 to {classes - 1}.")
    return rows.astype(np.float32)
