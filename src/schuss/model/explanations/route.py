"""Swaps of columns between rows, as changes to the few features that each one reaches."""

import numpy as np

from schuss.encoded import Encoded
from schuss.model.explanations.origins import Origins, Rows


class Route:
    """Chains of swaps. Each chain starts afresh from a row, and takes the columns of one of the
    row's donors, one after another. `orders` is (chains, length), and `donors` is (chains,).

    A row has versions: itself first, then its donors, then a hybrid for each swap that reaches a
    mixed feature. A swap is some moves, each of one feature from an `old` version to a `new` one.
    """

    def __init__(self, origins: Origins, orders: np.ndarray, donors: np.ndarray) -> None:
        self.origins, self.orders = origins, orders
        self.swaps, self.length = orders.size, orders.shape[1]
        moves = origins.features.take(orders.ravel())
        self.starts, self.features = moves.starts, moves.columns
        self.swap_of = np.repeat(np.arange(self.swaps), np.diff(self.starts))

        donor_count, mixes = int(donors.max()) + 1, origins.mixes[orders]
        after = mixes * (donor_count + mixes.cumsum().reshape(orders.shape))
        before = np.pad(np.maximum.accumulate(after, axis=1), ((0, 0), (1, 0)))[:, :-1]
        is_mixed, donor = origins.is_mixed[self.features], donors[self.swap_of // self.length]
        self.old = np.where(is_mixed, before.ravel()[self.swap_of], 0)
        self.new = np.where(is_mixed, after.ravel()[self.swap_of], 1 + donor)

        self._hybrid_donors = donors[mixes.nonzero()[0]]
        self._is_swapped = {
            column: np.logical_or.accumulate(orders == column, axis=1)[mixes]
            for column in set(origins.feeds.values())
        }

    @property
    def hybrids(self) -> int:
        return len(self._hybrid_donors)

    def versions(
        self, rows: Rows, pool: Rows, picks: np.ndarray | None = None
    ) -> tuple[Encoded, np.ndarray]:
        """A table, and the (rows, versions) places in it.

        `picks` are each row's donors in `pool`; by default, all of it. Of a hybrid, only the mixed
        features mean anything.
        """
        if picks is None:
            picks = np.arange(len(pool))[None].repeat(len(rows), axis=0)
        else:
            picked, inverse = np.unique(picks, return_inverse=True)
            pool, picks = pool.take(picked), inverse.reshape(picks.shape)
        count, tables = len(rows), [rows.encoded, pool.encoded]
        places = [np.arange(count)[:, None], count + picks]
        if self.hybrids:
            donors, total = picks[:, self._hybrid_donors], count * self.hybrids
            given = {
                step: np.where(
                    self._is_swapped[column], pool.feeds[step][donors], rows.feeds[step][:, None]
                ).ravel()
                for step, column in self.origins.feeds.items()
            }
            tables.append(self.origins.rows_from({**given}, total).encoded)  # type: ignore[dict-item]
            places.append(count + len(pool) + np.arange(total).reshape(count, -1))
        return Encoded.concatenate(tables), np.concatenate(places, axis=1)
