"""How training went: losses, the steps on a loss surface, and an agent's rewards."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.errors import SchussError, did_you_mean
from schuss.model.fitted import Model
from schuss.plots.canvas import GUIDE, axes, finish, named
from schuss.plots.palette import GREY
from schuss.plots.text import plain
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curves = Mapping[str, Any]  # the values of each name, such as "loss" and "val_loss"

_MOST_CURVE_POINTS = 2_000
_SURFACE_SIDE, _SURFACE_ROWS = 80, 2_000


def loss_curves(
    runs: Any, *, metric: str = "loss", log: bool | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The loss, or another `metric`, along one run or several. Validation is dashed.

    A run is a `History`, a fitted `Sequential`, estimator or `Model`, or a list of numbers. The
    scale is logarithmic if the values span over thirty times, unless `log` says otherwise.
    """
    is_one = _is_numbers(runs) or (isinstance(runs, Mapping) and _is_numbers(runs.get(metric)))
    found = {name: _curves(run) for name, run in ({"": runs} if is_one else named(runs)).items()}
    lines = [line for name, (curves, _) in found.items() for line in _lines(name, curves, metric)]
    ax = axes(ax)
    for name, values, validation in lines:
        alone = "training" if validation is not None else ""
        (line,) = ax.plot(*_averaged(values), label=plain(name or alone))
        if validation is not None:
            style: dict[str, Any] = {"color": line.get_color()} if name else {}
            steps = np.linspace(0, len(values), len(validation) + 1)[1:]
            ax.plot(steps, validation, "--", label=f"{plain(name)} validation".strip(), **style)
    everything = np.concatenate([values for _, values, _ in lines])
    if 0 < 30 * everything.min() < everything.max() if log is None else log:
        ax.set_yscale("log")
    else:
        ax.ticklabel_format(axis="y", useOffset=False)
    ax.locator_params(axis="x", integer=True)
    unit = " or ".join(dict.fromkeys(unit for _, unit in found.values()))
    return finish(ax, f"{plain(metric).capitalize()} during training", unit, plain(metric))


def descent(
    runs: Any,
    x: Any,
    y: Any,
    *,
    loss: Any = None,
    steps: int = 60,
    start: tuple[float, float] = (0.0, 0.0),
    ax: "Axes | None" = None,
) -> "Axes":
    """The steps by which a line is fitted to one column, on the surface of its loss.

    A run is an `SGDRegressor` that was fitted with `record_steps=True`, or one of `nn.optimizers`,
    which then takes `steps` full-batch steps from the (slope, intercept) `start`. `loss` is one of
    `nn.losses`; by default that of the first estimator, or the mean squared error.
    """
    from schuss import nn

    x, y = np.ravel(np.asarray(x, float)), np.ravel(np.asarray(y, float))
    if len(x) != len(y):
        raise SchussError(
            "A loss surface has room for one column of x, with a target for each row."
        )
    runs, chosen = named(runs), nn.losses.get(loss or "mse")
    paths = {
        name: _recorded(run) if hasattr(run, "fit") else _walk(run, chosen, x, y, steps, start)
        for name, run in runs.items()
    }
    fitted = [run._objective() for run in runs.values() if hasattr(run, "fit") and loss is None]
    objective = fitted[0] if fitted else chosen.objective("linear", 1)[0]
    rows = sample_indices(len(x), _SURFACE_ROWS)

    def height(slope: float, intercepts: np.ndarray) -> np.ndarray:
        scores = slope * x[rows] + intercepts[:, None]
        return objective.loss.value(scores, y[rows], np.asarray(objective.parameter)).mean(axis=1)

    ax = axes(ax, (6.4, 5.0))
    _surface(ax, np.vstack([*paths.values(), np.polyfit(x, y, 1)]), height)
    for name, path in paths.items():
        size = 3.5 if len(path) <= 300 else 0
        (line,) = ax.plot(*path.T, "o-", markersize=size, linewidth=1.1, label=plain(name))
        ax.plot(*path[-1], "o", markersize=8, color=line.get_color(), markeredgecolor="white")
    kind = objective.loss.name.replace("_", "-")
    return finish(ax, f"Steps down the {kind} loss", "slope", "intercept")


