"""Layers that scale and shift: learned, fixed, or by the statistics of a row or a batch."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from schuss.engine.parameters import Parameter
from schuss.errors import SchussError
from schuss.nn import initializers, regularizers
from schuss.nn.arguments import as_numbers, number
from schuss.nn.data.arrays import as_inputs
from schuss.nn.data.blocks import Block
from schuss.nn.data.dataset import Dataset
from schuss.nn.layers.base import Layer, Shape, Supply, check_last_axis

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph

ZEROS, ONES = initializers.Zeros(), initializers.Ones()
FINEST_SPREAD = 1e-5  # of the mean; at that, float32 has about 100 values in a standard deviation


class Scale(Layer):
    """A learned factor for each input, starting at 1: a soft selection of features."""

    def build(self, shape: Shape, supply: Supply) -> Shape:
        self.add_weight("factors", supply((self.flat_width(shape),), ONES))
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return graph.scale_and_shift(x, self.own_weights["factors"])


class Rescaling(Layer):
    """x * scale + offset, with fixed numbers: one for all columns, or one for each."""

    def __init__(self, scale: ArrayLike, offset: ArrayLike = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.scale, self.offset = scale, offset

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        scale, offset = (
            Parameter(initializers.Constant(each)((x.width,)), trainable=False)
            for each in (self.scale, self.offset)
        )
        return graph.scale_and_shift(x, scale, offset)


class Normalization(Layer):
    """Standardises each column by the `mean` and `variance` given, or found by `adapt`.

    With `axis=None`, all the columns share one mean and one variance.
    """

    def __init__(
        self,
        axis: int | None = -1,
        mean: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        check_last_axis(self, -1 if axis is None else axis)
        super().__init__(**options)
        self.pools_columns = axis is None
        self.moments = None if mean is None or variance is None else (mean, variance)

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self._moments()[0])

    @property
    def variance(self) -> np.ndarray:
        return np.asarray(self._moments()[1])

    def _moments(self) -> Any:
        moments = self.weights or self.moments
        if moments is None or not np.any(moments[1]):
            raise SchussError("Call adapt(x_train) on Normalization before using it.")
        return moments

    def adapt(self, data: Any) -> None:
        """Give it the training rows only: an array, a data frame or a finite Dataset."""
        if isinstance(data, Dataset):
            if data.endless:
                raise SchussError("Normalization.adapt needs a Dataset that ends. Use take().")
            parts = [Block(as_inputs(each.x, None), each.order) for each in data.chunks(seed=0)]
            data = np.concatenate([part.gather() for part in parts] or [[]])
        given = as_numbers("The data for adapt", as_inputs(data, None))
        rows = given.astype(float).reshape(len(given), -1 if given.size else 0)
        if not (rows.size and np.isfinite(rows).all()):
            raise SchussError("Normalization.adapt needs rows of finite numbers.")
        axis = None if self.pools_columns else 0
        mean, variance, varies = rows.mean(axis), rows.var(axis), np.ptp(rows, axis) > 0
        blurred = varies & (np.sqrt(variance) < FINEST_SPREAD * np.abs(mean))
        if blurred.any() and given.dtype != np.float32:
            raise SchussError(
                f"Column {np.argmax(blurred)} varies too little for its size: in float32, its rows "
                "would look alike. Subtract its mean before giving it to the network."
            )
        self.moments = (mean, np.where(varies, variance, 1))  # a constant is only centred
        self.input_shape = self.input_shape or rows.shape[1:]
        if self.own_weights:
            self.set_weights([np.broadcast_to(each, rows.shape[1:]) for each in self.moments])

    def build(self, shape: Shape, supply: Supply) -> Shape:
        width = self.flat_width(shape)
        # With no variance at all, the layer is still waiting for `adapt` or `set_weights`.
        for name, values in zip(("mean", "variance"), self.moments or (0, 0), strict=True):
            moment = supply((width,), initializers.Constant(values))
            self.add_weight(name, moment, is_statistic=True)
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        self._moments()
        moments = self.own_weights["mean"], self.own_weights["variance"]
        return graph.standardise_columns(x, 1e-14, moments, None)


class _LearnedNormalization(Layer):
    def __init__(
        self,
        axis: int,
        epsilon: float,
        center: bool,
        scale: bool,
        *,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        **options: Any,
    ) -> None:
        check_last_axis(self, axis)
        super().__init__(**options)
        self.epsilon = number("epsilon", epsilon, positive=True)
        wanted = [
            (scale, "gamma", gamma_initializer, gamma_regularizer),
            (center, "beta", beta_initializer, beta_regularizer),
        ]
        self.learned = {
            name: (initializers.get(initializer), regularizers.get(regularizer))
            for is_wanted, name, initializer, regularizer in wanted
            if is_wanted
        }

    def build(self, shape: Shape, supply: Supply) -> Shape:
        self.flat_width(shape)
        for name, (initializer, regularizer) in self.learned.items():
            self.add_weight(name, supply(shape, initializer), regularizer)
        return shape

    def scale_and_shift(self, graph: "Graph", x: "Node") -> "Node":
        gamma, beta = self.own_weights.get("gamma"), self.own_weights.get("beta")
        return graph.scale_and_shift(x, gamma, beta)


class LayerNormalization(_LearnedNormalization):
    """Standardises each row, and then multiplies by a learned gamma and adds a learned beta.

    `scale=False` leaves out gamma, and `center=False` beta. Each takes an initialiser and a
    regulariser by keyword, as in `gamma_initializer` and `beta_regularizer`.
    """

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(axis, epsilon, center, scale, **options)

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        return self.scale_and_shift(graph, graph.standardise_rows(x, self.epsilon))


class BatchNormalization(_LearnedNormalization):
    """Standardises each column, and then applies gamma and beta as `LayerNormalization` does.

    In training it uses each batch's statistics. Otherwise, or if frozen, it uses their moving
    averages, which keep the share `momentum` of themselves at each step.
    """

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(axis, epsilon, center, scale, **options)
        self.momentum = number("momentum", momentum, below=1)

    def build(self, shape: Shape, supply: Supply) -> Shape:
        super().build(shape, supply)
        self.add_weight("moving_mean", supply(shape, ZEROS), is_statistic=True)
        self.add_weight("moving_variance", supply(shape, ONES), is_statistic=True)
        return shape

    def add_to(self, graph: "Graph", x: "Node") -> "Node":
        moving = self.own_weights["moving_mean"], self.own_weights["moving_variance"]
        momentum = self.momentum if self.trainable else None
        return self.scale_and_shift(
            graph, graph.standardise_columns(x, self.epsilon, moving, momentum)
        )
