"""The coefficients of linear models."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError
from schuss.linear.summary import INTERCEPT
from schuss.model.fitted import Model
from schuss.plots.canvas import axes, finish, list_axes, named
from schuss.plots.palette import GREY, PALETTE
from schuss.plots.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Terms = dict[str, Sequence[float]]  # the coefficient, and the ends of its interval if it has one

_RIDGE_ALPHAS = np.geomspace(1e4, 1e-3, 40)


def coefficients(
    model: Any, *, names: Sequence[str] | None = None, top: int = 30, ax: "Axes | None" = None
) -> "Axes":
    """The `top` largest coefficients of one linear model, or of several side by side.

    An exact zero is hollow. A model alone also shows its confidence intervals, if it has them.
    `names` are those of the columns, for an estimator that was fitted on an array.
    """
    series = dict(pair for name, each in named(model).items() for pair in _terms(name, each, names))
    sizes: dict[str, float] = {}
    for terms in series.values():
        sizes |= {term: max(sizes.get(term, 0), abs(found[0])) for term, found in terms.items()}
    shown = sorted(sizes, key=lambda term: -sizes[term])[:top]
    ax = list_axes(ax, shown, each=min(0.2 + 0.025 * len(series), 0.45))
    for band in range(0, len(shown), 2):
        ax.axhspan(band - 0.5, band + 0.5, color=GREY, alpha=0.07, linewidth=0)
    offsets = np.linspace(-0.45, 0.45, len(series) + 2)[1:-1]
    for offset, (name, terms) in zip(offsets, series.items(), strict=True):
        value, low, high = np.array([terms.get(term, [np.nan] * 3) for term in shown]).T
        down = np.arange(len(shown)) + offset
        (marks,) = ax.plot(value, down, "o", markersize=4.5, label=plain(name))
        ax.plot(value[value == 0], down[value == 0], "o", markersize=2.5, color=ax.get_facecolor())
        if len(series) == 1:  # a wide interval would squeeze all the others
            ax.hlines(down, low, high, color=marks.get_color(), linewidth=1.2, alpha=0.5)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    title = (
        "Coefficients" if len(sizes) <= top else f"The {top} largest of {len(sizes):,} coefficients"
    )
    return finish(ax, title, "coefficient")


def coefficient_path(
    model: Any,
    x: Any,
    y: Any,
    *,
    alphas: Sequence[float] | None = None,
    names: Sequence[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each coefficient of a `Ridge`, `Lasso` or `ElasticNet` as its alpha grows.

    `alphas` replace the automatic range, and `names` are those of the columns of an array.
    """
    from sklearn.base import clone

    if hasattr(model, "coefficient_path"):
        grid, path, _ = model.coefficient_path(x, y, alphas=100 if alphas is None else alphas)
    elif "alpha" in getattr(model, "get_params", dict)():
        grid = _RIDGE_ALPHAS * len(y) / 10 if alphas is None else np.sort(alphas)[::-1]
        path = np.array([clone(model).set_params(alpha=a).fit(x, y).coef_ for a in grid])
        if path[0].size != path.shape[-1]:
            raise SchussError("A path needs one target, or two classes.")
        path = path.reshape(len(grid), -1)
    else:
        raise SchussError("A path needs an estimator with an alpha, such as Lasso() or Ridge().")
    names = _names(getattr(x, "columns", None) if names is None else names, path.shape[1])
    ax = axes(ax)
    for rank, column in enumerate(np.argsort(-np.abs(path).sum(axis=0), kind="stable")):
        style: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "alpha": 0.5, "zorder": 1}
        if rank < len(PALETTE):
            style = {"label": plain(names[column], 28)}
        ax.plot(grid, path[:, column], **style)
    ax.set_xscale("log")
    return finish(ax, f"{type(model).__name__} path", "alpha", "coefficient")


def _terms(name: str, model: Any, names: Sequence[str] | None) -> Iterator[tuple[str, Terms]]:
    """The terms of each output."""
    if not isinstance(model, Model) and not hasattr(model, "coef_"):
        raise SchussError(f"This {type(model).__name__} has no coefficients. Is it fitted?")
    if not hasattr(model, "summary"):  # one of scikit-learn's own
        names = getattr(model, "feature_names_in_", None) if names is None else names
        for output, row in enumerate(coef := np.atleast_2d(model.coef_)):
            values = [[value, np.nan, np.nan] for value in row]
            terms: Terms = dict(zip(_names(names, len(row)), values, strict=True))
            yield f"{name} {output}" if len(coef) > 1 else name, terms
        return
    summary = model.summary() if isinstance(model, Model) else model.summary(names)
    for label, block in zip(summary.outputs or [""], summary.values, strict=True):
        ends = block[:, 2:4] if block.shape[1] > 1 else np.full((len(block), 2), np.nan)
        terms = dict(zip(summary.terms, np.c_[block[:, 0], ends].tolist(), strict=True))
        terms.pop(INTERCEPT, None)
        yield f"{name} {label}".strip(), terms


def _names(names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"x{column}" for column in range(count)]
    if len(names) != count:
        raise SchussError(f"There are {count:,} coefficients, but {len(names):,} names.")
    return list(map(str, names))
