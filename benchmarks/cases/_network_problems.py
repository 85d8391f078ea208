"""The training problems that Schuss and its peers are timed on. Needs NumPy only."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import best_time

LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Problem:
    """Dense layers trained by Adam, in float32, on shuffled batches."""

    widths: Sequence[int]  # inputs, hidden layers, outputs
    batch: int
    steps: int  # in one epoch
    activation: str = "relu"
    task: str = "classes"  # or "binary" or "regression"
    one_hots: Sequence[int] = ()  # levels of the categories that make up the last inputs
    mnist: str | None = None  # the path of the real images, in place of made-up rows

    def __str__(self) -> str:
        notes = [f"batch {self.batch:,}", self.activation]
        notes += ["MNIST"] * bool(self.mnist) + ["one-hot inputs"] * bool(self.one_hots)
        return ", ".join(["-".join(map(str, self.widths)), *notes])

    @property
    def layer_sizes(self) -> list[int]:
        return [inputs * outputs for inputs, outputs in itertools.pairwise(self.widths)]

    @property
    def flops(self) -> int:
        """The three dense products of each layer in a step. The first needs no input gradient."""
        return self.batch * (6 * sum(self.layer_sizes) - 2 * self.layer_sizes[0])

    @property
    def loss(self) -> str:
        names = {"classes": "sparse_categorical_crossentropy", "binary": "binary_crossentropy"}
        return names.get(self.task, "mse")

    @property
    def last_activation(self) -> str | None:
        return {"classes": "softmax", "binary": "sigmoid"}.get(self.task)

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and targets that are a noisy non-linear function of them."""
        rows = self.batch * self.steps
        if self.mnist:
            with np.load(self.mnist) as file:
                images, digits = file["x_train"][:rows], file["y_train"][:rows]
            return images.reshape(rows, -1).astype(np.float32) / 255, digits.astype(np.int64)
        rng = np.random.default_rng(0)
        numbers = rng.standard_normal((rows, self.widths[0] - sum(self.one_hots)), np.float32)
        flags = [np.eye(n, dtype=np.float32)[rng.integers(n, size=rows)] for n in self.one_hots]
        x = np.hstack([numbers, *flags])
        hidden = np.tanh(x @ rng.standard_normal((x.shape[1], 16), np.float32) / x.shape[1] ** 0.5)
        scores = hidden @ rng.standard_normal((16, self.widths[-1])) / 2
        scores += rng.normal(0, 0.3, scores.shape)
        if self.task == "classes":
            return x, scores.argmax(axis=1)
        return x, (scores > 0 if self.task == "binary" else scores).astype(np.float32)


def keras_style_model(library, problem: Problem, **compile_options):
    """The same lines build the network in Keras and in Schuss."""
    library.utils.set_random_seed(0)
    layers = [library.Input((problem.widths[0],))]
    layers += [library.layers.Dense(n, problem.activation) for n in problem.widths[1:-1]]
    layers += [library.layers.Dense(problem.widths[-1], problem.last_activation)]
    model = library.Sequential(layers)
    model.compile(library.optimizers.Adam(LEARNING_RATE), problem.loss, **compile_options)
    return model


def time_epochs(problem: Problem, epoch: Callable[[], float], repeats: int = 2) -> dict[str, float]:
    """Seconds a step, after one epoch that takes the compile time; and the last epoch's loss."""
    losses = []
    best = best_time(lambda: losses.append(float(epoch())), repeats)
    return {"step": best / problem.steps, "loss": losses[-1]}
