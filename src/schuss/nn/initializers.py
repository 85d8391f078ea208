"""Starting values for weights, under Keras's names."""

import math
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.nn.registry import Configurable, Registry

Shape = tuple[int, ...]

_TRUNCATED_DEVIATION = 0.8796256610342398  # of a unit normal cut off at -2 and 2


class Initializer(Configurable):
    """Called as `initializer(shape, rng)`. One with a `seed` of its own ignores `rng`."""

    seed: int | None = None

    def __call__(self, shape: Shape, rng: np.random.Generator | None = None) -> np.ndarray:
        if self.seed is not None or rng is None:
            rng = np.random.default_rng(self.seed)
        return np.ascontiguousarray(self.draw(tuple(shape), rng), dtype=np.float32)

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError


class Constant(Initializer):
    """One value, or an array that broadcasts to the weights."""

    def __init__(self, value: Any = 0.0) -> None:
        self.value = value

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        try:
            return np.full(shape, self.value)
        except ValueError as error:
            raise SchussError(
                f"A constant of shape {np.shape(self.value)} cannot fill weights of shape {shape}."
            ) from error


class Zeros(Constant):
    def __init__(self) -> None:
        super().__init__(0.0)


class Ones(Constant):
    def __init__(self) -> None:
        super().__init__(1.0)


class Identity(Initializer):
    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return self.gain * np.eye(*_matrix(self, shape))


class RandomUniform(Initializer):
    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(self.minval, self.maxval, shape)


class RandomNormal(Initializer):
    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.mean, self.stddev, shape)


class TruncatedNormal(RandomNormal):
    """A normal whose values beyond two standard deviations are drawn again."""

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        values = rng.standard_normal(shape)
        while (far := np.abs(values) > 2).any():
            values[far] = rng.standard_normal(np.count_nonzero(far))
        return self.mean + self.stddev * values


class Orthogonal(Initializer):
    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        self.gain, self.seed = gain, seed

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        rows, columns = _matrix(self, shape)
        q, r = np.linalg.qr(rng.standard_normal((max(shape), min(shape))))
        q *= np.sign(np.diag(r))  # QR's choice of signs would bias the draw
        return self.gain * (q if rows >= columns else q.T)


class VarianceScaling(Initializer):
    """A variance of `scale` over the number of inputs, of outputs, or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
    ) -> None:
        distributions = ("uniform", "normal", "truncated_normal", "untruncated_normal")
        modes = ("fan_in", "fan_out", "fan_avg")
        if not scale > 0 or mode not in modes or distribution not in distributions:
            raise SchussError(
                f"VarianceScaling needs a positive scale, a mode in {modes} and a distribution in "
                f"{distributions}, but got {scale!r}, {mode!r} and {distribution!r}."
            )
        self.scale, self.mode, self.distribution, self.seed = scale, mode, distribution, seed

    def draw(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        field = math.prod(shape[:-2])
        inputs, outputs = field * shape[max(len(shape) - 2, 0)], field * shape[-1]
        fans = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}
        deviation = math.sqrt(self.scale / max(fans[self.mode], 1))
        if self.distribution == "uniform":
            return rng.uniform(-1, 1, shape) * (deviation * math.sqrt(3))
        if self.distribution == "untruncated_normal":
            return rng.normal(0, deviation, shape)
        return TruncatedNormal(0, deviation / _TRUNCATED_DEVIATION).draw(shape, rng)


class GlorotUniform(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1, "fan_avg", "uniform", seed)


class GlorotNormal(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1, "fan_avg", "truncated_normal", seed)


class HeUniform(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2, "fan_in", "uniform", seed)


class HeNormal(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(2, "fan_in", "truncated_normal", seed)


class LecunUniform(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1, "fan_in", "uniform", seed)


class LecunNormal(VarianceScaling):
    def __init__(self, seed: int | None = None) -> None:
        super().__init__(1, "fan_in", "truncated_normal", seed)


# Keras programs use either spelling.
zeros, ones, constant, orthogonal = Zeros, Ones, Constant, Orthogonal
random_uniform, random_normal, truncated_normal = RandomUniform, RandomNormal, TruncatedNormal
glorot_uniform, he_uniform, lecun_uniform = GlorotUniform, HeUniform, LecunUniform
glorot_normal, he_normal, lecun_normal = GlorotNormal, HeNormal, LecunNormal


def _matrix(initializer: Initializer, shape: Shape) -> tuple[int, int]:
    if len(shape) != 2:
        raise SchussError(f"{initializer!r} makes a matrix, not weights of shape {shape}.")
    return shape[0], shape[1]


_KINDS = (
    *(Zeros, Ones, Identity, Orthogonal, RandomUniform, RandomNormal, TruncatedNormal),
    *(VarianceScaling, GlorotUniform, GlorotNormal, HeUniform, HeNormal, LecunUniform, LecunNormal),
)
_REGISTRY = Registry("initializer", Initializer, _KINDS, uniform=RandomUniform, normal=RandomNormal)


def get(given: Any) -> Initializer:
    """As in Keras, None stands for Glorot's uniform."""
    return GlorotUniform() if given is None else _REGISTRY.get(given)
