"""`Sequential`, with Keras's methods, argument order and defaults."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from schuss import storage
from schuss.errors import SchussError, did_you_mean
from schuss.nn import losses, optimizers, saving, utils
from schuss.nn import metrics as metric_objects
from schuss.nn.arguments import number, refuse_unsupported, whole
from schuss.nn.callbacks import CallbackList, History, ProgbarLogger
from schuss.nn.dataset import Chunk, Dataset
from schuss.nn.examples import Arrays, classes_of, count_rows
from schuss.nn.fitting import Fit
from schuss.nn.layers import Input, Layer
from schuss.nn.layers.base import Shape, checked_weights, read_only, write_weights
from schuss.nn.layers.core import as_layers
from schuss.nn.passes import Passes, Source, Tally
from schuss.nn.stack import Stack
from schuss.nn.summary import summary_lines

Scores = float | list[float] | dict[str, float]


class Sequential:
    """Layers in a row. A `seed` fixes the starting weights, the shuffling and the dropout."""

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
        self.epochs_done = 0
        self.pass_start: int | None = None  # the step at which the pass over the data began
        self.was_loaded = self.was_resumed = False
        for layer in layers or ():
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
            try:
                stack.name_layers()
                if (shape := stack.input_shape or stack.layers[0].input_shape) is not None:
                    self.build((None, *shape))
            except SchussError:
                stack.layers.pop()
                raise

    def pop(self) -> Layer:
        self.stack.changed()
        return self.stack.layers.pop()

    def build(self, input_shape: Sequence[Any]) -> None:
        """Make the weights. The first size of the shape is the batch's, and is ignored."""
        made = len(self.stack.parameters)

        def draw(shape: Shape, initializer: Any) -> np.ndarray:
            nonlocal made
            made += 1  # A stream for each weight, so that the order of `add` and `build` is moot.
            return checked_weights(
                initializer(shape, np.random.default_rng([self.seed, 0, made])), shape
            )

        self.stack.connect(tuple(input_shape[1:]), draw)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.stack.layers if not isinstance(layer, Input)]

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        by_name = {str(layer.name): layer for layer in self.stack.walk()}
        if index is None and name not in by_name:
            raise SchussError(f"There is no layer named {name!r}.{did_you_mean(name, by_name)}")
        return by_name[str(name)] if index is None else self.layers[index]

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

    def count_params(self) -> int:
        return sum(math.prod(parameter.shape) for parameter in self.stack.built_parameters())

    def get_weights(self) -> list[np.ndarray]:
        """Copies, in Keras's order and shapes."""
        return [parameter.read() for parameter in self.stack.built_parameters()]

    @property
    def weights(self) -> list[np.ndarray]:
        return read_only(self.stack.parameters)

    @property
    def trainable_weights(self) -> list[np.ndarray]:
        return read_only(each for each in self.stack.parameters if each.trainable)

    @property
    def non_trainable_weights(self) -> list[np.ndarray]:
        return read_only(each for each in self.stack.parameters if not each.trainable)

    variables, trainable_variables = weights, trainable_weights

    def set_weights(self, weights: Sequence[Any]) -> None:
        write_weights(self.stack.built_parameters(), weights)

    def named_weights(self) -> dict[str, np.ndarray]:
        return {
            f"{layer.name}/{name}": parameter.read()
            for layer in self.stack.walk()
            for name, parameter in layer.own_weights.items()
        }

    def summary(self, *, print_fn: Callable[[str], Any] | None = None, **layout: Any) -> None:
        """Print the layers. Keras's options for the table's layout do nothing."""
        (print_fn or print)("\n".join([f"Model: {self.name}", *summary_lines(self.stack)]))

    # Training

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
        """Choose the optimiser, the loss and the metrics. Keras's execution options do nothing."""
        check_precision(precision)
        refuse_unsupported("compile", loss_weights=loss_weights)
        chosen: list[metric_objects.Metric] = []
        for given in (metrics, weighted_metrics):
            for each in given if isinstance(given, list | tuple) else [given] if given else []:
                metric = copy.copy(metric_objects.get(each))
                taken = {"loss", *(other.name for other in chosen)}
                numbered = (f"{metric.name}_{count}" for count in itertools.count(1))
                metric.name = next(
                    n for n in itertools.chain([metric.name], numbered) if n not in taken
                )
                chosen.append(metric)
        loss = loss[0] if isinstance(loss, list | tuple) and len(loss) == 1 else loss
        self.loss, self.optimizer = losses.get(loss), optimizers.get(optimizer)
        self.metrics, self.threads = chosen, self.threads if threads is None else threads

    def compiled_loss(self) -> losses.Loss:
        if self.loss is None:
            raise SchussError("Call compile(optimizer, loss) before training or evaluating.")
        return self.loss

    def compiled_optimizer(self) -> optimizers.Optimizer:
        self.compiled_loss()
        assert self.optimizer is not None
        return self.optimizer

    @property
    def metrics_names(self) -> list[str]:
        return ["loss", *(metric.name for metric in self.metrics)]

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
        """Train from epoch `initial_epoch` up to `epochs`. Fitting again continues."""
        loss = self.compiled_loss()
        source = as_source(x, y, sample_weight, batch_size, shuffle)
        validation = None
        if validation_data is not None:
            validation = as_validation(validation_data, validation_batch_size or batch_size)
        elif number("validation_split", validation_split, below=1):
            if not isinstance(source, Arrays):
                raise SchussError("A Dataset cannot be split. Pass validation_data instead.")
            truth = Passes(self).examples(Chunk(x, y, sample_weight, None)).truth
            assert truth is not None
            outputs = math.prod(self.stack.output_shape)
            classes = classes_of(truth, outputs) if loss.is_classification else None
            source, validation = source.split(
                validation_split, classes, np.random.default_rng([self.seed, 2])
            )
        steps_per_epoch, validation_steps = map(optional_steps, (steps_per_epoch, validation_steps))
        given = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
        self.history = history = History()
        params = {
            "epochs": whole("epochs", epochs, least=0),
            "steps": steps_per_epoch or source.steps,
            "verbose": verbose,
            "validates": validation is not None,
        }
        listeners = CallbackList(
            [*given, ProgbarLogger() if verbose else None, history], self, params
        )
        Fit(self, source, validation, steps_per_epoch, class_weight, listeners).run(
            whole("initial_epoch", initial_epoch, least=0),
            epochs,
            validation_steps,
            whole("validation_freq", validation_freq),
        )
        return history

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """One step on these rows. Gives their loss and metrics before the step."""
        passes, tally, rows = (
            Passes(self, class_weight),
            Tally(),
            whole("The number of rows", count_rows(x)),
        )
        passes.learn(Chunk(x, y, sample_weight, np.arange(rows)), rows, tally)
        return as_scores(passes.logs(tally), return_dict)

    def reset_metrics(self) -> None:
        """There is nothing to reset: each call scores only its own rows."""

    # Scores and predictions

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
        """The loss, or a list of the loss and the metrics, over all rows."""
        listeners = CallbackList(callbacks, self, {"verbose": verbose})
        listeners.on_test_begin()
        logs = Passes(self).score(as_source(x, y, sample_weight, batch_size), optional_steps(steps))
        listeners.on_test_end(logs)
        return as_scores(logs, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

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
        listeners = CallbackList(callbacks, self, {"verbose": verbose})
        listeners.on_predict_begin()
        outputs = Passes(self, threads=threads).predict(
            as_source(x, None, None, batch_size), optional_steps(steps)
        )
        listeners.on_predict_end()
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

    def save(
        self, filepath: storage.FilePath, overwrite: bool = True, *, include_optimizer: bool = True
    ) -> None:
        """With the optimiser, the file is a checkpoint from which training resumes exactly."""
        if not overwrite and Path(filepath).exists():
            raise SchussError(f"{filepath} exists already, and overwrite is False.")
        storage.save(filepath, saving.KIND, self.to_state(include_optimizer))

    def save_weights(self, filepath: storage.FilePath, overwrite: bool = True) -> None:
        self.save(filepath, overwrite, include_optimizer=False)

    def load_weights(self, filepath: storage.FilePath) -> None:
        saving.load_weights(self, read_state(filepath))

    def resume(self, filepath: storage.FilePath) -> None:
        """Take the weights, the optimiser's state and the place in training from a checkpoint."""
        state = read_state(filepath)
        if "training" not in state:
            raise SchussError(
                f"{filepath} was saved without its optimiser, so training cannot resume."
            )
        saving.resume(self, state)


def read_state(filepath: storage.FilePath) -> dict[str, Any]:
    return saving.load_model(filepath).to_state()


def check_precision(precision: str) -> None:
    if precision != "float32":
        raise SchussError(f'precision must be "float32", not {precision!r}.')


def optional_steps(steps: int | None) -> int | None:
    return None if steps is None else whole("The number of steps", steps)


def as_source(x: Any, y: Any, weight: Any, batch_size: int | None, shuffle: bool = False) -> Source:
    size = 32 if batch_size is None else whole("batch_size", batch_size)
    if isinstance(x, Iterator):
        x = Dataset.from_generator(x)
    if isinstance(x, Dataset | Arrays) and (y is not None or weight is not None):
        raise SchussError(
            "A Dataset or generator gives its own targets and weights: omit them here."
        )
    if isinstance(x, Dataset):
        return x if x.batch_size else x.batch(size)
    return replace(
        x if isinstance(x, Arrays) else Arrays(x, y, weight), batch_size=size, shuffle=shuffle
    )


def as_validation(data: Any, batch_size: int | None) -> Source:
    if not isinstance(data, tuple | list):
        return as_source(data, None, None, batch_size)
    if len(data) not in (2, 3):
        raise SchussError("validation_data must be (x, y), (x, y, weight) or a Dataset.")
    x, y, weight = (*data, None)[:3]
    return as_source(x, y, weight, batch_size)


def as_scores(logs: dict[str, float], as_dict: bool) -> Scores:
    return logs if as_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]
