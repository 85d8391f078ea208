"""Layers in a row, joined to the engine: their weights, and the programs that run them."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from schuss.engine.settings import Objective, Optimiser
from schuss.errors import SchussError
from schuss.nn.few_rows import FewRows
from schuss.nn.layers import Activation, BatchNormalization, Layer
from schuss.nn.layers.base import Shape, Supply
from schuss.nn.layers.lookups import Reader
from schuss.nn.layers.shapes import ShapeOnly
from schuss.nn.names import default_name, numbered

if TYPE_CHECKING:
    from schuss.engine.buffers import Node
    from schuss.engine.graph import Graph
    from schuss.engine.program import Program
    from schuss.nn.examples import Examples

MOST_IDLE_PROGRAMS = 12


class Job(NamedTuple):
    """Everything that distinguishes one program of a network from another."""

    batch_size: int
    threads: int
    sparse_input: bool = False
    emits: bool = True
    objective: Objective | None = None
    raw_scores: bool = False
    optimiser: Optimiser | None = None


PREDICTING = Job(batch_size=1, threads=1)


class Stack:
    """Whoever changes `layers` calls `changed`, since what follows from them is kept."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.input_shape: Shape | None = None
        self.columns: list[str] | None = None  # the names of the inputs, if they came with names
        self.is_unchecked = False  # trained since the weights were last found to be finite
        self.changed()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": {}}  # programs hold addresses

    def changed(self) -> None:
        self._idle: dict[Any, Program] = {}
        self.few_rows = FewRows()
        self.every_layer = [inner for layer in self.layers for inner in layer.walk()]
        self.parameters = [parameter for layer in self.layers for parameter in layer.parameters]
        self.working_layers = [layer for layer in self.layers if not isinstance(layer, ShapeOnly)]
        first = next(iter(self.working_layers), None)
        self.reader = first if isinstance(first, Reader) else None  # it reads the input itself

    def has_diverged(self) -> bool:
        """A step's damage is in no loss until the next, and a sigmoid or a zero can hide it."""
        if self.is_unchecked:
            self.is_unchecked = not all(parameter.is_finite() for parameter in self.parameters)
        return self.is_unchecked

    @property
    def output_shape(self) -> Shape:
        self.require_built()
        return self.layers[-1].output_shape or ()

    def require_built(self) -> None:
        if not self.working_layers:
            raise SchussError("The network has no layers yet.")
        if self.input_shape is None:
            raise SchussError(
                "The network has no weights yet. Start it with Input(shape), or fit it first."
            )

    @property
    def last_activation(self) -> str:
        last = self.working_layers[-1]
        return last.formula.name if isinstance(last, Activation) else "linear"

    @property
    def gives_probabilities(self) -> bool:
        return self.last_activation in ("sigmoid", "softmax")

    def connect(self, shape: Shape, supply: Supply) -> None:
        output = shape
        for layer in self.layers:
            output = layer.connect(output, supply)
        self.input_shape = shape
        self.changed()

    def name_layers(self) -> None:
        """As Keras does: dense, dense_1, and so on."""
        taken = [layer.name for layer in self.every_layer if layer.name]
        unnamed = [layer for layer in dict.fromkeys(self.every_layer) if not layer.name]
        names = numbered([*taken, *(default_name(type(layer)) for layer in unnamed)])
        for layer, name in zip(unnamed, names[len(taken) :], strict=True):
            layer.name = name

    @property
    def layers_by_name(self) -> dict[str, Layer]:
        """Layers from different networks may share a name. The later ones get a number here."""
        names = numbered(str(layer.name) for layer in self.every_layer)
        return dict(zip(names, self.every_layer, strict=True))

    def add_to(self, graph: "Graph", job: Job = PREDICTING) -> "Node":
        layers, reader = list(self.working_layers), self.reader
        if reader is not None:
            x, layers = reader.read(graph), layers[1:]
        else:
            x = graph.input_node(math.prod(self.input_shape or ()))
            x = graph.read_sparse(x) if job.sparse_input else graph.read_numbers(x)
        last = layers.pop() if job.raw_scores else None
        for layer in layers:
            x = layer.add_to(graph, x)
        outputs = x
        if isinstance(last, Activation):
            x = last.add_raw(graph, x)
            outputs = graph.activate(x.detached(), last.formula) if job.emits else x
        if job.emits:
            graph.emit(outputs)
        return x

    def predict_few(self, x: Any, threads: int | None) -> np.ndarray | None:
        """The outputs, if x is a few rows that need no conversion."""
        is_plain = type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind == "f"
        if not is_plain or self.reader or not self.working_layers or self.has_diverged():
            return None
        outputs = self.few_rows.outputs([self], x, None, threads)
        return None if outputs is None else outputs.reshape(len(x), *self.output_shape)

    def new_program(self, job: Job) -> "Program":
        from schuss.engine.program import Program  # loads Numba

        uses_batch_statistics = job.optimiser is not None and any(
            isinstance(each, BatchNormalization) and each.trainable for each in self.every_layer
        )
        return Program(
            lambda graph: self.add_to(graph, job),
            job.batch_size,
            job.objective,
            job.optimiser,
            threads=job.threads,
            whole_batches=uses_batch_statistics,
        )

    def run(
        self, job: Job, examples: "Examples", order: np.ndarray, **options: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """A program serves one thread at a time. Another that wants the same gets a new one."""
        key, idle = (job, *[layer.trainable for layer in self.every_layer]), self._idle
        program = idle.pop(key, None) or self.new_program(job)
        examples.binding = examples.binding or program.bind(examples.feed)
        results = program.run(examples.binding, order, **options)
        if len(idle) >= MOST_IDLE_PROGRAMS:
            idle.clear()
        idle[key] = program
        return results
