"""From a source to a typed table: the first time, or later with a saved schema."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import cast

import polars as pl

from schuss.errors import SchussError
from schuss.tables import convert, inference, known, levels, limits, numbers, sources
from schuss.tables.cells import PADDING, clean
from schuss.tables.column import CellFault, Column, Context
from schuss.tables.convert import Converted
from schuss.tables.names import listed, match_names
from schuss.tables.options import ReadOptions, check_options
from schuss.tables.raw import RawTable
from schuss.tables.schema import Schema, Table

_SCHEMA_ATTRIBUTE = "_schuss_schema"


def read_frame(source: object, options: ReadOptions) -> pl.DataFrame:
    """The frame alone, made so that reading it again gives the same types."""
    table = log_notes(read_first(source, options, None))
    named_as_text = [
        table.schema.resolve(name)
        for name, kind in (options.get("types") or {}).items()
        if kind in ("text", "verbatim")
    ]
    frame = table.frame.cast(dict.fromkeys(named_as_text, pl.Categorical))
    # A model trained on this very frame then knows how the file spelt its dates and numbers.
    setattr(frame, _SCHEMA_ATTRIBUTE, table.schema)
    return frame


def log_notes(table: Table) -> Table:
    for note in table.notes:
        logging.getLogger("schuss.tables").warning(note)
    return table


def read_first(source: object, options: ReadOptions, needed: Callable[[str], bool] | None) -> Table:
    raw, context = open_raw(source, options)
    if raw.frame.is_empty():
        raise SchussError(f"There are no rows in {raw.origin}: it is empty.")
    kinds = named_kinds(options, raw)
    earlier = getattr(source, _SCHEMA_ATTRIBUTE, {}) if isinstance(source, pl.DataFrame) else {}
    blank = blank_column(options)
    reads = {}
    for cells in raw.frame.iter_columns():
        name = cells.name
        kind = kinds.get(name) or _kind_to_keep(cells, earlier.get(name))
        try:
            with located(cells, name, raw):
                reads[name] = read_new(cells, kind, blank, context)
        except SchussError:
            if needed is None or needed(name):
                raise
            reads[name] = read_new(cells, "text", blank, context)
        if name in earlier:
            reads[name] = _with_spelling_of(earlier[name], reads[name])
    schema = Schema({name: read.column for name, read in reads.items()})
    used = {name: read for name, read in reads.items() if needed is None or needed(name)}
    frame = _frame_of(reads)
    return Table(frame, schema, (*raw.notes, *notes_on(used)), _as_given(raw, frame, schema))


def _kind_to_keep(cells: pl.Series, earlier: Column | None) -> str | None:
    """A frame that was typed before is not typed otherwise when it is read again."""
    if earlier and (earlier.kind, cells.dtype) in (("text", pl.String), ("number", pl.Int64)):
        return earlier.kind
    return None


def _as_given(raw: RawTable, frame: pl.DataFrame, schema: Schema) -> dict[str, pl.Series]:
    if raw.is_spelt:
        return {}
    return {
        cells.name: cells.str.strip_chars(PADDING).set(frame[cells.name].is_null(), None)
        for cells in raw.frame.select(pl.col(pl.String))
        if schema[cells.name].kind in ("number", "boolean")
    }


def read_later(
    source: object, options: ReadOptions, schema: Schema, optional: Collection[str]
) -> Table:
    raw, context = open_raw(source, options)
    found = match_names(schema, raw.frame.columns, raw.origin, optional)
    if {column.decimal for column in schema.values()} >= {".", ","}:
        context = with_own_decimal_mark(context)
    schema = schema.select(found)
    missing, reads = _missing(options), {}
    for name, column in schema.items():
        cells = raw.frame[found[name]]
        column = replace(column, missing=column.missing + missing) if missing else column
        with located(cells, found[name], raw):
            reads[name] = known.read_as(cells, column, context)
    frame = _frame_of(reads) if reads else pl.DataFrame(height=raw.frame.height)
    return Table(frame, schema, tuple(raw.notes))


def untyped_columns(raw: RawTable, names: Collection[str]) -> dict[str, pl.Series]:
    """In the source's own types if it has any, and else as their text."""
    columns = {}
    for name, theirs in match_names(names, raw.frame.columns, raw.origin).items():
        cells = known.unwrapped(raw.frame[theirs])
        if raw.is_spelt or cells.dtype == pl.String:
            cells = convert.read_text(known.as_strings(cells), Column("text", verbatim=True))
        columns[name] = cells
    return columns


