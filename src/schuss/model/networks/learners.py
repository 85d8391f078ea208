"""Networks inside a `Model`: the default ensemble, and one network of the user's design."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from schuss.encoded import Encoded
from schuss.features import Layout
from schuss.nn import Sequential, tabular
from schuss.nn.layers import Columns
from schuss.nn.tabular.ensemble import member_predictions


@dataclass(frozen=True)
class EnsembleLearner:
    kind: ClassVar[str] = "ensemble"

    ensemble: tabular.Ensemble

    @property
    def is_average(self) -> bool:
        return len(self.ensemble.members) > 1

    @property
    def description(self) -> str:
        count = len(self.ensemble.members)
        return f"an ensemble of {count} networks" if count > 1 else "one network"

    @property
    def curves(self) -> dict[str, list[float]]:
        return {f"network {at}": curve for at, curve in enumerate(self.ensemble.curves, 1) if curve}

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        return self.ensemble.predict(encoded, threads)

    def disagreement(self, encoded: Encoded, threads: int | None) -> float:
        """The root mean square distance of the members' values from their average."""
        whole, shares = self.ensemble, self.ensemble.shares
        values = np.array(
            [member_predictions(member, encoded, 0, threads) for member in whole.members]
        )
        return whole.scale * math.sqrt(np.mean(shares @ (values - shares @ values) ** 2))

    def check(self, layout: Layout, classes: int) -> None:
        if self.ensemble.classes != classes:
            raise ValueError("the networks do not have the target's classes")
        for member in self.ensemble.members:
            check_reads(member, layout)

    def to_state(self) -> dict[str, Any]:
        return self.ensemble.to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(tabular.Ensemble.from_state(state))


@dataclass(frozen=True)
class NetworkLearner:
    kind: ClassVar[str] = "network"

    network: Sequential
    classes: int
    centre: float = 0.0  # of the target
    scale: float = 1.0
    history: dict[str, list[Any]] = field(default_factory=dict)  # of its `fit`; losses are saved
    training: dict[str, Any] = field(default_factory=dict)  # its loss and so on, for `update`

    @property
    def description(self) -> str:
        return f"a network of {self.network.count_params():,} weights"

    @property
    def curves(self) -> dict[str, list[float]]:
        return {key: self.history[key] for key in ("loss", "val_loss") if key in self.history}

    def predict(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        stack, output = self.network.stack, None
        if encoded.sparse is None:
            output = stack.few_rows.outputs([stack], encoded.dense, encoded.codes, threads)
        if output is None:
            output = self.network.predict(encoded, verbose=0, threads=threads)
        return self.answers(output)

    def answers(self, output: np.ndarray) -> np.ndarray:
        """From the network's outputs."""
        output = output.astype(np.float64)
        if not self.classes:
            return output[:, 0] * self.scale + self.centre
        if not self.network.stack.gives_probabilities:
            return tabular.probabilities(output)
        if output.shape[1] == 1:
            return np.concatenate([1 - output, output], axis=1)
        return output / output.sum(axis=1, keepdims=True)

    def check(self, layout: Layout, classes: int) -> None:
        if self.classes != classes or self.network.output_shape[1:] not in output_shapes(classes):
            raise ValueError("the network's outputs do not match the target")
        check_reads(self.network, layout)

    def to_state(self) -> dict[str, Any]:
        network = self.network.to_state(include_optimizer=False)
        plain = {key: getattr(self, key) for key in ("classes", "centre", "scale", "training")}
        return {"network": network, "curves": self.curves, **plain}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        centre, scale = float(state["centre"]), float(state["scale"])
        if not math.isfinite(centre + scale):
            raise ValueError("the scale of the target is not finite")
        network = Sequential.from_state(state["network"])
        curves = {key: list(map(float, curve)) for key, curve in state["curves"].items()}
        return cls(network, int(state["classes"]), centre, scale, curves, dict(state["training"]))


def output_shapes(classes: int) -> list[tuple[int]]:
    return [(1,), (2,)] if classes == 2 else [(classes or 1,)]


def check_reads(network: Sequential, layout: Layout) -> None:
    """Raise ValueError unless the network's first layer takes rows of this layout."""
    reader = network.stack.reader
    if not isinstance(reader, Columns):
        raise ValueError("the network does not start with a layer that reads features")
    expected = ([len(each.levels) for each in part] for part in (layout.categories, layout.bags))
    if (reader.numbers, reader.levels_read, reader.tokens_read) != (len(layout.numbers), *expected):
        raise ValueError("the network's inputs do not match the features")
