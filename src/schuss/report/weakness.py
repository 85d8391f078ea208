"""Where a model is weakest: the groups of rows, and the single rows, that it gets most wrong."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from schuss.plots.predictions import Predictions
from schuss.report import words

_GROUPS_SHOWN, _ROWS_SHOWN = 5, 8
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.005  # in a group
_RANGES = 5  # that a column of numbers or dates is cut into
_FALSE_ALARMS = 0.05  # the chance of calling any group weak when none is


class Group(NamedTuple):
    column: str
    condition: str
    rows: int
    error: float
    baseline: float  # its error on the same rows
    surprise: float  # how far its error lies above the others', in standard errors


@dataclass(frozen=True)
class WeakGroups:
    groups: list[Group]  # those that chance does not explain, the worst first
    overall: float
    baseline: float
    tried: int


class WorstRow(NamedTuple):
    number: int
    truth: str
    predicted: str
    miss: str
    cells: list[str]


def weak_groups(found: Predictions, trivial: Predictions, frame: pl.DataFrame) -> WeakGroups:
    """The worst level or range of each column, by the share of mistakes or the mean error."""
    errors, others = _errors(found), _errors(trivial)
    weight = np.ones(len(errors)) if found.weight is None else found.weight
    overall = float(np.average(errors, weights=weight))
    spread = math.sqrt(np.average((errors - overall) ** 2, weights=weight))
    fewest, worst, tried = max(_FEWEST_ROWS, _LEAST_SHARE * len(errors)), [], 0
    for column in frame:
        codes, conditions = _grouped(column)
        rows, total, squares, ours, theirs = (
            np.bincount(codes, each)
            for each in (None, weight, weight**2, weight * errors, weight * others)
        )
        usable = np.flatnonzero((rows >= fewest) & (rows < len(errors)))
        tried += len(usable)
        if not (len(usable) and spread):
            continue
        means = ours[usable] / total[usable]
        noise = (
            spread * np.sqrt(squares[usable] * (1 - total[usable] / weight.sum())) / total[usable]
        )
        best = (means - 2 * noise).argmax()  # so that a small group does not win by luck
        code, surprise = usable[best], (means[best] - overall) / noise[best]
        baseline = theirs[code] / total[code]
        worst.append(
            Group(column.name, conditions[code], rows[code], means[best], baseline, surprise)
        )
    # Errors are skewed, so their means have a longer upper tail than a normal distribution.
    skew = np.average(((errors - overall) / (spread or 1)) ** 3, weights=weight)
    normal = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(tried, 1))
    real = [
        g for g in worst if g.surprise > normal + max(skew, 0) * (normal**2 - 1) / 6 / g.rows**0.5
    ]
    # Two columns can pick out the very same rows, as when they have their gaps together.
    distinct = {(group.rows, group.error): group for group in reversed(real)}
    real = sorted(distinct.values(), key=lambda group: -group.error)
    return WeakGroups(real[:_GROUPS_SHOWN], overall, np.average(others, weights=weight), tried)


def worst_rows(found: Predictions, frame: pl.DataFrame, index: np.ndarray) -> list[WorstRow]:
    """The largest errors, or the mistakes that gave the true class the least chance."""
    if found.labels:
        chance = found.output[np.arange(len(found.truth)), found.truth]
        misses = np.where(found.truth != found.chosen, -np.log(np.maximum(chance, 1e-300)), 0)
    else:
        misses = _errors(found)
    rows = []
    for row in np.argsort(-misses, kind="stable")[: min(_ROWS_SHOWN, np.count_nonzero(misses))]:
        truth, chosen = found.truth[row], found.chosen[row]
        if found.labels:
            true, said = (words.cell(found.labels[place]) for place in (truth, chosen))
            miss = words.percent(chance[row])
        else:
            true, said, miss = (
                words.exact(truth),
                words.exact(chosen, 4),
                words.signed(chosen - truth),
            )
        cells = [words.cell(column[int(row)]) for column in frame]
        rows.append(WorstRow(int(index[row]) + 1, true, said, miss, cells))
    return rows


def _errors(found: Predictions) -> np.ndarray:
    if found.labels:
        return (found.truth != found.chosen).astype(float)
    return np.abs(found.truth - found.output)


def _grouped(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and the words for each group. Group 0 is the gaps."""
    known = column.drop_nulls()
    if (
        not (column.dtype.is_numeric() or column.dtype.is_temporal())
        or known.n_unique() <= 2 * _RANGES
    ):
        codes = column.rank("dense").fill_null(0).to_numpy()
        levels = [f"is {words.cell(level)}" for level in known.unique().sort()]
        return codes.astype(np.intp), ["is empty", *levels]
    ends = known.sort().gather([len(known) * part // _RANGES for part in range(1, _RANGES)])
    ends = ends.unique(maintain_order=True)
    ends = ends if ends[-1] < known.max() else ends[:-1]
    codes = np.where(column.is_null(), 0, 1 + ends.to_numpy().searchsorted(column.to_numpy()))
    marks = [words.cell(end) for end in ends] or [words.cell(known.max())]
    between = [f"is above {low}, up to {high}" for low, high in pairwise(marks)]
    return codes, ["is empty", f"is up to {marks[0]}", *between, f"is above {marks[-1]}"]
