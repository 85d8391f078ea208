"""Dense layers, activations, dropout and the residual block."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from schuss.engine import activations as formulas
from schuss.engine.parameters import Kernel
from schuss.errors import SchussError
from schuss.nn import activations, initializers, regularizers
from schuss.nn.arguments import number, refuse_unsupported, whole
from schuss.nn.layers.base import Layer, Shape, Supply, check_last_axis, weight_named

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph


class Activation(Layer):
    """Applies one of `nn.activations`, given as itself or by name."""

    def __init__(self, activation: Any, **options: Any) -> None:
        super().__init__(**options)
        self.parameter: float | None = None
        if isinstance(activation, Activation):  # as in Dense(64, activation=LeakyReLU(0.1))
            self.parameter, activation = activation.parameter, activation.activation
        self.activation: activations.ActivationFunction = activations.get(activation)

    @property
    def formula(self) -> formulas.Activation:
        formula = self.activation.formula
        return formula if self.parameter is None else formula._replace(parameter=self.parameter)

    def build(self, shape: Shape, supply: Supply) -> Shape:
        if self.activation is activations.softmax and self.flat_width(shape) == 1:
            raise SchussError('The softmax of one unit is always 1. Use activation="sigmoid".')
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return graph.activate(x, self.formula)

    def add_raw(self, graph: "Graph", x: "Node") -> "Node":
        """Everything but the activation, for a loss that works on raw scores."""
        return x

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        if isinstance(config.get("activation"), activations.ActivationFunction):
            config["activation"] = self.activation.__name__
        return config


class ReLU(Activation):
    """max(x, negative_slope * x). `max_value` and `threshold` must keep their defaults."""

    def __init__(
        self,
        max_value: None = None,
        negative_slope: float = 0.0,
        threshold: float = 0.0,
        **options: Any,
    ) -> None:
        refuse_unsupported("ReLU", max_value=max_value, threshold=threshold)
        super().__init__("leaky_relu" if negative_slope else "relu", **options)
        self.parameter = number("negative_slope", negative_slope)


class LeakyReLU(Activation):
    """x, or negative_slope * x below 0. `alpha` is Keras 2's name for the slope."""

    def __init__(
        self, negative_slope: float = 0.3, *, alpha: float | None = None, **options: Any
    ) -> None:
        super().__init__("leaky_relu", **options)
        self.parameter = number("negative_slope", negative_slope if alpha is None else alpha)


class ELU(Activation):
    """x, or alpha * (exp(x) - 1) below 0."""

    def __init__(self, alpha: float = 1.0, **options: Any) -> None:
        super().__init__("elu", **options)
        self.parameter = number("alpha", alpha)


class Softmax(Activation):
    def __init__(self, axis: int = -1, **options: Any) -> None:
        check_last_axis(self, axis)
        super().__init__("softmax", **options)


class Dense(Activation):
    """activation(x @ kernel + bias), from flat rows to `units` outputs.

    The kernel's shape is (inputs, units). Activations, initialisers and regularisers are objects or
    names. `activity_regularizer` and the constraints must be None.
    """

    kernel, bias = weight_named("kernel"), weight_named("bias")

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: None = None,
        kernel_constraint: None = None,
        bias_constraint: None = None,
        **options: Any,
    ) -> None:
        refuse_unsupported(
            "Dense",
            activity_regularizer=activity_regularizer,
            kernel_constraint=kernel_constraint,
            bias_constraint=bias_constraint,
        )
        super().__init__(activation, **options)
        self.units, self.use_bias = whole("units", units), use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)
        self.bias_regularizer = regularizers.get(bias_regularizer)

    def build(self, shape: Shape, supply: Supply) -> Shape:
        output = super().build((self.units,), supply)
        kernel = supply((self.flat_width(shape), self.units), self.kernel_initializer)
        self.add_weight("kernel", kernel, self.kernel_regularizer, kind=Kernel)
        if self.use_bias:
            self.add_weight("bias", supply(output, self.bias_initializer), self.bias_regularizer)
        return output

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return self._add(graph, x, self.formula)

    def add_raw(self, graph: "Graph", x: "Node") -> "Node":
        return self._add(graph, x, formulas.LINEAR)

    def _add(self, graph: "Graph", x: "Node", activation: formulas.Activation) -> "Node":
        kernel, bias = self.own_weights["kernel"], self.own_weights.get("bias")
        assert isinstance(kernel, Kernel)
        return graph.activate(graph.dense(x, kernel, bias), activation, overwrite=True)


class Dropout(Layer):
    """In training, sets the share `rate` of its inputs to 0 and scales up the rest.

    The network's seed decides which, so `seed` is ignored. `noise_shape` must be None.
    """

    def __init__(
        self, rate: float, noise_shape: None = None, seed: int | None = None, **options: Any
    ) -> None:
        refuse_unsupported("Dropout", noise_shape=noise_shape)
        super().__init__(**options)
        self.rate = number("rate", rate, below=1)

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return graph.dropout(x, self.rate)


class Residual(Layer):
    """x + f(x), where f is the given layers in turn."""

    def __init__(self, layers: Sequence[Layer], **options: Any) -> None:
        super().__init__(**options)
        self.contain(as_layers(layers))

    def build(self, shape: Shape, supply: Supply) -> Shape:
        output = shape
        for layer in self.layers:
            output = layer.connect(output, supply)
        if output != shape:
            raise SchussError(
                f"The layers of {self.title} must keep the shape {shape}, not give {output}."
            )
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        skipped, y = graph.branch(x)
        for layer in self.layers:
            y = layer.add_to(graph, y)
        return graph.add(skipped, y)


def as_layers(given: Any) -> list[Layer]:
    if not isinstance(given, list | tuple) or not all(isinstance(each, Layer) for each in given):
        raise SchussError(f"Expected a list of schuss.nn layers, not {given!r}.")
    return list(given)
