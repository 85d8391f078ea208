"""What contributions are measured from: a few made-up rows that resemble the training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.features import Encoder
from schuss.features.lookups import LARGEST, Labels
from schuss.features.steps import Values, kind_of, level_names
from schuss.metrics import SMALLEST_PROBABILITY
from schuss.model.explanations.origins import Origins, Rows

if TYPE_CHECKING:
    import polars as pl

    from schuss.model.learner import Learner, Problem

# A row's contributions take two swaps for each cell of the reference.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 256, 16, 64
_SAMPLED_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 50_000, 256, 10_000
_PRIOR_ROWS = 5  # that pull the mean target of a level towards the middle
# The rows' mean score may differ from that of so many real rows by so many standard deviations.
_COMPARED_ROWS, _TOLERANCE = 400, 0.15
_MOST_ROUNDS, _COLUMNS_IN_A_ROUND = 60, 32


@dataclass(frozen=True, eq=False)
class Reference:
    """Each column holds its own evenly spaced quantiles. They are dealt to the rows by a random
    draw with the columns' correlations, so the rows are plausible, yet none is a training row."""

    values: np.ndarray  # (rows, steps): those of `_kept_steps`
    means: np.ndarray  # of the training rows' encoded numbers

    @classmethod
    def fit(
        cls,
        problem: "Problem",
        learner: "Learner",
        frame: "pl.DataFrame",
        rows: np.ndarray,
        history: "pl.DataFrame | None" = None,
    ) -> Self:
        """`rows` are those of the typed table that the problem holds."""
        encoder, rng = problem.encoder, np.random.default_rng(0)
        origins = Origins(encoder)
        size = np.clip(_SAMPLED_CELLS // len(origins), _FEWEST_SAMPLED, _MOST_SAMPLED)
        chosen = np.sort(rng.choice(len(rows), min(size, len(rows)), replace=False))
        if encoder.history_inputs:  # any row may lie in a window
            values, sample = encoder.compute(frame, history), rows[chosen]
        else:
            values, sample = encoder.compute(frame[rows[chosen]]), np.arange(len(chosen))
        target = _ranks(problem.target[chosen])
        ranks = np.array(
            [
                _ranks(_sort_keys(values[steps[0][0] if steps else source], sample, target))
                if isinstance(source, str)
                else _ranks(values[source][sample])
                for source, steps in zip(origins.sources, origins.own_steps, strict=True)
            ]
        ).T
        count = int(np.clip(_CELLS // len(origins), _FEWEST_ROWS, _MOST_ROWS))
        turns = _correlated_draw(ranks, count, rng).argsort(axis=0).argsort(axis=0)
        quantiles = (2 * turns + 1) * len(sample) // (2 * count)
        picks = sample[np.take_along_axis(ranks.argsort(axis=0, kind="stable"), quantiles, 0)]
        steps = _kept_steps(origins)
        columns = np.array([origins.ends[step] for step in steps], np.intp)

        def gathered(rows_of_step: np.ndarray) -> np.ndarray:
            cells = [values[step][own] for step, own in zip(steps, rows_of_step.T, strict=True)]
            return np.array(cells, np.float64).reshape(-1, len(rows_of_step)).T

        def scores(cells: np.ndarray) -> np.ndarray:
            return scores_of(learner, _as_rows(origins, cells).encoded)[:, 0]

        made = gathered(picks[:, columns])
        # A linear model's base is exact without them, and several classes have no one score.
        if learner.kind != "linear" and problem.classes <= 2 and len(set(columns)) > 1:
            real = rng.permutation(sample)[:_COMPARED_ROWS, None].repeat(len(steps), axis=1)
            made = _dealt_again(made, columns, scores, scores(gathered(real)), rng)
        return cls(made, problem.encoded.dense.mean(axis=0, dtype=np.float64))

    def rows(self, origins: Origins) -> Rows:
        return _as_rows(origins, self.values)

    def to_state(self, encoder: Encoder) -> dict[str, Any]:
        return {"steps": _kept_steps(Origins(encoder)), "values": self.values, "means": self.means}

    @classmethod
    def from_state(cls, state: dict[str, Any], encoder: Encoder) -> Self:
        values, means = (np.asarray(state[key], np.float64) for key in ("values", "means"))
        steps = _kept_steps(Origins(encoder))
        if not (
            state["steps"] == steps
            and values.shape[1:] == (len(steps),)
            and 1 <= len(values) <= _MOST_ROWS
            and not (np.abs(values) > 10 * LARGEST).any()
            and means.shape == (len(encoder.numbers),)
            and np.isfinite(means).all()
            and all(
                0 <= codes.min() <= codes.max() < len(level_names(encoder.steps[step]))
                for step, codes in zip(steps, values.T, strict=True)
                if kind_of(encoder.steps, step) == "code"
            )
        ):
            raise ValueError("the reference rows do not match the features")
        return cls(values, means)


def scores_of(learner: "Learner", encoded: Encoded) -> np.ndarray:
    """As (rows, outputs): the value, the log-odds of the second of two classes, or else the log of
    each class's probability."""
    output = learner.predict(encoded, threads=1)
    if output.ndim == 1:
        return output[:, None]
    logs = np.log(output.clip(SMALLEST_PROBABILITY))
    return np.diff(logs) if logs.shape[1] == 2 else logs


def _kept_steps(origins: Origins) -> list[int]:
    """Not the bags, which are left empty: a quantile of texts would be somebody's text."""
    return [step for step in origins.ends if kind_of(origins.encoder.steps, step) != "bag"]


def _as_rows(origins: Origins, cells: np.ndarray) -> Rows:
    given: Values = {
        step: values.astype(np.int32 if kind_of(origins.encoder.steps, step) == "code" else float)
        for step, values in zip(_kept_steps(origins), cells.T, strict=True)
    }
    return origins.rows_from(given, len(cells))


def _dealt_again(
    cells: np.ndarray,
    columns: np.ndarray,
    scores: Callable[[np.ndarray], np.ndarray],
    real: np.ndarray,
    rng: "np.random.Generator",
) -> np.ndarray:
    """Swap cells between pairs of rows until the rows score as `real` ones do, on average.

    Correlations do not hold a tie as close as that of a planned time to an actual one, and a model
    may answer wildly where it is broken. `columns` gives the column behind each step of `cells`.
    """
    count, found = len(cells), scores(cells)
    if abs(found.mean() - real.mean()) <= _TOLERANCE * real.std():
        return cells
    quantiles = np.quantile(real, (np.arange(count) + 0.5) / count)
    for _ in range(_MOST_ROUNDS):
        pairs = rng.permutation(count)[: count // 2 * 2].reshape(-1, 2)
        wanted = np.sort(quantiles[found.argsort().argsort()][pairs])
        tried = np.r_[-1, rng.permutation(np.unique(columns))[:_COLUMNS_IN_A_ROUND]]  # -1: no swap
        is_swapped = (columns == tried[:, None])[:, None, None]
        options = np.where(is_swapped, cells[pairs[:, ::-1]], cells[pairs])
        given = scores(options.reshape(-1, len(columns))).reshape(len(tried), -1, 2)
        best = np.square(np.sort(given) - wanted).sum(axis=2).argmin(axis=0), np.arange(len(pairs))
        cells[pairs], found[pairs] = options[best], given[best]
        if abs(found.mean() - real.mean()) <= _TOLERANCE / 3 * real.std():
            break
    return cells


def _sort_keys(cells: Any, sample: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Levels are put in the order of their targets, so that a few quantiles stand for them well."""
    if not isinstance(cells, Labels):
        return cells[sample]
    index = cells.index[sample]
    means = np.bincount(index, target) / (np.bincount(index) + _PRIOR_ROWS)
    return means.argsort(kind="stable").argsort()[index]


def _ranks(values: np.ndarray) -> np.ndarray:
    """From -1 to 1. Equal values share one, and gaps come last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((2 * counts.cumsum() - counts) / len(values) - 1)[places]


def _correlated_draw(ranks: np.ndarray, count: int, rng: "np.random.Generator") -> np.ndarray:
    """Random mixtures of all the rows. With more rows than columns, their correlations are those
    of `ranks` exactly."""
    if ranks.shape[1] >= count:  # BLAS would start threads, which spin for longer than this takes.
        return np.einsum("nr,rc->nc", rng.standard_normal((count, len(ranks))), ranks)
    root = np.linalg.qr(ranks, mode="r")
    noise = rng.standard_normal((count, len(root)))
    left, _, right = np.linalg.svd(noise - noise.mean(axis=0), full_matrices=False)
    return left @ right @ root
