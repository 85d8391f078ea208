"""One network of the ensemble: its layers, and its run of training."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.nn import initializers, optimizers, schedules
from schuss.nn.callbacks import Callback
from schuss.nn.examples import Arrays
from schuss.nn.layers import (
    Bag,
    Columns,
    Dense,
    Dropout,
    Embedding,
    Layer,
    OneHot,
    PiecewiseLinear,
    Scale,
)
from schuss.nn.regularizers import L1, L2
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.goal import Goal
from schuss.nn.tabular.settings import Settings

if TYPE_CHECKING:
    from schuss.features import Layout

CHECKS = 32  # of the validation rows, in one run
# Both are shares of the run.
WARM_UP, AVERAGED_OVER = 0.05, 0.05
ROWS_FOR_BINS = 100_000


def input_layer(
    layout: "Layout", curves: PiecewiseLinear | None = None, penalty: float = 0.0
) -> Columns:
    """The first layer of a network for encoded rows: numbers, one-hots, embeddings and bags."""
    layers: list[Layer] = [] if curves is None else [curves]
    for category in layout.categories:
        levels = len(category.levels)
        if category.embedding is None:
            # A weight that no training row reaches would stay at its random start.
            layers.append(OneHot(levels, mask_zero=levels > 1 and category.counts[0] == 0))
        else:
            layers.append(Embedding(levels, category.embedding, "uniform", L2(penalty)))
    layers += [
        Bag(len(bag.levels), bag.embedding or 1, "uniform", L2(penalty)) for bag in layout.bags
    ]
    return Columns(len(layout.numbers), layers)


def bin_edges(numbers: np.ndarray, bins: int) -> dict[int, np.ndarray]:
    """For each column with more than two values.

    A value counts by the root of its rows. Plain quantiles would spend nearly all the bins on the
    zeros of a column such as capital gains, and blur the rare amounts that matter.
    """
    if len(numbers) > ROWS_FOR_BINS:
        numbers = numbers[
            np.random.default_rng(0).choice(len(numbers), ROWS_FOR_BINS, replace=False)
        ]
    edges = {}
    for column, values in enumerate(numbers.T if bins else ()):
        distinct, counts = np.unique(values.round(6).astype(np.float32), return_counts=True)
        if len(distinct) > bins + 1:
            reached = np.cumsum(np.sqrt(counts))
            places = reached.searchsorted(np.linspace(0, reached[-1], bins + 1))
            distinct = distinct[np.unique(places)]
        if len(distinct) > 2:
            edges[column] = distinct
    return edges


def make_member(
    layout: "Layout",
    edges: dict[int, np.ndarray],
    goal: Goal,
    settings: Settings,
    rows: int,
    seed: int,
) -> Sequential:
    """Its last kernel is zero, so it begins by giving every row the average answer."""
    curves = None
    if edges:
        curves = PiecewiseLinear(
            list(edges.values()),
            list(edges),
            settings.curve_spread,
            rate_factor=settings.curve_rate,
        )
    first = input_layer(layout, curves, settings.embedding_penalty / rows)
    scale = [Scale()] if settings.depth else []  # With no hidden layer it would undo the lasso.
    layers = [first, *scale, Dropout(settings.input_dropout)]
    for _ in range(settings.depth):
        layers += [Dense(settings.width, settings.activation), Dropout(settings.dropout)]
    start = initializers.Constant(goal.start)
    # The slope of a log loss is smaller than that of a squared error.
    lasso = L1(settings.lasso * (0.4 if goal.classes else 1) / math.sqrt(rows))
    layers.append(Dense(len(goal.start), goal.last_activation, True, "zeros", start, lasso))
    return Sequential(layers, seed=seed)


def compile_member(
    member: Sequential, goal: Goal, settings: Settings, steps: int, threads: int
) -> None:
    warm_up = math.ceil(WARM_UP * steps)
    rate = schedules.CosineDecay(
        settings.rate / warm_up,
        max(1, steps - warm_up),
        warmup_target=settings.rate,
        warmup_steps=warm_up,
    )
    momentum = 1 - 1 / max(1, AVERAGED_OVER * steps)
    optimizer = optimizers.AdamW(
        rate, settings.weight_decay, beta_2=0.95, use_ema=True, ema_momentum=momentum
    )
    # Decay on the scales, the biases or the last layer would only limit how sure it can be.
    for layer in member.layers:
        for name, parameter in layer.own_weights.items():
            parameter.decays = name == "kernel" and layer is not member.layers[-1]
    member.compile(optimizer, goal.loss, threads=threads)


class OutOfTime(Exception):
    """Ends a member's run with the best weights that it has."""


class Supervisor(Callback):
    """Keeps the weights with the least validation loss, and reports the share of the run done."""

    def __init__(
        self,
        report: Callable[[float], None] | None = None,
        on_validation: Callable[[int, float], None] | None = None,
        deadline: float = math.inf,  # by `time.perf_counter`
    ) -> None:
        self.report, self.on_validation, self.deadline = report, on_validation, deadline
        self.best_loss = math.inf
        self.best_weights: list[np.ndarray] | None = None
        self.curve: list[float] = []  # the validation loss at each check
        self.checks, self.done = 0, 0.0

    def on_progress(self, steps_done: int) -> None:
        self.advance((self.checks + steps_done / self.params["steps"]) / self.params["epochs"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.checks = epoch + 1
        if "val_loss" in logs:
            self.consider(self.model, logs["val_loss"])

    def advance(self, share: float) -> None:
        if time.perf_counter() > self.deadline:
            raise OutOfTime
        self.done = share
        if self.report is not None:
            self.report(share)

    def consider(self, member: Sequential, loss: float) -> None:
        if loss < self.best_loss:
            self.best_loss, self.best_weights = loss, member.get_weights()
        self.curve.append(loss)
        if self.on_validation is not None:
            self.on_validation(len(self.curve) - 1, loss)

    def best_of(self, member: Sequential) -> Sequential:
        """The network at its best check, as a file would hold it, without training's buffers."""
        if self.best_weights is not None:
            member.set_weights(self.best_weights)
        return Sequential.from_state(member.to_state(include_optimizer=False))


def train_member(
    member: Sequential,
    goal: Goal,
    settings: Settings,
    steps: int,
    data: tuple[Arrays, Arrays],
    supervisor: Supervisor,
    threads: int,
) -> Sequential:
    """Run a new member, or one that has been trained before, through a whole schedule."""
    training, validation = data
    # Equal batches, so that no pass ends in a step on a few noisy rows.
    batch_size = math.ceil(len(training) / math.ceil(len(training) / settings.batch_size))
    checks = max(1, min(CHECKS, steps // 10))
    between_checks = math.ceil(steps / checks)
    compile_member(member, goal, settings, checks * between_checks, threads)
    with suppress(OutOfTime):
        member.fit(
            training,
            batch_size=batch_size,
            epochs=checks,
            steps_per_epoch=between_checks,
            validation_data=validation if len(validation) else None,
            callbacks=[supervisor],
            verbose=0,
        )
    return supervisor.best_of(member)
