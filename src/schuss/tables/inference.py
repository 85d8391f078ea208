"""Deciding what a column means, from all its rows."""

import re
from dataclasses import replace
from typing import cast

import polars as pl

from schuss.tables import convert, dates, known, numbers
from schuss.tables.cells import TRUE_AND_FALSE, TYPED_GAPS, clean, shown
from schuss.tables.column import CellFault, Column, Context, Kind, MixedUnits
from schuss.tables.convert import Converted
from schuss.tables.date_columns import plain_moments
from schuss.tables.levels import as_levels, count_spellings, with_levels
from schuss.tables.number_columns import native_numbers, plain_numbers
from schuss.tables.options import both_ways, set_type

_SAMPLE = 24
_DIGIT = re.compile(r"\d|(?i:^[-+]?inf)")
_OPEN_ENDED = re.compile(r"[<>]=? ?\d+|\d+ ?(\+|(or )?more)")  # the last of 0, 1, 2, 3+
_CODE = re.compile(r"[A-Za-z]{1,4}[-_/]?\d{3,}|\d{3,}[-_/]?[A-Za-z]{1,4}|\d+(-\d+)+")
_LETTERED = r"^[A-Z][A-Z0-9./ -]*[0-9]$|^[0-9]+[A-Za-z]$"  # V57, PC 17599, 12a
_DATE_NAME = re.compile(r"dat[eu]|day|(?<![a-z])dt", re.IGNORECASE)


def infer(cells: pl.Series, blank: Column, context: Context) -> Converted:
    """Type a column. `blank` carries the user's spellings of a gap."""
    dtype = cells.dtype
    if dtype == pl.Struct:
        read = infer(known.unwrapped(cells), blank, context)
        return replace(read, column=replace(read.column, codes=True))
    if dtype == pl.Categorical:
        return as_levels(cells.cast(pl.String), blank, verbatim=True)
    if dtype == pl.String:
        read = _infer_from_text(cells, blank, context)
    elif dtype.is_numeric():
        read = Converted(native_numbers(cells, blank.missing), replace(blank, kind="number"))
    else:
        read = Converted(cells, replace(blank, kind="boolean" if dtype == pl.Boolean else "date"))
    return described(_compact_dates(read, context) or read)


