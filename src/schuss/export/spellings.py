"""The keys of a lookup table: each level, and the other spellings in which it is likely to come.

ONNX cannot fold case and spaces without a locale, so the graph lists spellings instead.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.features.steps import Step
from schuss.features.vocabulary import Vocabulary
from schuss.tables import Column
from schuss.tables.cells import GAPS, TYPED_GAPS
from schuss.tables.spellings import DECIMAL, plainest

MOST_VARIED_LEVELS = 5_000
_TRUTHS = ("1", "0", "true", "false", "yes", "no")


def candidates(steps: Sequence[Step], column: Column | None) -> list[Any]:
    """For steps that make labels and look them up. With no column, they start from a number."""
    vocabularies = [arg for step in steps for arg in step.args if isinstance(arg, Vocabulary)]
    known = [label for each in vocabularies for label in (*each.levels, *each.apart) if label]
    if steps[0].op == "label_date":
        return [math.nan, *_times_among(known)]
    if column is None or column.kind != "text":
        _require_doubles(known, steps[0].inputs[0])
        return [math.nan, 0.0, 1.0, *numbers_among([*known, *(column.missing if column else ())])]
    known = list(dict.fromkeys([*known, *column.levels]))
    levels = known if len(known) > MOST_VARIED_LEVELS else _varied(known)
    return [*levels, *_varied([*_TRUTHS, *sorted(GAPS), "NaN", *column.missing])]


def of_gaps(column: Column) -> list[str]:
    """In a column of dates."""
    return [*_varied([*sorted(TYPED_GAPS), "NaN", "NaT"]), *column.missing]


def numbers_among(labels: Iterable[str]) -> list[float]:
    numbers = []
    for label in labels:
        with suppress(ValueError):
            numbers.append(float(label))
    return [number for number in numbers if not math.isnan(number)]


def _times_among(labels: Iterable[str]) -> list[float]:
    times = []
    for label in labels:
        with suppress(ValueError):
            times.append(float(np.datetime64(label, "us").astype(np.int64)))
    return times


def _varied(levels: Iterable[str]) -> list[str]:
    forms = []
    for level in levels:
        forms += [level, level.lower(), level.upper(), level.title(), level.capitalize()]
        if DECIMAL.fullmatch(level):
            plain = plainest(level)
            forms += [plain, plain if "." in plain else f"{plain}.0"]
    return [padded for form in dict.fromkeys(forms) for padded in (form, f" {form}", f"{form} ")]


def _require_doubles(labels: Iterable[str], source: object) -> None:
    for label in labels:
        if label.lstrip("-").isdecimal() and float(label) != int(label):
            raise SchussError(
                f"Cannot export to ONNX: numbers enter as doubles, which cannot hold the level "
                f"{label} of {source!r}. Train with that column as text."
            )
