"""The types of a table's columns, saved with a model so that later data is read alike."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from schuss.tables import rows
from schuss.tables.column import Column
from schuss.tables.forks import require_polars
from schuss.tables.names import match_names
from schuss.tables.options import ReadOptions, check_options

if TYPE_CHECKING:
    import polars as pl

    from schuss.memory import Memory


@dataclass(frozen=True)
class Table:
    """A typed frame, its schema, and sentences on what was skipped or retyped."""

    frame: pl.DataFrame
    schema: Schema
    notes: tuple[str, ...] = ()
    # Numbers and truth values that a source with types of its own held as strings, as they were.
    as_given: Mapping[str, pl.Series] = field(default_factory=dict)

    @property
    def height(self) -> int:
        return self.frame.height

    def frames(self, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        """The one chunk of a table that fits in memory."""
        yield self.frame if columns is None else self.frame.select(list(columns))


class Schema(Mapping[str, Column]):
    """Maps each column's name to its `Column`, in the table's order."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = dict(columns)

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{name!r}: {column.kind}' for name, column in self.items())})"

    def resolve(self, name: str) -> str:
        """The column that a user means by `name`, whatever its letter case."""
        return name if name in self else match_names([str(name)], self, "the table")[str(name)]

    def select(self, names: Iterable[str]) -> Self:
        """The schema of these columns alone, in this order."""
        return type(self)({name: self[name] for name in map(self.resolve, names)})

    def read(
        self, source: object, *, optional: Collection[str] = (), **options: Unpack[ReadOptions]
    ) -> pl.DataFrame:
        """These columns of a later file or frame, matched by name and read with these types.

        A column in `optional` is left out if the source lacks it. What was skipped is logged
        as a warning on the `schuss.tables` logger.
        """
        require_polars()
        from schuss.tables import reading

        return reading.log_notes(reading.read_later(source, options, self, optional)).frame

    def read_chunks(
        self,
        source: object,
        *,
        optional: Collection[str] = (),
        memory: Memory = None,
        **options: Unpack[ReadOptions],
    ) -> Iterator[pl.DataFrame]:
        """As `read`, but a source that does not fit in `memory` comes in several frames."""
        from schuss.tables import map_pieces

        read = partial(self.read, optional=optional, **options)
        return map_pieces(read, source, memory, options)

    def read_keeping(
        self, source: object, kept: Collection[str], optional: Collection[str], options: ReadOptions
    ) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """As `read`, and apart from that the `kept` columns as the source has them."""
        require_polars()
        from schuss.tables import reading, sources

        check_options(options)
        raw = sources.load(source, options)
        return self.read(raw, optional=optional, **options), reading.untyped_columns(raw, kept)

    def read_row(self, row: Mapping, optional: Collection[str] = ()) -> dict[str, Any]:
        """One row as `read` would give it, in plain Python values and without Polars."""
        return rows.read_row(self._columns, row, optional)

    def to_state(self) -> dict[str, Any]:
        return {"columns": [{"name": name, **column.to_state()} for name, column in self.items()]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        names = [column["name"] for column in state["columns"]]
        if not all(isinstance(name, str) for name in names) or len(set(names)) != len(names):
            raise ValueError("the schema's column names are not distinct texts")
        return cls(dict(zip(names, map(Column.from_state, state["columns"]), strict=True)))
