"""What the encoded rows mean: the name of every number and of every level."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Category:
    """A column of codes, or a bag of tokens. Level 0 is for values with no level of their own."""

    name: str
    levels: tuple[str, ...]
    embedding: int | None  # its width, or None for a one-hot
    counts: np.ndarray  # training rows (for a bag, tokens) at each level


@dataclass(frozen=True, eq=False)
class Layout:
    """Unless it was clipped smoothly, `dense[:, j] * scales[j] + centres[j]` is in user's units."""

    numbers: tuple[str, ...]
    categories: tuple[Category, ...]
    bags: tuple[Category, ...]
    centres: np.ndarray
    scales: np.ndarray


@dataclass(frozen=True)
class Decision:
    """What was done with a column of the table, in words for the user."""

    column: str
    used: bool
    text: str
