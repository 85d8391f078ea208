"""Deciding which spellings in a column of text are its levels."""

from dataclasses import replace

import polars as pl

from schuss.tables import convert
from schuss.tables.cells import GAPS
from schuss.tables.column import Column
from schuss.tables.convert import Converted
from schuss.tables.names import fold, listed

# Levels are remembered so that later spellings can be matched. Free text and ids are not.
_MOST_BYTES = 200_000
_LONGEST = 100
_REGIONS = frozenset({"EU", "EMEA", "APAC", "LATAM"})


def as_levels(cells: pl.Series, blank: Column, *, verbatim: bool = False) -> Converted:
    """Cleaned cells as a column of text. If `verbatim`, every spelling is a level."""
    spellings = _commonest_first(cells)
    if spellings is None:
        column = replace(blank, kind="text", verbatim=verbatim)
        return Converted(convert.read_text(cells, column), column)

    words = [] if verbatim else [text for text in spellings if text and text.lower() in GAPS]
    unwanted = {"", *words, *blank.missing}
    if "NA" in words and "NA" not in blank.missing and _are_places(set(spellings) - unwanted):
        words.remove("NA")
        unwanted.remove("NA")
    levels = [text for text in spellings if text not in unwanted]
    variants = {} if verbatim else _case_variants(levels)
    changes = {text: None for text in spellings if text in unwanted} | variants
    cells = cells.replace(changes) if changes else cells
    if not levels:
        return Converted(cells, replace(blank, kind="empty"))

    note = f"with {listed(sorted(words))} as a gap" if words else ""
    if variants:
        variant, level = next(iter(variants.items()))
        note = f"with one level for spellings such as {variant!r} and {level!r}"
    kept = tuple(level for level in levels if level not in variants)
    return Converted(cells, replace(blank, kind="text", levels=kept, verbatim=verbatim), note)


def _commonest_first(cells: pl.Series) -> list[str] | None:
    """The distinct cells, or None if they are too many or too long to remember."""
    counts = cells.drop_nulls().alias("level").value_counts()
    if counts.height > _MOST_BYTES // 4:
        return None
    rows = sorted((-count, level) for level, count in counts.iter_rows())
    lengths = [len(level) for _, level in rows]
    if sum(lengths) > _MOST_BYTES or max(lengths, default=0) > _LONGEST:
        return None
    return [level for _, level in rows]


def _are_places(levels: set[str]) -> bool:
    """Whether NA, beside these levels, is Namibia or North America."""
    countries = len(levels) > 9 and all(len(code) == 2 and code.isupper() for code in levels)
    return countries or not _REGIONS.isdisjoint(levels)


def _case_variants(levels: list[str]) -> dict[str, str]:
    """Maps RED and red to Red, if that is commonest. Short codes (Aa, AA) and ids stay apart."""
    if len({level.casefold() for level in levels}) == len(levels):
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
