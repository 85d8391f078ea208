"""A table too large for memory: parsed once, in pieces, with types that are decided on all rows.

Each piece is typed as if it were the table. Where pieces disagree about a column, those of each
guess are joined and typed together by the same rules, and the others are then read to match.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from schuss.errors import SchussError
from schuss.executors import Handle
from schuss.tables import levels, reading, sources
from schuss.tables.column import Column
from schuss.tables.convert import Converted
from schuss.tables.names import match_names
from schuss.tables.options import ReadOptions
from schuss.tables.parts import ColumnGuess, Part, PieceReader, PieceReport, Types
from schuss.tables.pieces import are_files, pieces_of
from schuss.tables.piecewise import gist
from schuss.tables.raw import RawTable, is_unnamed
from schuss.tables.schema import Schema
from schuss.workspace import Store, Workspace

_SPREAD_PIECES = 4  # that join those of each guess, so that the usual cells are the majority


@dataclass(frozen=True)
class Partitioned:
    space: Workspace
    types: Types
    parts: list[Handle]  # of each `Part`
    heights: list[int]
    size: int  # of the typed cells, in bytes
    notes: tuple[str, ...]
    as_given: frozenset[str]  # numbers and truth values that a typed source held as strings

    @property
    def schema(self) -> Schema:
        return self.types.schema

    @property
    def height(self) -> int:
        return sum(self.heights)

    def frames(self, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        """The typed rows, in order."""
        names = list(self.schema if columns is None else columns)
        return self.space.executor.map(Part.frame, self.parts, self.types, names)

    @classmethod
    def read(
        cls,
        source: Any,
        needed: Callable[[str], bool] | None,
        options: ReadOptions,
        space: Workspace,
        check_names: Callable[[Sequence[str]], None] = lambda names: None,
    ) -> Self:
        """A column that `needed` rejects is kept as text."""
        table = _TableReader(source, needed, options, space)
        check_names(table.reader.names)
        table.read_all()
        table.settle_disagreements()
        reads = table.columns()
        dtypes = {name: read.values.dtype for name, read in reads.items()}
        schema = Schema({name: read.column for name, read in reads.items()})
        notes = [*_distinct(table.notes), *reading.notes_on(reads)]
        strings = {name for name, (kind, _) in table.stored.items() if kind == "text"}
        as_given = frozenset(
            n for n in strings & {*schema} if schema[n].kind in ("number", "boolean")
        )
        kept = [index for index, height in enumerate(table.heights) if height]
        parts, heights = ([each[i] for i in kept] for each in (table.parts, table.heights))
        types = Types(schema, dtypes)
        return cls(space, types, parts, heights, table.size, tuple(notes), as_given)

    def followed_by(
        self, source: Any, schema: Schema, optional: Collection[str], options: ReadOptions
    ) -> tuple[Self, frozenset[str]]:
        """With the rows of a later table on the end. Also gives the columns which that lacks."""
        space, parts, heights = self.space, [*self.parts], [*self.heights]
        notes, absent = list[str](), set[str]()
        shared = space.executor.share(schema), optional, options, space.store
        calls = ((piece, *shared) for piece in pieces_of(source, space.budget, options))
        for part, (height, names, told) in space.make(_read_later, calls):
            notes += told
            absent |= set(schema) - set(names)
            if height:
                parts.append(part)
                heights.append(height)
        longer = replace(self, parts=parts, heights=heights, notes=tuple(_distinct(notes)))
        return longer, frozenset(absent)


class _TableReader:
    """Keeps one example of each guess about a column, so it does not grow with the table."""

    def __init__(
        self,
        source: Any,
        needed: Callable[[str], bool] | None,
        options: ReadOptions,
        space: Workspace,
    ) -> None:
        self.space, self.options = space, options
        # A pipe or a frame is loaded once, since it may have to be looked at again.
        self.source = source if are_files(source) else sources.load(source, options)
        first = next(self.pieces())
        origin, names = space.executor.fetch(space.executor.submit(_names_of, first, options))
        unneeded = frozenset(name for name in names if needed and not needed(name))
        self.reader = PieceReader(options, names, origin, unneeded, space.store)
        self.guesses: dict[str, dict[ColumnGuess, list[int]]] = {name: {} for name in names}
        self.stored: dict[str, tuple[str, str]] = {}
        self.decided: dict[str, Converted] = {}
        self.parts: list[Handle] = []
        self.heights: list[int] = []
        self.notes: list[str] = []
        self.size = 0

    def read_all(self) -> None:
        for part, report in self.space.make(self.reader.first, zip(self.pieces())):
            sources.check_stored_alike(self.stored, report.stored_kinds, report.origin)
            self._note(len(self.parts), report)
            self.parts.append(part)
            self.heights.append(report.height)
            self.notes += report.notes
            self.size += report.size
        if not any(self.heights):
            raise SchussError(f"There are no rows in {self.reader.first_origin}: it is empty.")

    def pieces(self, chosen: Collection[int] | None = None) -> Iterator[Any]:
        for index, piece in enumerate(pieces_of(self.source, self.space.budget, self.options)):
            if chosen is None or index in chosen:
                yield piece
            if chosen is not None and index >= max(chosen):
                return

    def _note(self, index: int, report: PieceReport) -> None:
        for name, guess in report.guesses.items():
            guesses = self.guesses.setdefault(name, {})
            months = [known.month for known in guesses if known.month]
            if guess.month and months[1:]:  # two are enough to show that they differ
                guess = guess._replace(month=months[1])
            alike = (known for known in guesses if known[:2] == guess[:2])
            if guess.note and (known := next(alike, None)) and known.note:
                guess = known  # Notes quote cells, so each may differ.
            guesses.setdefault(guess, []).append(index)

    def settle_disagreements(self) -> None:
        disputed = {name: held for name, held in self.guesses.items() if not _agree(held)}
        if not disputed:
            return
        filled = [index for index, height in enumerate(self.heights) if height]
        spread = filled[:: -(-len(filled) // _SPREAD_PIECES)]
        asked: dict[int, list[str]] = {}
        for name, guesses in disputed.items():
            holders = {index for each in guesses.values() for index in each}
            for index in {*holders.intersection(spread), *(each[0] for each in guesses.values())}:
                asked.setdefault(index, []).append(name)
        cells: dict[str, list[RawTable]] = {name: [] for name in disputed}
        for index, piece in zip(sorted(asked), self.pieces(asked), strict=True):
            raw = self.reader.opened(piece)[0]
            for name in asked[index]:
                cells[name].append(replace(raw, frame=raw.frame.select(name), notes=[]))
        stale: set[int] = set()
        for name, guesses in disputed.items():
            self.decided[name] = read = self._type_together(name, cells.pop(name))
            for guess, places in list(guesses.items()):
                if not _suits(guess.column, read.column):
                    stale.update(places)
                    del guesses[guess]
        if stale:
            columns = {name: read.column for name, read in self.decided.items()}
            redone = self.space.make(self.reader.again, ((p, columns) for p in self.pieces(stale)))
            for index, (part, report) in zip(sorted(stale), redone, strict=True):
                self.parts[index] = part
                self._note(index, report)

    def _type_together(self, name: str, tables: list[RawTable]) -> Converted:
        types = self.options.get("types") or {}
        named = match_names(types, self.guesses, self.reader.first_origin)
        kind = next((types[given] for given, found in named.items() if found == name), None)
        raw, context = reading.open_raw(sources.joined(tables), self.options)
        with reading.located(cells := raw.frame[name], name, raw):
            read = reading.read_new(cells, kind, self._blank, context)
        return Converted(read.values.clear(), replace(read.column, levels=()), read.note)

    @property
    def _blank(self) -> Column:
        return reading.blank_column(self.options)

    def columns(self) -> dict[str, Converted]:
        """Each with no values but of the right type."""
        reads = {}
        for name, guesses in self.guesses.items():
            read = _merged(name, guesses, self._blank)
            if name in self.decided:
                read = replace(read, note=self.decided[name].note)
            if read.column.kind != "empty" or not is_unnamed(name):
                reads[name] = read
        unneeded = self.reader.unneeded
        texts = [n for n, read in reads.items() if read.column.kind == "text" and n not in unneeded]
        for name, counts in self._spellings(texts).items():
            cells, verbatim = reads[name].values, reads[name].column.verbatim
            read = levels.with_levels(cells, counts, self._blank, verbatim=verbatim)
            why = reads[name].note if reads[name].note.startswith("as text") else read.note
            reads[name] = Converted(cells, read.column, why)
        return reads

    def _spellings(self, names: list[str]) -> dict[str, Counter[str] | None]:
        totals: dict[str, Counter[str] | None] = {name: Counter() for name in names}
        for found in self.space.executor.map(_count_spellings, self.parts if names else (), names):
            for name, counts in zip(names, found, strict=True):
                if (total := totals[name]) is not None:
                    total.update(counts)
                    totals[name] = total if counts is not None and levels.are_few(total) else None
        return totals


def _names_of(piece: Any, options: ReadOptions) -> tuple[str, tuple[str, ...]]:
    raw = sources.load(piece, options)
    return raw.origin, tuple(raw.frame.columns)


def _count_spellings(part: Part, names: list[str]) -> list[dict[str, int] | None]:
    return [levels.count_spellings(cells) for cells in part.stored(names).iter_columns()]


def _read_later(
    piece: Any, schema: Schema, optional: Collection[str], options: ReadOptions, store: Store
) -> tuple[Part, tuple[int, list[str], tuple[str, ...]]]:
    table = reading.read_later(piece, options, schema, optional)
    return Part.of(table.frame, store), (table.frame.height, table.frame.columns, table.notes)


def _suits(found: Column | None, decided: Column) -> bool:
    """Whether cells that were read as `found` would have had the same values as `decided`."""
    if found is None:
        return False
    if found.kind == "empty" or found.kind == decided.kind == "text":
        return True
    return (
        (found.kind, found.unit, found.last_century)
        == (decided.kind, decided.unit, decided.last_century)
        and found.decimal in (None, decided.decimal)
        and found.date_order in (None, decided.date_order)
    )


def _agree(guesses: Collection[ColumnGuess]) -> bool:
    if len({guess.month for guess in guesses} - {0}) > 1:
        return False
    columns = [guess.column for guess in guesses]
    return not columns or any(
        one and all(_suits(other, one) for other in columns) for one in columns
    )


def _merged(name: str, guesses: Iterable[ColumnGuess], blank: Column) -> Converted:
    """Of guesses that agree."""
    found = [each for each in guesses if each.column and each.column.kind != "empty"]
    columns: Sequence[Any] = [each.column for each in found]
    if not columns:
        return Converted(pl.Series(name, [], pl.String), blank)
    dtypes = {each.dtype for each in found}
    dtype = next(iter(dtypes & {pl.Float64(), pl.Datetime("us")} or dtypes))
    shown = ("codes", "decimal", "grouped", "date_order", "verbatim")
    spelling: Mapping[str, Any] = {
        key: next(filter(None, (getattr(column, key) for column in columns)), getattr(blank, key))
        for key in shown
    }
    fractions = dtype == pl.Float64 and all(column.fractions for column in columns)
    column = replace(columns[0], whole=dtype == pl.Int64, fractions=fractions, **spelling)
    return Converted(pl.Series(name, [], dtype), column, max((f.note for f in found), key=len))


def _distinct(notes: Iterable[str]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for note in notes:
        alike.setdefault(gist(note), []).append(note)
    return [
        first + f" The same goes for {len(rest):,} more pieces of the table." * bool(rest)
        for first, *rest in alike.values()
    ]
