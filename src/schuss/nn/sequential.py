"""`Sequential`, with Keras's methods, argument order and defaults."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from schuss import storage
from schuss.engine.parameters import Parameter
from schuss.errors import SchussError, did_you_mean
from schuss.nn import losses, optimizers, saving, utils
from schuss.nn import metrics as metric_objects
from schuss.nn.arguments import checks_keywords, number, refuse_unsupported, whole
from schuss.nn.callbacks import History, ProgbarLogger
from schuss.nn.callbacks.base import CallbackList
from schuss.nn.data.arrays import Arrays, count_rows
from schuss.nn.data.dataset import Chunk
from schuss.nn.data.sources import Source, as_source, as_validation
from schuss.nn.examples import classes_of
from schuss.nn.fit_state import FitState
from schuss.nn.fitting import Fit
from schuss.nn.layers import Input, Layer
from schuss.nn.layers.base import HasWeights, Shape, checked_weights
from schuss.nn.layers.core import as_layers
from schuss.nn.passes import Passes, Tally
from schuss.nn.stack import Stack
from schuss.nn.summary import summary_lines
from schuss.threads import thread_count

Scores = float | list[float] | dict[str, float]


class Sequential(HasWeights):
    """Layers in a row, with the methods of Keras's class.

    Args:
        layers: layers, or networks whose layers are shared. `add` appends more.
        seed: fixes the starting weights, the shuffling and the dropout.
        threads: by default SCHUSS_THREADS, or else the cores that the process may use.
        precision: of training. Only "float32" exists.
    """

    @checks_keywords
    def __init__(
        self,
        layers: Sequence["Layer | Sequential"] | None = None,
        trainable: bool = True,
        name: str | None = None,
        *,
        seed: int | None = None,
        threads: int | None = None,
        precision: str = "float32",
    ) -> None:
        check_precision(precision)
        self.name, self.threads = name or "sequential", threads
        self.seed = utils.next_seed() if seed is None else whole("seed", seed, least=0)
        self.stack = Stack()
        self.optimizer: optimizers.Optimizer | None = None
        self.loss: losses.Loss | None = None
        self.metrics: list[metric_objects.Metric] = []
        self.history: History | None = None
        self.stop_training = False
        self.fit_state = FitState()
        for layer in [layers] if isinstance(layers, Layer) else layers or ():
            self.add(layer)
        if not trainable:
            self.trainable = False

    # Layers and weights

    def add(self, layer: "Layer | Sequential") -> None:
        """Append a layer, or share all the layers of another network."""
        stack = self.stack
        for each in layer.stack.layers if isinstance(layer, Sequential) else as_layers([layer]):
            if each.parameters and each in stack.layers:
                raise SchussError(f"{each.title} is already in this network.")
            stack.layers.append(each)
            stack.changed()
            try:
                stack.name_layers()
                if (shape := stack.input_shape or stack.layers[0].input_shape) is not None:
                    self.build((None, *shape))
            except SchussError:
                self.pop()
                raise

    def pop(self) -> Layer:
        layer = self.stack.layers.pop()
        self.stack.changed()
        return layer

    def build(self, input_shape: Sequence[Any]) -> None:
        """Make the weights. The first size of the shape is the batch's, and is ignored."""
        if not isinstance(input_shape, Sequence) or len(input_shape) < 2:
            raise SchussError(f"build needs a shape such as (None, 4), not {input_shape!r}.")
        row_shape = tuple(whole("Each size of a row", size, least=0) for size in input_shape[1:])
        made = len(self.stack.parameters)

        def draw(shape: Shape, initializer: Any) -> np.ndarray:
            nonlocal made
            made += 1  # A stream for each weight, so that the order of `add` and `build` is moot.
            return checked_weights(
                initializer(shape, np.random.default_rng([self.seed, 0, made])), shape
            )

        self.stack.connect(row_shape, draw)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.stack.layers if not isinstance(layer, Input)]

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        layers, by_name = self.layers, self.stack.layers_by_name
        if (name is None) == (index is None):
            raise SchussError("get_layer needs either a name or an index.")
        if index is None and name not in by_name:
            raise SchussError(f"There is no layer named {name!r}.{did_you_mean(name, by_name)}")
        if index is not None and not -len(layers) <= index < len(layers):
            raise SchussError(f"There is no layer {index}: the network has {len(layers)}.")
        return by_name[str(name)] if index is None else layers[index]

    @property
    def trainable(self) -> bool:
        return any(layer.trainable for layer in self.layers)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        for layer in self.layers:
            layer.trainable = trainable

    @property
    def built(self) -> bool:
        return self.stack.input_shape is not None

    @property
    def input_shape(self) -> tuple[int | None, ...] | None:
        return None if self.stack.input_shape is None else (None, *self.stack.input_shape)

    @property
    def output_shape(self) -> tuple[int | None, ...]:
        return (None, *self.stack.output_shape)

    @property
    def parameters(self) -> list[Parameter]:
        self.stack.require_built()
        return self.stack.parameters

    def named_weights(self) -> dict[str, np.ndarray]:
        """Copies, under names such as "dense_1/kernel"."""
        return {
            f"{layer_name}/{name}": parameter.read()
            for layer_name, layer in self.stack.layers_by_name.items()
            for name, parameter in layer.own_weights.items()
        }

    def summary(self, *, print_fn: Callable[[str], Any] | None = None, **layout: Any) -> None:
        """Print the layers. Keras's options for the table's layout do nothing."""
        (print_fn or print)("\n".join([f"Model: {self.name}", *summary_lines(self.stack)]))

    # Training

    @checks_keywords
    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: None = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: Any = "auto",
        *,
        threads: int | None = None,
        precision: str = "float32",
    ) -> None:
        """Choose the optimiser, the loss and a list of metrics, each as an object or by name.

        Sample weights count in `metrics` and `weighted_metrics` alike. `loss_weights` must be None,
        and Keras's options for execution do nothing. `threads` replaces the network's own.
        """
        check_precision(precision)
        refuse_unsupported("compile", loss_weights=loss_weights)
        chosen = metric_objects.get_each(metrics, weighted_metrics)
        loss = loss[0] if isinstance(loss, list | tuple) and len(loss) == 1 else loss
        self.loss, self.optimizer = losses.get(loss), optimizers.get(optimizer)
        self.metrics, self.threads = chosen, self.threads if threads is None else threads
        self.stack.changed()  # As in Keras, a layer's new settings count from here.

    def compiled_loss(self) -> losses.Loss:
        if self.loss is None:
            raise SchussError("Call compile(optimizer, loss) before training or evaluating.")
        return self.loss

    def compiled_optimizer(self) -> optimizers.Optimizer:
        self.compiled_loss()
        assert self.optimizer is not None
        return self.optimizer

    @property
    def epochs_done(self) -> int:
        return self.fit_state.epochs_done

    @property
    def metrics_names(self) -> list[str]:
        return ["loss", *(metric.name for metric in self.metrics)]

    @checks_keywords
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int = 1,
    ) -> History:
        """Train from epoch `initial_epoch` up to `epochs`. Fitting again continues.

        Args:
            x: (rows, ...) as an array, a data frame, a dict of columns or a sparse matrix; or a
                `Dataset` or a generator, which gives the targets and weights too.
            y: (rows, outputs), or (rows,) for one output or for class numbers.
            batch_size: 32 by default. A `Dataset` with batches keeps its own.
            validation_split: the share of the rows to hold back, at random and from each class in
                proportion; with `shuffle=False`, the last rows.
            validation_data: (x, y), (x, y, sample_weight) or a `Dataset`.
            class_weight: a dict from class number to its weight in the training loss.
            sample_weight: (rows,), for the loss and the metrics.
        """
        self.compiled_loss()
        source = as_source(x, y, sample_weight, batch_size, shuffle)
        validation = None
        if validation_data is not None:
            validation = as_validation(validation_data, validation_batch_size or batch_size)
        elif number("validation_split", validation_split, below=1):
            source, validation = self._split(source, validation_split)
        steps_per_epoch, validation_steps = map(optional_steps, (steps_per_epoch, validation_steps))
        self.history = history = History()
        params = {
            "epochs": whole("epochs", epochs, least=0),
            "steps": steps_per_epoch or source.steps,
            "verbose": verbose,
            "validates": validation is not None,
        }
        progress = ProgbarLogger() if verbose else None
        listeners = CallbackList([callbacks, progress, history], self, params)
        Fit(self, source, validation, steps_per_epoch, class_weight, listeners).run(
            whole("initial_epoch", initial_epoch, least=0),
            epochs,
            validation_steps,
            whole("validation_freq", validation_freq),
        )
        return history

    def _split(self, source: Source, share: float) -> tuple[Arrays, Arrays]:
        if not isinstance(source, Arrays):
            raise SchussError("A Dataset cannot be split. Pass validation_data instead.")
        truth, classes = Passes(self).examples(Chunk(source.x, source.y, source.weight)).truth, None
        if truth is not None and self.compiled_loss().is_classification:
            classes = classes_of(truth, math.prod(self.stack.output_shape))
        return source.split(share, classes, np.random.default_rng([self.seed, 2]))

    @checks_keywords
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """One step on these rows. Gives their loss and metrics before the step."""
        passes, tally, rows = Passes(self, class_weight), Tally(), count_rows(x)
        if not rows:
            raise SchussError("There are no rows to train on.")
        try:
            passes.learn(Chunk(x, y, sample_weight, np.arange(rows), rows), tally)
        finally:
            passes.show_averages()
        return as_scores(passes.logs(tally), return_dict)

    def reset_metrics(self) -> None:
        """For Keras's training loops. There is nothing to reset: a call scores its own rows."""

    # Scores and predictions

    @checks_keywords
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """The loss, or a list of the loss and the metrics, over all rows or `steps` batches.

        The data is as for `fit`. With `return_dict`, the scores come by name.
        """
        listeners = CallbackList(callbacks, self, {"verbose": verbose})
        listeners.call("on_test_begin", {})
        logs = Passes(self).score(as_source(x, y, sample_weight, batch_size), optional_steps(steps))
        listeners.call("on_test_end", logs)
        return as_scores(logs, return_dict)

    @checks_keywords
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    @checks_keywords
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
        *,
        threads: int | None = None,
    ) -> np.ndarray:
        """float32 outputs, a row for each row of x. Several threads may call this at once."""
        if threads is not None:
            thread_count(threads)  # A wrong value is refused, however few the rows.
        is_plain = batch_size is steps is callbacks is None
        threads = self.threads if threads is None else threads
        if is_plain and (few := self.stack.predict_few(x, threads)) is not None:
            return few
        passes, source = Passes(self, threads=threads), as_source(x, None, None, batch_size)
        if callbacks is None:
            return passes.predict(source, optional_steps(steps))
        listeners = CallbackList(callbacks, self, {"verbose": verbose})
        listeners.call("on_predict_begin", {})
        outputs = passes.predict(source, optional_steps(steps))
        listeners.call("on_predict_end", {})
        return outputs

    def predict_on_batch(self, x: Any) -> np.ndarray:
        return self.predict(x)

    def __call__(self, x: Any, training: bool = False) -> np.ndarray:
        refuse_unsupported("Calling a network", training=training)
        return self.predict(x)

    # Files

    def to_state(self, include_optimizer: bool = True) -> dict[str, Any]:
        return saving.to_state(self, include_optimizer)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(name=str(state["name"]), seed=state["seed"])
        saving.from_state(model, state)
        return model

    @checks_keywords
    def save(
        self, filepath: storage.FilePath, overwrite: bool = True, *, include_optimizer: bool = True
    ) -> None:
        """With the optimiser, the file is a checkpoint from which training resumes exactly."""
        if not overwrite and storage.as_path(filepath).exists():
            raise SchussError(f"{filepath} exists already, and overwrite is False.")
        storage.save(filepath, saving.KIND, self.to_state(include_optimizer))

    @checks_keywords
    def save_weights(self, filepath: storage.FilePath, overwrite: bool = True) -> None:
        self.save(filepath, overwrite, include_optimizer=False)

    @checks_keywords
    def load_weights(self, filepath: storage.FilePath) -> None:
        saving.load_weights(self, saving.load_model(filepath))

    def resume(self, filepath: storage.FilePath) -> None:
        """Take the weights, the optimiser's state and the place in training from a checkpoint."""
        saving.resume(self, filepath)


def check_precision(precision: str) -> None:
    if precision != "float32":
        raise SchussError(f'precision must be "float32", not {precision!r}.')


def optional_steps(steps: int | None) -> int | None:
    return None if steps is None else whole("The number of steps", steps)


def as_scores(logs: dict[str, float], as_dict: bool) -> Scores:
    return logs if as_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]
