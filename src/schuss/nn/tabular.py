"""The default model for tables: a small ensemble of networks, made of the public layers."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.activations import SOFTMAX, sigmoid
from schuss.nn import initializers, losses, optimizers, schedules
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
from schuss.nn.sequential import Sequential
from schuss.threads import run_in_threads, thread_count

if TYPE_CHECKING:
    from schuss.features import Layout

MEMBERS = 4
WIDTH, DEPTH, DROPOUT = 128, 3, 0.1
BINS = 128
RATE, WEIGHT_DECAY, WARM_UP = 0.005, 0.02, 0.05
BATCH_SIZE, EPOCHS, FEWEST_STEPS = 256, 32, 1000
AVERAGED_SHARE = 0.05  # of the run, over which the weights are averaged
MOST_CHECKS = 64  # of the validation rows, in one run
ROWS_FOR_BINS = 100_000


def input_layer(layout: "Layout", curves: PiecewiseLinear | None = None) -> Columns:
    """The first layer of a network for encoded rows: numbers, one-hots, embeddings and bags."""
    layers: list[Layer] = [] if curves is None else [curves]
    for category in layout.categories:
        levels = len(category.levels)
        if category.embedding is None:
            # A weight that no training row reaches would stay at its random start.
            layers.append(OneHot(levels, mask_zero=levels > 1 and category.counts[0] == 0))
        else:
            layers.append(Embedding(levels, category.embedding))
    layers += [Bag(len(bag.levels), bag.embedding or 1) for bag in layout.bags]
    return Columns(len(layout.numbers), layers)


def quantile_edges(numbers: np.ndarray) -> dict[int, np.ndarray]:
    """For each column with more than two values, the edges of bins with equally many rows."""
    if len(numbers) > ROWS_FOR_BINS:
        numbers = numbers[
            np.random.default_rng(0).choice(len(numbers), ROWS_FOR_BINS, replace=False)
        ]
    positions = np.linspace(0, len(numbers) - 1, BINS + 1).round().astype(int)
    edges = {}
    for column, values in enumerate(numbers.T):
        distinct = np.unique(np.sort(values.astype(np.float32))[positions].round(6))
        if len(distinct) > 2:
            edges[column] = distinct
    return edges


@dataclass(frozen=True)
class Ensemble:
    """Members whose probabilities, or values, are averaged."""

    kind: ClassVar[str] = "net"
    members: list[Sequential]  # each gives raw scores
    classes: int  # 0 for regression
    centre: float = 0.0  # of the target
    scale: float = 1.0

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        """float64 probabilities of shape (rows, classes), or values of shape (rows,)."""
        total: Any = 0
        for member in self.members:
            scores = member.predict(encoded, threads=threads).astype(np.float64)
            if self.classes == 2:
                total += sigmoid(scores * [-1, 1])
            else:
                total += SOFTMAX.value(scores, None) if self.classes else scores[:, 0]
        return total / len(self.members) * self.scale + self.centre

    def to_state(self) -> dict[str, Any]:
        members = [member.to_state(include_optimizer=False) for member in self.members]
        return {
            "members": members,
            "classes": self.classes,
            "centre": self.centre,
            "scale": self.scale,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        members = [Sequential.from_state(each) for each in state["members"]]
        classes, centre, scale = (
            int(state["classes"]),
            float(state["centre"]),
            float(state["scale"]),
        )
        if {member.output_shape for member in members} != {(None, classes if classes > 2 else 1)}:
            raise ValueError(f"its networks do not have the outputs of {classes} classes")
        if not math.isfinite(centre + scale) or (classes and (centre, scale) != (0, 1)):
            raise ValueError("the scale of its target is not valid")
        return cls(members, classes, centre, scale)


class Abandoned(Exception):
    """Another member failed, or the user interrupted."""


class Supervisor(Callback):
    """Keeps a member's best weights, reports its progress, and ends it if the run is abandoned."""

    def __init__(self, report: Callable[[float], None], abandoned: threading.Event) -> None:
        self.report, self.abandoned = report, abandoned
        self.best_loss, self.best_weights = math.inf, None
        self.epoch = 0

    def on_progress(self, steps_done: int) -> None:
        if self.abandoned.is_set():
            raise Abandoned
        self.report((self.epoch + steps_done / self.params["steps"]) / self.params["epochs"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch + 1
        if logs.get("val_loss", math.inf) < self.best_loss:
            self.best_loss, self.best_weights = logs["val_loss"], self.model.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)


def make_member(
    layout: "Layout", edges: dict[int, np.ndarray], start: np.ndarray, seed: int
) -> Sequential:
    """Its last layer is zero, so it begins by giving every row the scores `start`."""
    curves = PiecewiseLinear(list(edges.values()), list(edges)) if edges else None
    layers = [input_layer(layout, curves), Scale()]
    for _ in range(DEPTH):
        layers += [Dense(WIDTH, "relu"), Dropout(DROPOUT)]
    layers.append(
        Dense(len(start), kernel_initializer="zeros", bias_initializer=initializers.Constant(start))
    )
    return Sequential(layers, seed=seed)


def train_member(
    member: Sequential,
    loss: losses.Loss,
    training: Arrays,
    validation: Arrays,
    supervisor: Supervisor,
    threads: int,
) -> None:
    steps_per_epoch = math.ceil(len(training) / BATCH_SIZE)
    batch_size = math.ceil(len(training) / steps_per_epoch)  # no last batch of a few noisy rows
    steps = max(EPOCHS * steps_per_epoch, FEWEST_STEPS)
    between_checks = steps_per_epoch * math.ceil(steps / steps_per_epoch / MOST_CHECKS)
    checks = math.ceil(steps / between_checks)
    steps, warm_up = checks * between_checks, int(WARM_UP * steps)
    rate = schedules.CosineDecay(
        RATE / warm_up, steps - warm_up, warmup_target=RATE, warmup_steps=warm_up
    )
    optimizer = optimizers.AdamW(
        rate, WEIGHT_DECAY, beta_2=0.95, use_ema=True, ema_momentum=1 - 1 / (AVERAGED_SHARE * steps)
    )
    member.compile(optimizer, loss, threads=threads)
    member.fit(
        training,
        batch_size=batch_size,
        epochs=checks,
        steps_per_epoch=between_checks,
        validation_data=validation if len(validation) else None,
        callbacks=[supervisor],
        verbose=0,
    )


def fit_ensemble(
    encoded: Encoded,
    target: np.ndarray,
    *,
    layout: "Layout",
    classes: int,
    holdouts: Sequence[tuple[np.ndarray, np.ndarray]],
    weight: np.ndarray | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Ensemble:
    """Train a member on each pair of training and validation rows.

    `target` is class indices, or numbers if `classes` is 0. `progress` gets the share that is done.
    """
    weight = None if weight is None else weight / weight.mean()
    centre, scale = 0.0, 1.0
    loss: losses.Loss
    if classes:
        scores = np.log(np.bincount(target, weight, classes) + 1)
        start = scores - scores.mean() if classes > 2 else np.diff(scores)
        kind = losses.SparseCategoricalCrossentropy if classes > 2 else losses.BinaryCrossentropy
        loss = kind(from_logits=True)
    else:
        centre = float(np.average(target, weights=weight))
        largest = float(np.abs(target - centre).max()) or 1.0  # keeps the squares finite
        scale = (
            largest * math.sqrt(np.average(((target - centre) / largest) ** 2, weights=weight))
            or 1.0
        )
        target, start, loss = (target - centre) / scale, np.zeros(1), losses.MeanSquaredError()

    edges, threads = quantile_edges(encoded.dense), thread_count(threads)
    done, abandoned = [0.0] * len(holdouts), threading.Event()

    def fit_member(index: int) -> Sequential:
        def report(share: float) -> None:
            done[index] = share
            if progress is not None:
                progress(sum(done) / len(done))

        member = make_member(layout, edges, start, seed * len(holdouts) + index)
        training, validation = (Arrays(encoded, target, weight, rows) for rows in holdouts[index])
        own_threads = max(1, threads // len(holdouts))
        train_member(member, loss, training, validation, Supervisor(report, abandoned), own_threads)
        # As a file would hold it: without the optimiser's state or the buffers of training.
        return Sequential.from_state(member.to_state(include_optimizer=False))

    members = run_in_threads(fit_member, range(len(holdouts)), threads, abandoned)
    return Ensemble(members, classes, centre, scale)
