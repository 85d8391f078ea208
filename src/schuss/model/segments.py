"""Fitted segments: what sets each apart, and which one a new row belongs to."""

import importlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from schuss import storage
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Decision, Encoder
from schuss.model.inputs import Inputs, Row
from schuss.model.pieces import Columns, Scoring, predicted_columns
from schuss.model.space import Space
from schuss.model.target import Target
from schuss.tables import Schema

if TYPE_CHECKING:
    from schuss.workflow.components import Components

_OUTPUT = "segment"


def unlabelled_inputs(schema: Schema, encoder: Encoder) -> Inputs:
    return Inputs(schema.select(encoder.inputs), encoder, Target(_OUTPUT), None)


def nearest_centres(space: Space, centres: np.ndarray, encoded: Encoded) -> np.ndarray:
    halves = (centres**2).sum(axis=1) / 2
    return space.apply(lambda points: (halves - points @ centres.T).argmin(axis=1), encoded)


@dataclass(frozen=True)
class Trait:
    """A way in which a segment differs from the whole table."""

    column: str
    words: str  # such as "high" or "mostly 1"
    here: str  # such as "mean 4,120" or "93%"
    overall: str

    def __str__(self) -> str:
        return f"{self.column} {self.words}"


@dataclass(frozen=True)
class Segment:
    number: int  # from 1, by falling size
    rows: int
    share: float
    traits: tuple[Trait, ...]  # the strongest first

    @property
    def description(self) -> str:
        return ", ".join(map(str, self.traits)) or "near the average"


@dataclass(frozen=True, eq=False, repr=False)
class Segments:
    """Groups of similar rows. `segment` and `load` make one.

    `labels` and `map` are about the rows that it was fitted on, so a file does not hold them.
    """

    inputs: Inputs
    centres: np.ndarray  # (segments, axes)
    groups: tuple[Segment, ...]
    silhouettes: dict[int, float]  # for each number of segments that was tried
    columns: tuple[Decision, ...]
    labels: np.ndarray | None = None  # each row's segment
    map: "Components | None" = None  # the first two principal components

    def predict(self, data: Any, **options: Unpack[Scoring]) -> np.ndarray:
        """The number of each row's segment. The options are those of `Model.predict`."""
        return self.predict_columns(data, **options)[_OUTPUT]

    def predict_one(self, row: Row, *, history: Sequence[Row] | None = None) -> int:
        return self._assign(self.inputs.encode_row(row, history)).item()

    def predict_columns(
        self,
        data: Any,
        *,
        keep: str | Sequence[str] = (),
        interval: None = None,
        reasons: None = None,
        **options: Unpack[Scoring],
    ) -> Columns:
        """The column `segment`, after the columns of the data that are named in `keep`."""
        if interval is not None or reasons:
            raise SchussError("Segments have no intervals and no reasons. Those are for models.")
        return predicted_columns(
            lambda encoded, *_: {_OUTPUT: self._assign(encoded)}, self.inputs, data, keep, options
        )

    def save(self, path: storage.FilePath) -> None:
        storage.save(path, "segments", self.to_state())

    def _assign(self, encoded: Encoded) -> np.ndarray:
        return 1 + nearest_centres(self._space, self.centres, encoded)

    @cached_property
    def _space(self) -> Space:
        return Space(self.inputs.encoder.layout)

    def __repr__(self) -> str:
        return "\n".join(
            f"Segment {group.number} ({group.share:.0%} of the rows): {group.description}"
            for group in self.groups
        )

    def _repr_html_(self) -> str:
        return importlib.import_module("schuss.report.notebook").segments_html(self)

    def to_state(self) -> dict[str, Any]:
        return {
            "schema": self.inputs.schema.to_state(),
            "features": self.inputs.encoder.to_state(),
            "centres": self.centres,
            "groups": [
                {"rows": group.rows, "traits": [*map(asdict, group.traits)]}
                for group in self.groups
            ],
            "silhouettes": {str(k): score for k, score in self.silhouettes.items()},
            "columns": [asdict(decision) for decision in self.columns],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, encoder = Schema.from_state(state["schema"]), Encoder.from_state(state["features"])
        sizes = [int(group["rows"]) for group in state["groups"]]
        groups = tuple(
            Segment(at + 1, sizes[at], sizes[at] / sum(sizes), _records(Trait, group["traits"]))
            for at, group in enumerate(state["groups"])
        )
        centres = np.asarray(state["centres"], np.float64)
        shape = len(groups), len(Space(encoder.layout).names)
        if not (groups and centres.shape == shape and np.isfinite(centres).all()):
            raise ValueError("the centres do not match the segments or the features")
        silhouettes = {int(k): float(score) for k, score in state["silhouettes"].items()}
        columns = _records(Decision, state["columns"])
        return cls(unlabelled_inputs(schema, encoder), centres, groups, silhouettes, columns)


def _records(kind: Any, states: list[dict[str, Any]]) -> tuple[Any, ...]:
    """Dataclasses, from the keys that they know."""
    return tuple(kind(*(state[field.name] for field in fields(kind))) for state in states)
