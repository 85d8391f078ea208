"""A graph's tasks, divided by one strategy and written out as the records that the team reads."""

import numpy as np

from schuss.engine.buffers import Memory
from schuss.engine.fusion import single_row_steps
from schuss.engine.graph import Graph
from schuss.engine.records import (
    EVERY_PART,
    LINE,
    MATRIX,
    PANEL,
    PART,
    ROW_CHUNK,
    ROWS,
    STAGE,
    TASK,
    aligned_zeros,
)
from schuss.engine.stages import (
    Stage,
    Strategy,
    chain,
    column_grain,
    own_split,
    parts_of,
    side_by_side,
)


class Plan:
    def __init__(self, graph: Graph, strategy: Strategy, penalises: bool) -> None:
        tensors, memory = graph.tensors, graph.memory
        fused = single_row_steps(graph)
        passes = (
            (tensors.penalty_tasks() if penalises else []) + graph.forward + graph.backward[::-1]
        )
        each_slice = chain(passes, strategy, memory) + side_by_side(graph.gradients)
        each_step = side_by_side(tensors.norm_tasks()) + side_by_side(tensors.update_tasks())
        stages = each_slice + each_step if fused is None else [[fused]]
        self.tasks, self.stages = lay_out(stages, strategy.threads, memory)
        self.threads = len(self.tasks)
        self.parts = make_parts(self.tasks, memory)
        self.run_fields = {
            "stages": self.stages.ctypes.data,
            "parts": self.parts.ctypes.data,
            "step_stages": len(each_slice),
            "all_stages": len(stages),
            "is_fused": fused is not None,
        }

    def is_like(self, other: "Plan") -> bool:
        is_serial = self.threads == other.threads == 1
        same_splits = np.array_equal(self.tasks["split"], other.tasks["split"])
        return is_serial or (same_splits and np.array_equal(self.stages, other.stages))


def make_parts(tasks: np.ndarray, memory: Memory) -> np.ndarray:
    blocks = max(memory.widest, memory.rows) // PANEL + 1
    floats = {
        "block": PANEL * PANEL,
        "masks": 2 * blocks * ROW_CHUNK,
        "sparse": 2 * blocks,
        "temporary": memory.widest,
    }
    parts = aligned_zeros(len(tasks), dtype=PART)
    parts["tasks"] = [each.ctypes.data for each in tasks]
    for name, size in floats.items():
        parts[name] = [memory.scratch(size) for _ in parts]
    return parts


def lay_out(stages: list[Stage], threads: int, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """The TASK records of each part, and the STAGE records."""
    parts = [parts_of(stage, threads) for stage in stages]
    ends = np.cumsum([len(stage) for stage in stages]).tolist()
    table = np.array(list(zip([0, *ends], ends, parts, strict=False)), STAGE)
    records = np.zeros((max(parts), ends[-1]), TASK)
    private: dict[range, int] = {}
    placed = ((task, count) for stage, count in zip(stages, parts, strict=True) for task in stage)
    for number, (task, count) in enumerate(placed):
        split = own_split(task, count) if task.split is None else task.split
        row_grain = LINE if "rows" in task.fields else 2
        grain = row_grain if split == ROWS else column_grain(task.fields["width"], count)
        common = {
            "operation": task.operation.address,
            "split": split,
            "grain": grain,
            "owner": number,
        }
        for name, value in (common | task.fields).items():
            records[name][:, number] = tuple(value) if isinstance(value, tuple) else value
        if split == EVERY_PART:
            private |= dict.fromkeys(map(memory.buffer_at, task.results), count)
    for buffer, count in private.items():
        for part in range(1, count):
            move(records[part], buffer, memory.scratch(len(buffer) // 4))
    return records, table


def move(records: np.ndarray, buffer: range, address: int) -> None:
    """Point the tasks at another copy of a buffer."""
    for name in TASK.names or ():
        if TASK[name] == MATRIX:
            addresses = records[name]["address"]
            addresses[(addresses >= buffer.start) & (addresses < buffer.stop)] += (
                address - buffer.start
            )
