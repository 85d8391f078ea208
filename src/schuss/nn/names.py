"""Keras's ways of naming layers, losses and metrics."""

import re
from collections import Counter
from collections.abc import Iterable


def default_name(kind: type) -> str:
    """Such as "batch_normalization" for the class BatchNormalization."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that has come before: dense, dense_1, dense_2."""
    unique: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for stem in names:
        name = stem
        while name in unique:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        unique[name] = None
    return list(unique)