def open_raw(source: object, options: ReadOptions) -> tuple[RawTable, Context]:
    check_options(options)
    raw = sources.load(source, options)
    texts = [cells for cells in raw.frame.iter_columns() if cells.dtype == pl.String]
    _check_cell_lengths(texts, raw)

    @cache
    def decimal_elsewhere() -> str | None:
        return numbers.decimal_mark_of(set(convert.sample_of(cells, 200)) for cells in texts)

    decimal, date_order = options.get("decimal"), options.get("date_order")
    return raw, Context(raw.separator, decimal, date_order, raw.is_workbook, decimal_elsewhere)


def with_own_decimal_mark(context: Context) -> Context:
    """For a column whose known decimal mark must count for more than those of the others."""
    return replace(context, decimal_elsewhere=lambda: None)


def _check_cell_lengths(texts: list[pl.Series], raw: RawTable) -> None:
    for cells in texts:
        if cells.estimated_size() <= limits.CELL_CHARACTERS:
            continue
        if cast(int, cells.str.len_bytes().max() or 0) > limits.CELL_CHARACTERS:
            rows = (cells.str.len_chars() > limits.CELL_CHARACTERS).arg_true()
            if len(rows):
                raise limits.cell_too_long(f"column {cells.name!r}, {raw.where(rows[0])},")


def blank_column(options: ReadOptions) -> Column:
    return Column("empty", missing=_missing(options))


def _missing(options: ReadOptions) -> tuple[str, ...]:
    words = options.get("missing") or ()
    return tuple(clean(str(word)) for word in ([words] if isinstance(words, str) else words))


def named_kinds(options: ReadOptions, raw: RawTable) -> dict[str, str]:
    kinds = options.get("types") or {}
    found = match_names(kinds, raw.frame.columns, raw.origin)
    return {found[name]: kind for name, kind in kinds.items()}


def read_new(cells: pl.Series, kind: str | None, blank: Column, context: Context) -> Converted:
    if kind is None:
        return inference.infer(cells, blank, context)
    if kind in ("text", "verbatim"):
        return levels.as_levels(known.as_strings(cells), blank, verbatim=kind == "verbatim")
    column = replace(blank, kind=kind, whole=kind == "number")  # type: ignore[arg-type]
    return inference.described(known.read_as(cells, column, context))


def _with_spelling_of(earlier: Column, read: Converted) -> Converted:
    if earlier.kind != read.column.kind:
        return read
    spelling = ("decimal", "grouped", "unit", "date_order", "last_century", "codes", "missing")
    kept = {key: getattr(read.column, key) or getattr(earlier, key) for key in spelling}
    return Converted(read.values, replace(read.column, **kept))


@contextmanager
def located(cells: pl.Series, name: str, raw: RawTable) -> Iterator[None]:
    """Turn a fault in a cell into an error that names its column and line."""
    try:
        yield
    except CellFault as fault:
        texts = convert.cleaned(known.as_strings(cells))
        rows = (texts == fault.cell).arg_true()
        if rows.is_empty():  # the fault quotes a part of the cell, such as its digits
            rows = texts.str.contains(fault.cell, literal=True).arg_true()
        where = raw.where(rows[0]) if len(rows) else raw.origin
        raise SchussError(f"Column {name!r}, {where}: {fault}") from None


def _frame_of(reads: Mapping[str, Converted]) -> pl.DataFrame:
    return pl.DataFrame([read.values.alias(name) for name, read in reads.items()])


def notes_on(reads: Mapping[str, Converted]) -> list[str]:
    """One sentence for all the columns that were read in the same way."""
    names_by_note: dict[str, list[str]] = {}
    for name, read in reads.items():
        if read.note:
            names_by_note.setdefault(read.note, []).append(name)
    return [f"Read {listed(names, 8)} {note}." for note, names in names_by_note.items()]
