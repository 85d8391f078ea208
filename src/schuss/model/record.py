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
            test=_comparison(state["test"]),
            refit=bool(state["refit"]),
            seed=int(state["seed"]),
            columns=tuple(
                Decision(str(each["column"]), bool(each["used"]), str(each["text"]))
                for each in state["columns"]
            ),
            warnings=tuple(map(str, state["warnings"])),
            tuning=_tuning(state["tuning"]),
            arguments=dict(state["arguments"]),
            before=_comparison(state["before"]),
        )


def _comparison(state: dict[str, Any] | None) -> Comparison | None:
    if state is None:
        return None
    scores, baseline = (
        {name: float(value) for name, value in state[part].items()}
        for part in ("scores", "baseline")
    )
    if scores.keys() != baseline.keys() or scores.keys().isdisjoint({"rmse", "log_loss"}):
        raise ValueError("the test scores are incomplete")
    return Comparison(int(state["rows"]), scores, baseline)


def _tuning(state: dict[str, Any] | None) -> dict[str, Any] | None:
    if state is None:
        return None
    return {"settings": dict(state["settings"]), "trials": list(state["trials"])}
