"""Deciding which spellings in a column of text are its levels."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from schuss.tables import convert
from schuss.tables.cells import GAPS, clean
from schuss.tables.column import Column
from schuss.tables.convert import Converted
from schuss.tables.names import fold, listed

# Levels are remembered so that later spellings can be matched. Free text and ids are not.
_MOST_LEVELS = 45_000
_MOST_BYTES = 250_000
_LONGEST = 100
_REGIONS = frozenset({"EU", "EMEA", "APAC", "LATAM"})


def as_levels(cells: pl.Series, blank: Column, *, verbatim: bool = False) -> Converted:
    """A column of text. If `verbatim`, every spelling is a level."""
    return with_levels(cells, count_spellings(cells), blank, verbatim=verbatim)


def with_levels(
    cells: pl.Series, counts: dict[str, int] | None, blank: Column, *, verbatim: bool = False
) -> Converted:
    """As `as_levels`, for a caller that has already counted the spellings."""
    if counts is None:
        column = replace(blank, kind="text", verbatim=verbatim)
        return Converted(convert.read_text(cells, column), column)
    cleaned = {cell: clean(cell) for cell in counts}
    totals = dict.fromkeys(cleaned.values(), 0)
    for cell, count in counts.items():
        totals[cleaned[cell]] += count
    # Among equals the lower-case spelling comes first, whatever the order of the rows.
    spellings = sorted(sorted(totals, reverse=True), key=totals.__getitem__, reverse=True)

    words = [] if verbatim else [text for text in spellings if text and text.lower() in GAPS]
    unwanted = {"", *words, *blank.missing}
    if "NA" in words and "NA" not in blank.missing and _are_places(set(spellings) - unwanted):
        words.remove("NA")
        unwanted.remove("NA")
    levels = [text for text in spellings if text not in unwanted]
    variants = {} if verbatim else _case_variants(levels)
    changes: dict[str, str | None] = {**dict.fromkeys(unwanted), **variants}
    cells = convert.respelt(
        cells, {cell: changes.get(text, text) for cell, text in cleaned.items()}
    )
    if not levels:
        return Converted(cells, replace(blank, kind="empty"))

    note = f"with {listed(sorted(words))} as a gap" if words else ""
    if variants:
        variant, level = next(iter(variants.items()))
        note = f"with one level for spellings such as {variant!r} and {level!r}"
    kept = tuple(level for level in levels if level not in variants)
    return Converted(cells, replace(blank, kind="text", levels=kept, verbatim=verbatim), note)


def count_spellings(cells: pl.Series) -> dict[str, int] | None:
    """How often each distinct cell occurs, or None if they are too many or long to remember."""
    if any(cell and len(cell) > _LONGEST for cell in cells.head(10).to_list()):
        return None
    spellings, counts = cells.alias("level").value_counts().get_columns()
    if len(spellings) > _MOST_LEVELS:
        return None
    found = dict(zip(spellings.to_list(), counts.to_list(), strict=True))
    found.pop(None, None)
    return found if are_few(found) else None


def are_few(spellings: Collection[str]) -> bool:
    """Whether they are few and short enough to remember."""
    lengths = list(map(len, spellings))
    is_small = len(lengths) <= _MOST_LEVELS and sum(lengths) <= _MOST_BYTES
    return is_small and max(lengths, default=0) <= _LONGEST


def _are_places(levels: set[str]) -> bool:
    """Whether NA, beside these levels, is Namibia or North America."""
    countries = len(levels) > 9 and all(len(code) == 2 and code.isupper() for code in levels)
    return countries or not _REGIONS.isdisjoint(levels)


def _case_variants(levels: list[str]) -> dict[str, str]:
    """Maps RED and red to Red, if that is commonest. Short codes (Aa, AA) and ids stay apart."""
    if len(set(map(str.casefold, levels))) == len(levels) and "".join(levels).isascii():
        return {}
    answers = {level.lower() for level in levels} <= set("yntfm")
    commonest: dict[str, str] = {}
    variants = {}
    for level in levels:
        is_word = answers or len(level) > 2 or level.lower() in ("no", "ok")
        if is_word and not any(map(str.isdigit, level)):
            first = commonest.setdefault(fold(level), level)
            if first != level and any(map(_has_plain_case, (first, level))):
                variants[level] = first
    return variants


def _has_plain_case(text: str) -> bool:
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())
