"""Fitted segments: what sets each apart, and which one a new row belongs to."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from schuss import storage
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Decision, Encoder
from schuss.model.inputs import Inputs
from schuss.model.space import Space
from schuss.model.target import Target
from schuss.tables import ReadOptions, Schema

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

    def predict(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> np.ndarray:
        """The number of each row's segment."""
        return self._assign(self.inputs.encode(data, history, options, threads))

    def predict_one(
        self, row: Mapping[str, Any], *, history: Sequence[Mapping[str, Any]] | None = None
    ) -> int:
        return self._assign(self.inputs.encode_row(row, history)).item()

    def predict_columns(
        self,
        data: Any,
        *,
        keep: str | Sequence[str] = (),
        coverage: None = None,
        reasons: None = None,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> dict[str, np.ndarray]:
        """The column `segment`, after the columns of the data that are named in `keep`."""
        if coverage is not None or reasons:
            raise SchussError("Segments have no intervals and no reasons. Those are for models.")
        keep = [keep] if isinstance(keep, str) else keep
        frame, kept = self.inputs.read_keeping(keep, data, options)
        encoded, _ = self.inputs.compute(frame, history, options, threads)
        if _OUTPUT in kept:
            raise SchussError(f"Cannot keep {_OUTPUT!r}: the result has a column of that name.")
        return kept | {_OUTPUT: self._assign(encoded)}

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
            "groups": [asdict(group) for group in self.groups],
            "silhouettes": list(self.silhouettes.items()),
            "columns": [asdict(decision) for decision in self.columns],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, encoder = Schema.from_state(state["schema"]), Encoder.from_state(state["features"])
        groups = tuple(
            Segment(n, int(s["rows"]), float(s["share"]), tuple(Trait(**t) for t in s["traits"]))
            for n, s in enumerate(state["groups"], 1)
        )
        centres = np.asarray(state["centres"], np.float64)
        shape = len(groups), len(Space(encoder.layout).names)
        if not (groups and centres.shape == shape and np.isfinite(centres).all()):
            raise ValueError("the centres do not match the segments or the features")
        silhouettes = {int(k): float(score) for k, score in state["silhouettes"]}
        columns = tuple(Decision(**decision) for decision in state["columns"])
        return cls(unlabelled_inputs(schema, encoder), centres, groups, silhouettes, columns)
