"""The record of a model's training."""

from dataclasses import dataclass, field
from typing import Any, Self

from schuss.features import Decision
from schuss.model.scores import Comparison


@dataclass(frozen=True)
class Training:
    """How a model was trained, and how it did on the test rows."""

    rows: int  # that the model learned from
    unused_rows: int  # that had no label, or a weight of 0
    split: str  # how the test rows were chosen
    test: Comparison | None
    refit: bool  # whether it was trained again after the test, on all rows
    seed: int
    columns: tuple[Decision, ...]  # what was done with each column of the table
    warnings: tuple[str, ...] = ()  # of leaks that would make the scores too good
    tuning: dict[str, Any] | None = None  # from `tune`: the best `settings`, and all the `trials`
    arguments: dict[str, Any] = field(default_factory=dict)  # of `train`, where not the defaults
    before: Comparison | None = None  # from `update`: the earlier model on the same test rows

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            rows=int(state["rows"]),
            unused_rows=int(state["unused_rows"]),
            split=str(state["split"]),
            test=state["test"] and Comparison(**state["test"]),
            refit=bool(state["refit"]),
            seed=int(state["seed"]),
            columns=tuple(Decision(**decision) for decision in state["columns"]),
            warnings=tuple(map(str, state["warnings"])),
            tuning=state["tuning"],
            arguments=dict(state["arguments"]),
            before=state["before"] and Comparison(**state["before"]),
        )