def _compact_dates(read: Converted, context: Context) -> Converted | None:
    """Whole numbers such as 20240129, if all are dates and they are not a run of serial numbers."""
    values = read.values
    if values.dtype != pl.Int64 or not 1900_00_00 < cast(int, values.min() or 0) < 2100_00_00:
        return None
    if not all(map(dates.is_date, convert.sample_of(values.cast(pl.String), _SAMPLE))):
        return None
    days = known.read_kind(values.cast(pl.String), replace(read.column, kind="date"), context)
    is_plausible = (values // 100).drop_nulls().n_unique() > 1 or _DATE_NAME.search(values.name)
    if not is_plausible or days.values.null_count() > values.null_count():
        return None
    return replace(days, note="as dates that are spelt as in 20240129")


def described(read: Converted) -> Converted:
    """Add what the values themselves show to the column."""
    values, column = read.values, read.column
    if values.null_count() == len(values):
        return Converted(values.cast(pl.String), Column("empty", missing=column.missing))
    if column.kind != "number":
        return read
    whole = values.dtype == pl.Int64
    fractions = not whole and _largest(values) <= 1
    return Converted(values, replace(column, whole=whole, fractions=fractions), read.note)


def _largest(values: pl.Series) -> float:
    return max(cast(float, values.max()), -cast(float, values.min()))


def _infer_from_text(cells: pl.Series, blank: Column, context: Context) -> Converted:
    if plain := plain_numbers(cells, replace(blank, kind="number"), context):
        return _unless_codes(plain, cells, cells, blank)
    may_be_iso = (cells[0] or "")[4:5] == "-"
    if may_be_iso and (plain := plain_moments(cells, replace(blank, kind="date"))):
        return plain

    # A sample only rules kinds out. A kind is chosen when every row fits it.
    counts = count_spellings(cells)
    distinct = convert.sample_of(cells, 1_000) if counts is None else sorted(counts)
    kind = _likely_kind(distinct, blank)
    if kind == "text":
        return with_levels(cells, counts, blank)
    column = replace(blank, kind=kind)
    present = convert.without_gaps(convert.cleaned(cells), TYPED_GAPS, blank.missing)
    try:
        read = known.read_kind(present, column, context)
    except MixedUnits as fault:
        return replace(with_levels(cells, counts, blank), note=f"as text, because {fault}"[:-1])
    if read.values.null_count() > present.null_count():
        return _with_strays(read, present, cells, blank)
    if kind == "date" and _are_birthdays(read.values, present):
        read = known.read_kind(present, replace(column, last_century=True), context)
        return replace(read, note=f"{read.note or 'as dates'}, with years from 1930 to 2029")
    return _unless_codes(read, present, cells, blank) if kind == "number" else read


def _are_birthdays(days: pl.Series, cells: pl.Series) -> bool:
    """Whether a year such as 62 was read as lying further ahead than even a mortgage runs."""
    latest = days.arg_max()
    if latest is None or days[latest].year < 2060:
        return False
    return dates.has_short_year(cells[latest], days[latest])


def _likely_kind(spellings: list[str], blank: Column) -> Kind:
    """The kind of most of these cells, judged on a few that are evenly spread."""
    texts = spellings[:: len(spellings) // 200 + 1]
    texts = [t for t in map(clean, texts) if t.lower() not in TYPED_GAPS and t not in blank.missing]
    if texts and all(text.lower() in TRUE_AND_FALSE for text in texts):
        return "boolean"
    texts = texts[:: len(texts) // _SAMPLE + 1]
    with_digits = list(filter(_DIGIT.search, texts))
    if len(with_digits) * 2 > len(texts):
        if sum(map(numbers.is_number, with_digits)) * 2 > len(texts):
            return "number"
        if sum(map(dates.is_date, with_digits)) * 2 > len(texts):
            return "date"
    return "text"


def _unless_codes(
    read: Converted, trimmed: pl.Series, cells: pl.Series, blank: Column
) -> Converted:
    """Digits are codes, not amounts, if zeros pad them or they are too long to count with."""
    values = read.values
    if values.null_count() == len(values):
        return as_levels(cells, blank)
    if values.dtype == pl.Int64:
        if cast(str, trimmed.min()) >= "1":
            return read
        suspects = trimmed.filter((trimmed > "0") & (trimmed < "1"))  # much quicker than a pattern
        pattern, reason = numbers.ZERO_PADDED, "starts with a zero"
    elif _largest(values) >= 2**63:
        suspects, pattern, reason = trimmed, "^[0-9]{19,}$", "is too long for an amount"
    else:
        return read
    if suspects.is_empty() or not (codes := suspects.str.contains(pattern)).any():
        return read
    note = f"as text, because {shown(convert.first_where(suspects, codes))} {reason}"
    return replace(as_levels(cells, blank), note=note)


def _with_strays(read: Converted, present: pl.Series, cells: pl.Series, blank: Column) -> Converted:
    """Most cells are numbers or dates. Either a few are mistyped, or these are categories."""
    kind: Kind = read.column.kind
    strays = present.filter(read.values.is_null()).drop_nulls()
    distinct = read.values.drop_nulls().n_unique()
    if read.values.dtype == pl.Int64:  # whole numbers may be sizes, seats or invoices
        codes = present.str.contains(numbers.ZERO_PADDED).any() or _CODE.fullmatch(strays[0])
        lone = len(strays) == 1 and distinct > 2 and not _OPEN_ENDED.fullmatch(strays[0])
        measured = not codes and (distinct > 20 or lone)
    else:
        measured = distinct > 1 and kind != "boolean"
    words = strays.unique()
    are_codes = len(words) > 1 and words.str.contains(_LETTERED).sum() * 2 > len(words)
    few = len(strays) == 1 or len(strays) * 10 <= present.count()
    are_remarks = distinct > 20 and (
        len(words) == 1 or (len(words) <= 5 and not words.str.contains("[0-9]").any())
    )
    if measured and not are_codes and (few or are_remarks):
        raise CellFault(
            strays[0],
            f"is not a {kind}, though most of its column is. Correct it, make it a gap with "
            f"{both_ways('missing', [strays[0][:60]])}, or keep the column as text with "
            f"{set_type(cells.name, 'text')}.",
        )
    note = f"as text, because {shown(strays[0])} is not a {kind}"
    return replace(as_levels(cells, blank), note=note)