def rewards(
    runs: Any, *, window: int = 20, goal: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each episode's return for an agent, or for several, and its mean over the last `window`.

    A run is an agent, or a list of returns. `goal` adds a line at that return.
    """
    runs = {"": runs} if _is_numbers(runs) else named(runs)
    found = {name: np.asarray(getattr(run, "returns", run), float) for name, run in runs.items()}
    if not all(map(len, found.values())):
        raise SchussError("The agent has not finished an episode yet, so there is nothing to plot.")
    ax = axes(ax)
    for name, returns in found.items():
        episodes, totals = np.arange(1, len(returns) + 1), np.r_[0, np.cumsum(returns)]
        first = np.maximum(episodes - window, 0)
        means = (totals[episodes] - totals[first]) / (episodes - first)
        label = plain(name) or f"mean of the last {window}"
        (line,) = ax.plot(episodes, means, linewidth=2, label=label, zorder=3)
        ax.plot(episodes, returns, linewidth=0.7, alpha=0.3, color=line.get_color())
    if goal is not None:
        ax.axhline(goal, **GUIDE, label="goal")
    return finish(ax, "Reward in each episode", "episode", "return")


def _is_numbers(run: Any) -> bool:
    return isinstance(run, list | tuple | np.ndarray) and len(run) > 0 and isinstance(run[0], Real)


def _curves(run: Any) -> tuple[Curves, str]:
    """What a run recorded, and how often."""
    if isinstance(run, Model) and run.curves:
        return run.curves, "epoch" if "loss" in run.curves else "validation check"
    if hasattr(run, "step_losses_"):
        return {"loss": run.step_losses_}, "step"
    if hasattr(run, "loss_curve_"):
        validation = getattr(run, "validation_losses_", None)
        return {"loss": run.loss_curve_} | ({"val_loss": validation} if validation else {}), "epoch"
    while hasattr(run, "history"):  # a network has a History, which has a dict
        run = run.history
    if _is_numbers(run) or (isinstance(run, Mapping) and run):
        return run if isinstance(run, Mapping) else {"loss": run}, "epoch"
    raise SchussError("This has no record of losses: it is not fitted, or was solved in one go.")


def _lines(name: str, curves: Curves, metric: str) -> list[tuple[str, np.ndarray, Any]]:
    """Each line's name, its values, and those of its validation."""
    if metric in curves:
        return [(name, np.asarray(curves[metric], float), curves.get(f"val_{metric}"))]
    if metric == "loss":  # the members of an ensemble
        return [(f"{name} {key}".strip(), np.asarray(each), None) for key, each in curves.items()]
    known = f"It has {', '.join(curves)}.{did_you_mean(metric, curves)}"
    raise SchussError(f"This run did not record {metric!r}. {known}")


def _averaged(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Steps from 1 and their values; for a very long run, the means of short stretches."""
    size = -(-len(values) // _MOST_CURVE_POINTS)
    starts = np.arange(0, len(values), size)
    ends = np.minimum(starts + size, len(values))
    return ends, np.add.reduceat(values, starts) / (ends - starts)


def _recorded(estimator: Any) -> np.ndarray:
    if np.shape(getattr(estimator, "step_coefs_", ()))[1:] != (1,):
        raise SchussError("This needs an SGDRegressor fitted to one column with record_steps=True.")
    steps = np.c_[estimator.step_coefs_, estimator.step_intercepts_]
    return steps if estimator.warm_start else np.vstack([[0, 0], steps])


def _walk(
    optimizer: Any, loss: Any, x: np.ndarray, y: np.ndarray, steps: int, start: tuple[float, float]
) -> np.ndarray:
    """The steps of a copy of the optimiser, taken by the real training loop."""
    from schuss import nn
    from schuss.nn.models import clone

    line = nn.Sequential([nn.Dense(1, input_shape=(1,))], seed=0, threads=1)
    line.compile(clone(nn.optimizers.get(optimizer)), loss)
    line.set_weights([np.full((1, 1), start[0]), np.full(1, start[1])])
    path = [start]
    for _ in range(steps):
        line.train_on_batch(x, y)
        slope, intercept = line.get_weights()
        path.append((slope.item(), intercept.item()))
    return np.array(path)


def _surface(
    ax: "Axes", points: np.ndarray, height: Callable[[float, np.ndarray], np.ndarray]
) -> None:
    """Contours around the points, with levels that are closer together near the bottom."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.maximum(0.2 * (high - low), 0.1 * (high - low).max()) + 1e-12
    slopes, intercepts = np.linspace(low - margin, high + margin, _SURFACE_SIDE).T
    heights = np.array([height(slope, intercepts) for slope in slopes]).T
    levels = heights.min() + np.ptp(heights) * np.linspace(0, 1, 15) ** 2
    shades = [(0.35, 0.42, 0.55, alpha) for alpha in np.linspace(0, 0.3, len(levels) - 1)]
    ax.contourf(slopes, intercepts, heights, levels, colors=shades)
    ax.contour(slopes, intercepts, heights, levels[1:], colors=GREY, linewidths=0.4)
    ax.grid(False)
