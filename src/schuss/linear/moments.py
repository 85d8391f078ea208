"""Sufficient statistics for squared loss: one centred float64 pass, mergeable across chunks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from schuss.linear.design import ALL, Design, Rows
from schuss.moments import Moments

# BLAS reaches the machine's peak on wide blocks; on small ones, loading Numba would cost more.
_KERNEL_WIDEST = 256
_KERNEL_FEWEST_ENTRIES = 1_000_000


@dataclass(frozen=True)
class DesignMoments(Moments):
    """Weighted means and centred cross-products of [X, targets]. Add two to merge them."""

    @classmethod
    def of(
        cls,
        design: Design,
        targets: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        rows: Rows = ALL,
    ) -> Self:
        """The moments of the given rows. `targets` and `weights` cover all the design's rows."""
        targets = (np.empty((0, len(design))) if targets is None else targets)[:, rows]
        weights = None if weights is None else weights[rows]
        if design.sparse is not None and rows is not ALL:
            design, rows = design.take(rows), ALL
        # Sums are taken about a typical row and corrected after, which needs only one pass.
        origin = design.typical
        if len(targets):
            sample = np.sort(targets[:, :: targets.shape[1] // 16 + 1], axis=1)
            origin = np.append(origin, sample[:, sample.shape[1] // 2])
        for _ in range(2):
            products = _products(design, targets, weights, rows, origin)
            design.require_finite(products)
            weight = products[-1, -1]
            offset = products[-1, :-1] / (weight or 1.0)
            scatter = products[:-1, :-1] - products[-1, :-1] * offset[:, None]
            mean = origin + offset
            cancelled = 1e4 * scatter.diagonal() < products.diagonal()[:-1]
            cancelled[design.dense_width : design.width] = False
            if not cancelled.any():
                break
            origin = np.where(cancelled, mean, origin)
        return cls(float(weight), mean, scatter)

    def about(self, intercept: bool) -> Self:
        """Without an intercept, a fit needs the products about zero."""
        if intercept:
            return self
        scatter = self.scatter + np.outer(self.weight * self.mean, self.mean)
        return replace(self, mean=np.zeros_like(self.mean), scatter=scatter)

    def intercepts(self, coef: np.ndarray) -> np.ndarray:
        """The best intercept for each row of coefficients."""
        width = coef.shape[-1]
        return self.mean[width:] - coef @ self.mean[:width]

    def mean_squared_errors(self, coef: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Of coefficients (..., outputs, columns) on the rows that these moments came from."""
        width = coef.shape[-1]
        gram, cross = self.scatter[:width, :width], self.scatter[width:, :width]
        explained = ((2 * cross - coef @ gram) * coef).sum(axis=-1)
        spread = np.maximum(self.scatter.diagonal()[width:] - explained, 0)
        return spread / (self.weight or 1.0) + (self.intercepts(coef) - intercepts) ** 2


def _products(
    design: Design, targets: np.ndarray, weights: np.ndarray | None, rows: Rows, origin: np.ndarray
) -> np.ndarray:
    """Z' diag(weights) Z for Z = [[X, targets] - origin, 1]."""
    if origin is design.typical and rows is ALL and design.centred is not None:
        with np.errstate(all="ignore"):
            return (design.centred * (1 if weights is None else weights)) @ design.centred.T
    dense, split, width = design.dense, design.dense_width, design.width
    if isinstance(rows, slice):
        dense = dense[rows]
    count = targets.shape[1]
    size = split + len(targets) + 1
    compiled = (
        design.sparse is None and size <= _KERNEL_WIDEST and count * size >= _KERNEL_FEWEST_ENTRIES
    )

    def visit(part: slice) -> tuple[np.ndarray, ...]:
        x = dense[part] if isinstance(rows, slice) else dense[rows[part]]
        w = np.ones(len(x)) if weights is None else weights[part]
        if compiled:
            from schuss.linear.gram_kernel import gram

            return (gram(x, origin, targets[:, part], w if weights is None else np.sqrt(w)),)
        z = np.empty((len(x), size), order="F" if size < 16 or x.strides[0] < x.strides[1] else "C")
        np.subtract(x, origin[:split], out=z[:, :split])
        z[:, split:-1], z[:, -1] = targets[:, part].T - origin[width:], 1.0
        mixed: tuple[np.ndarray, ...] = ()
        if design.sparse is not None:
            from schuss.linear import sparse_kernels

            sparse = replace(design.sparse, starts=design.sparse.starts[part.start : part.stop + 1])
            mixed = sparse_kernels.gram(sparse, w, z)
        if weights is not None:
            z *= np.sqrt(w)[:, None]
        return z.T @ z, *mixed

    products, *mixed = design.accumulate(
        visit, (len(origin) + 1) ** 2, count, 4 if compiled and isinstance(rows, slice) else 1
    )
    if not mixed:
        return products
    whole = np.block([[products, mixed[1].T], [mixed[1], mixed[0]]])
    position = np.r_[:split, size : len(whole), split:size]
    return whole[np.ix_(position, position)]
