"""Check data against a network, so that compiled code can trust every index and size."""

import numpy as np

from schuss.engine.graph import Graph
from schuss.engine.records import SOURCE_TYPES
from schuss.engine.settings import Feed, Objective
from schuss.errors import SchussError


def needs_of(graph: Graph, objective: Objective | None, outputs: int) -> tuple[object, ...]:
    """Programs that agree in this can share a binding."""
    targets = objective and (objective.class_indices, outputs)
    return graph.numbers, graph.levels, graph.sparse_width, targets


class Binding:
    """A feed that fits a graph, as fields of the RUN record."""

    def __init__(self, feed: Feed, graph: Graph, objective: Objective | None, outputs: int) -> None:
        self.rows = len(feed)
        self.needs = needs_of(graph, objective, outputs)
        self.fields: dict[str, int] = {"weights": 0}
        self.arrays: dict[str, np.ndarray] = {}  # keeps alive what the fields point to
        if graph.numbers is not None:
            self.bind_numbers(feed.numbers, graph.numbers)
        if graph.levels:
            levels = np.array([graph.levels[column] for column in range(len(graph.levels))])
            self.expect("category codes", feed.codes, (self.rows, len(levels)))
            self.hold(
                "codes", within_range("category code", feed.codes, levels), np.int32, indices=True
            )
            self.fields["code_columns"] = len(levels)
        if graph.sparse_width is not None:
            self.bind_sparse(feed, graph.sparse_width)
        if objective is not None:
            columns = 1 if objective.class_indices else outputs
            targets = self.expect("targets", feed.targets, (self.rows, columns))
            if objective.class_indices:
                within_range("label", targets, np.array([outputs]))
            self.hold("targets", targets, np.float32, indices=objective.class_indices)
            self.fields["target_columns"] = columns
            if feed.weights is not None:
                self.hold("weights", self.expect("weights", feed.weights, (self.rows,)), np.float32)

    @staticmethod
    def expect(what: str, array: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
        if array is None or array.shape != shape:
            found = "none" if array is None else f"shape {array.shape}"
            raise SchussError(f"The network needs {what} of shape {shape}, but was given {found}.")
        return array

    def hold(self, name: str, array: np.ndarray, dtype: type, indices: bool = False) -> np.ndarray:
        """Indices are copied, so that the caller cannot change them once they are checked."""
        with np.errstate(over="ignore"):
            array = np.array(array, dtype, order="C") if indices else array
            self.arrays[name] = np.require(array, dtype, ["C", "A"])
        self.fields[name] = self.arrays[name].ctypes.data
        return self.arrays[name]

    def bind_numbers(self, given: np.ndarray | None, width: int) -> None:
        numbers = self.expect("inputs", given, (self.rows, width))
        if numbers.dtype not in SOURCE_TYPES or not numbers.flags.aligned:
            numbers = numbers.astype(np.float32)
        self.arrays["numbers"] = numbers
        self.fields |= {
            "numbers": numbers.ctypes.data,
            "numbers_end": np.lib.array_utils.byte_bounds(numbers)[1],
            "numbers_type": SOURCE_TYPES.index(numbers.dtype),
            "row_bytes": numbers.strides[0],
            "column_bytes": numbers.strides[1],
        }

    def bind_sparse(self, feed: Feed, width: int) -> None:
        sparse = feed.sparse
        if sparse is None or sparse.width != width:
            found = "none" if sparse is None else sparse.width
            raise SchussError(f"The network needs {width} sparse columns, but was given {found}.")
        starts = self.hold("starts", sparse.starts, np.int64, indices=True)
        columns = self.hold("columns", sparse.columns, np.int32, indices=True)
        values = self.hold("values", sparse.values, np.float32)
        if (
            starts[0] < 0
            or starts[-1] > min(len(columns), len(values))
            or (starts[1:] < starts[:-1]).any()
            or (len(columns) and columns.view(np.uint32).max() >= width)
        ):
            raise SchussError("The sparse matrix is inconsistent: an index is out of range.")
        if not np.isfinite(values).all():
            entry = int(np.argmin(np.isfinite(values)))
            row = int(np.searchsorted(starts, entry, "right")) - 1
            raise not_finite(row, columns[entry], sparse.values[entry])

    def bad_input(self, row: int) -> SchussError:
        values = self.arrays["numbers"][row]
        column = int(np.argmin(np.abs(values) <= np.finfo(np.float32).max))
        return not_finite(row, column, values[column])


def not_finite(row: int, column: int, value: float) -> SchussError:
    return SchussError(
        f"The input has {value} in row {row}, column {column}. A network needs finite numbers "
        "that fit in float32: fill the gaps, and scale or clip very large values."
    )


def within_range(what: str, indices: np.ndarray | None, limits: np.ndarray) -> np.ndarray:
    """Each column must hold whole numbers from 0 up to, but not including, its limit."""
    assert indices is not None
    valid = (indices >= 0) & (indices < limits)
    if indices.dtype.kind == "f":
        valid &= indices == np.floor(indices)
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        raise SchussError(
            f"Row {row} has the {what} {indices[row, column]:g}, but the network takes whole "
            f"numbers from 0 to {limits[column] - 1}."
        )
    return indices
