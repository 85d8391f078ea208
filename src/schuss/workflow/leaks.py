"""Two cheap checks for a test score that is too good to be true."""

import numpy as np
import polars as pl

from schuss.workflow.preparation import Prepared

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 10_000, 30, 1_000_000
_UNEXPLAINED = 0.03  # the share of the target's variation that a telling column leaves
_SHARED = 0.01  # the share of the test rows from which repeats are worth a warning
_OVER_CHANCE = 4  # times as many repeats as chance gives
_ROWS_FOR_VARIETY = 1_000


def telling_columns(data: Prepared, used: list[str], rows: np.ndarray) -> list[str]:
    """A warning for each column that alone all but determines the target in these rows.

    Sorted by such a column, neighbouring rows have nearly the same target. That holds for any
    type of column and any shape of relation, and chance does not produce it.
    """
    if len(used) < 2 or len(rows) < _FEWEST_ROWS:
        return []
    count = min(len(rows), _MOST_ROWS, max(_MOST_CELLS // len(used), 500))
    rows = np.random.default_rng(0).choice(rows, count, replace=False)  # ties in no set order
    truth = data.answers.truth[rows]
    if not data.target.classes:
        truth = pl.Series(truth).rank().to_numpy()

    def roughness(values: np.ndarray) -> float:
        steps = np.diff(values)
        return float(np.count_nonzero(steps) if data.target.classes else steps @ steps)

    # Even a copy of the target has a step between each of its values and the next.
    least, by_chance = roughness(np.sort(truth)), roughness(truth)
    if by_chance < 10 * least or not by_chance:
        return []
    orders = data.frame.select(used)[rows].select(pl.all().arg_sort())
    return [
        f"{order.name!r} alone all but determines {data.target.name!r}. If it is not known when "
        f"predicting, leave it out with drop=[{order.name!r}] (--drop {order.name!r})."
        for order in orders
        if roughness(truth[order.to_numpy()]) - least < _UNEXPLAINED * (by_chance - least)
    ]


def shared_rows(
    data: Prepared, used: list[str], rows: np.ndarray, test_rows: np.ndarray
) -> list[str]:
    """A warning if many test rows repeat a training row, in the target and every used column."""
    if not (len(test_rows) and used):
        return []
    compared = data.frame.select(*used, data.target.name)
    learned = compared.hash_rows().gather(rows).implode()
    return repeats(probe_hashes(compared[test_rows]).is_in(learned).to_numpy())


def probe_hashes(test: pl.DataFrame) -> pl.Series:
    """Of the test rows, and then of as many that are each made of two, and so repeat by chance.

    The two rows give the columns in turn, from the most varied down. If one gave all the varied
    columns, the mix would often be that very row, and so a copy whenever it is.
    """
    columns = sorted(test, key=lambda cells: -cells.head(_ROWS_FOR_VARIETY).n_unique())
    others = np.random.default_rng(0).permutation(test.height)
    mixed = test.with_columns(cells.gather(others) for cells in columns[::2])
    return pl.concat([test.hash_rows(), mixed.hash_rows()])


def repeats(is_found: np.ndarray, which: str = "the") -> list[str]:
    """From whether each of the `probe_hashes` is that of a training row."""
    examined = len(is_found) // 2
    count, by_chance = int(is_found[:examined].sum()), int(is_found[examined:].sum())
    if count < max(_SHARED * examined, _OVER_CHANCE * (by_chance + 1)):
        return []
    return [
        f"{count:,} of {which} {examined:,} test rows repeat a training row. If they are copies "
        "and not new cases, the scores are too good: remove them, or split with group= (--group)."
    ]
