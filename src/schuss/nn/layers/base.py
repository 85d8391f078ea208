"""What every layer has: a shape, weights, and a way to add itself to the engine's graph."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.parameters import AVERAGE, WEIGHTS, Parameter
from schuss.errors import SchussError
from schuss.nn import regularizers
from schuss.nn.arguments import as_numbers, number, whole
from schuss.nn.registry import Configurable

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph

Shape = tuple[int, ...]
# Gives a new weight's values from its shape and initialiser: drawn afresh, or read from a file.
Supply = Callable[[Shape, Any], np.ndarray]


def as_shape(given: Any) -> Shape:
    sizes = given if isinstance(given, tuple | list) else [given]
    return tuple(whole("Each size of a shape", size) for size in sizes) or (1,)


class HasWeights:
    """Keras's access to the weights of a layer or a network, in Keras's order and shapes."""

    @property
    def parameters(self) -> list[Parameter]:
        raise NotImplementedError

    def count_params(self) -> int:
        return sum(math.prod(parameter.shape) for parameter in self.parameters)

    @property
    def weights(self) -> list[np.ndarray]:
        return read_only(self.parameters)

    @property
    def trainable_weights(self) -> list[np.ndarray]:
        return read_only(each for each in self.parameters if each.trainable)

    @property
    def non_trainable_weights(self) -> list[np.ndarray]:
        return read_only(each for each in self.parameters if not each.trainable)

    variables, trainable_variables = weights, trainable_weights

    def get_weights(self) -> list[np.ndarray]:
        """Copies that may be changed."""
        return [parameter.read() for parameter in self.parameters]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Replace all of them, or none."""
        parameters = self.parameters
        if len(weights) != len(parameters):
            raise SchussError(f"Expected {len(parameters)} arrays of weights, not {len(weights)}.")
        arrays = list(map(checked_weights, weights, (each.shape for each in parameters)))
        for parameter, array in zip(parameters, arrays, strict=True):
            if not parameter.is_finite():
                parameter.slots[WEIGHTS] = 0  # A divergence reaches the padding too.
            parameter.write(array)
            if parameter.owner is not None and parameter.owner.use_ema:
                parameter.write(array, AVERAGE)


class Layer(HasWeights, Configurable):
    """What all layers share. Each takes these arguments by keyword.

    Args:
        name: by default from the class, as in "dense" and "dense_1".
        trainable: False freezes the weights. It can be set later, too.
        rate_factor: multiplies the learning rate of the layer's own weights.
        input_shape: of one row, so that a first layer has weights before it sees data.
        input_dim: the same, for flat rows.
        dtype: only float32.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        trainable: bool = True,
        rate_factor: float = 1.0,
        input_shape: Any = None,
        input_dim: int | None = None,
        dtype: Any = None,
    ) -> None:
        if dtype not in (None, "float32", np.float32):
            raise SchussError(f"Layers work in float32, not in {dtype!r}.")
        self.name = name
        self.rate_factor = number("rate_factor", rate_factor)
        self.layers: list[Layer] = []  # those inside this one
        self.own_weights: dict[str, Parameter] = {}
        self.statistics: set[str] = set()  # weights that no gradient changes
        self.trainable = trainable
        declared = input_dim if input_shape is None else input_shape
        self.input_shape = None if declared is None else as_shape(declared)
        self.output_shape: Shape | None = None

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self._trainable = bool(trainable)
        for layer in self.layers:
            layer.trainable = trainable
        for name, parameter in self.own_weights.items():
            parameter.trainable = self._trainable and name not in self.statistics

    def contain(self, layers: list["Layer"]) -> None:
        if self.rate_factor != 1:
            raise SchussError(f"Give rate_factor to the layers inside {self.title}.")
        self.layers = layers
        if not self.trainable:
            self.trainable = False  # which freezes those inside

    def connect(self, shape: Shape, supply: Supply) -> Shape:
        """Make the weights for inputs of this shape, unless they exist. Give the output's shape."""
        if self.input_shape not in (None, shape):
            raise SchussError(
                f"{self.title} takes inputs of shape {self.input_shape}, not {shape}."
            )
        if self.output_shape is None:
            self.output_shape = self.build(shape, supply)
            self.input_shape = shape
        return self.output_shape

    def build(self, shape: Shape, supply: Supply) -> Shape:
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        raise SchussError(
            f"{self.title} is not one of Schuss's layers, so the engine cannot run it."
        )

    def add_weight(
        self,
        name: str,
        values: np.ndarray,
        regularizer: regularizers.L1L2 | None = None,
        *,
        kind: type[Parameter] = Parameter,
        is_statistic: bool = False,
    ) -> Parameter:
        penalty = regularizers.get(regularizer)
        if is_statistic:
            self.statistics.add(name)
        trainable = self.trainable and not is_statistic
        self.own_weights[name] = kind(
            values, l1=penalty.l1, l2=penalty.l2, trainable=trainable, rate_factor=self.rate_factor
        )
        return self.own_weights[name]

    def flat_width(self, shape: Shape) -> int:
        if len(shape) > 1:
            raise SchussError(
                f"{self.title} needs flat rows, not the shape {shape}. Put Flatten() before it."
            )
        if not shape[0]:
            raise SchussError(f"{self.title} is given rows with no columns.")
        return shape[0]

    @property
    def title(self) -> str:
        return type(self).__name__ + (f" {self.name!r}" if self.name else "")

    def walk(self) -> Iterator["Layer"]:
        yield self
        for layer in self.layers:
            yield from layer.walk()

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for layer in self.walk() for parameter in layer.own_weights.values()]

    def __call__(self, x: Any) -> np.ndarray:
        """The layer's output for an array of rows, as it would be in `predict`."""
        from schuss.nn.sequential import Sequential

        if isinstance(x, Layer):
            raise SchussError(
                "Layers cannot be called on one another, as in Keras's functional API. List them "
                "in Sequential([...]), and use Residual([...]) for a skip connection."
            )
        names = {layer: layer.name for layer in self.walk()}
        try:
            return Sequential([self]).predict(x)
        finally:  # The network that the layer joins later chooses its name.
            for layer, name in names.items():
                layer.name = name

    def get_config(self) -> dict[str, Any]:
        """Once there are weights, how they started no longer matters."""
        config = super().get_config() | {"name": self.name, "trainable": self.trainable}
        is_built = self.output_shape is not None
        return {
            k: v
            for k, v in config.items()
            if k != "dtype" and not (is_built and k.endswith(("initializer", "weights")))
        }


def check_last_axis(layer: Layer, axis: int) -> None:
    if axis not in (-1, 1):
        raise SchussError(f"{type(layer).__name__} works on flat rows, so axis must be -1.")


def read_only(parameters: Iterable[Parameter]) -> list[np.ndarray]:
    """Copies that refuse to be changed, since a change would not reach the network."""
    arrays = [parameter.read() for parameter in parameters]
    for array in arrays:
        array.flags.writeable = False
    return arrays


def weight_named(name: str) -> Any:
    """A property for one of a layer's weights. It is None if the layer has no such weight yet."""
    return property(
        lambda layer: read_only([layer.own_weights[name]])[0] if name in layer.own_weights else None
    )


def checked_weights(given: Any, shape: Shape) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = as_numbers("Each array of weights", given).astype(np.float32, copy=False)
    if array.shape != shape:
        raise SchussError(f"Expected weights of shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise SchussError(f"The weights of shape {shape} are not all finite.")
    return array
