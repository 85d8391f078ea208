"""A task: one operation on some buffers, and what a plan needs to know to divide it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from schuss.engine.operations import Operation


class Reach(Enum):
    """What one output of a task depends on, which decides how the task can be divided."""

    POINT = auto()  # the same row and column of its inputs
    ROW = auto()  # its row, of which it writes the whole
    PRODUCT = auto()  # its row, but columns can be computed apart
    COLUMN = auto()  # its column
    GRADIENT = auto()  # nothing else in its phase, and either axis can be divided
    SERIAL = auto()  # one thread does all of it


@dataclass
class Task:
    operation: Operation
    reach: Reach
    cycles: float  # a rough cost, for a full slice of rows
    fields: dict[str, Any]
    split: int | None = None

    @property
    def results(self) -> list[int]:
        """Addresses in the buffers that a task of a forward or backward pass writes.

        This goes by the names of its fields, so an operation must write only y or dx, dy if it has
        no dx, and `extra` if that has a row for each row.
        """
        fields = self.fields
        names = ["dx"] if "dx" in fields and "dy" in fields else ["y", "dx", "dy"]
        written = [fields[name] for name in names if fields.get(name)]
        if self.reach == Reach.ROW and "extra" in fields and fields["extra"].stride:
            written.append(fields["extra"])
        return [matrix.address for matrix in written]
