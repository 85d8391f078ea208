"""What a user can ask for. Nothing here looks at a table."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from schuss.errors import SchussError
from schuss.features import checks
from schuss.features.dates import DATE_PARTS, MICROSECONDS
from schuss.features.feature import COMBINES, Feature, Source, Sources
from schuss.features.vocabulary import label_of

IMPUTERS = ("median", "mean", "most_frequent")
SCALES = ("auto", "robust", "standard", "minmax", "none")
STATISTICS = ("sum", "mean", "min", "max", "count", "since_last")
MOST_LEVELS = 1_000_000
MOST_TERMS = 10_000


def numeric(
    *sources: Sources,
    impute: str | float = "median",
    flag: bool | None = None,
    clip: Sequence[float | None] | None = None,
    log1p: bool = False,
    scale: str = "auto",
    name: str | None = None,
) -> Feature:
    """Each source as a number: gaps filled, then clipped, then log(1 + x), then scaled.

    `impute` is "median", "mean", "most_frequent" or a number. `flag` adds a was-missing column;
    by default there is one if the training rows have gaps. `clip` is (lowest, highest), with None
    for an open end. `log1p` takes the logarithm. `scale` is "robust" (median and interquartile
    range), "standard", "minmax" or "none"; "auto" is robust for networks and standard for linear
    models. As the source of another feature, the number is not scaled.
    """
    if isinstance(impute, str):
        checks.choice("impute", impute, IMPUTERS, " It can also be a number.")
    else:
        impute = checks.number("impute", impute)
    if clip is not None:
        ends = checks.as_list(clip)
        if len(ends) != 2:
            raise SchussError(f"clip must be a pair (lowest, highest), not {clip!r}.")
        clip = tuple(
            endless if end in (None, endless) else checks.number("clip", end)
            for end, endless in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if clip != tuple(sorted(clip)):
            raise SchussError(f"clip must give its lower end first, not {clip!r}.")
    return _feature(
        "numeric",
        sources,
        name,
        impute=impute,
        flag=None if flag is None else checks.switch("flag", flag),
        clip=clip,
        log1p=checks.switch("log1p", log1p),
        scale=checks.choice("scale", scale, SCALES),
    )


def category(
    *sources: Sources,
    levels: Sequence[Any] | None = None,
    min_count: int | None = None,
    max_levels: int | None = None,
    impute: Any = None,
    name: str | None = None,
) -> Feature:
    """Each source as a category: one-hot up to 8 levels, else an embedding of width 8.

    The vocabulary is `levels`, or else the `max_levels` commonest values that the training rows
    hold at least `min_count` times (once for a one-hot, twice for an embedding). A gap is a
    level of its own, unless `impute` is "most_frequent" or the level to put in its place.
    """
    options = _vocabulary(levels, min_count, max_levels, impute)
    return _feature("category", sources, name, **options)


def one_hot(
    *sources: Sources,
    levels: Sequence[Any] | None = None,
    min_count: int | None = None,
    max_levels: int | None = None,
    impute: Any = None,
    name: str | None = None,
) -> Feature:
    """Each source as a category with one input for each level. See `category` for the options."""
    options = _vocabulary(levels, min_count, max_levels, impute)
    return _feature("one_hot", sources, name, **options)


def embedding(
    *sources: Sources,
    width: int = 8,
    levels: Sequence[Any] | None = None,
    min_count: int | None = None,
    max_levels: int | None = None,
    impute: Any = None,
    name: str | None = None,
) -> Feature:
    """Each source as a category with `width` learned numbers for each level.

    See `category` for the other options.
    """
    options = _vocabulary(levels, min_count, max_levels, impute)
    return _feature(
        "embedding", sources, name, width=checks.whole("width", width, 1, 4096), **options
    )


def hashed(*sources: Sources, buckets: int = 1000, name: str | None = None) -> Feature:
    """Each source as a category with no vocabulary: a fixed hash picks one of `buckets` levels."""
    return _feature(
        "hashed", sources, name, buckets=checks.whole("buckets", buckets, 1, MOST_LEVELS)
    )


def buckets(
    *sources: Sources,
    edges: Sequence[float] | None = None,
    count: int | None = None,
    name: str | None = None,
) -> Feature:
    """Each number as a category of ranges: cut at `edges`, or into `count` equally filled ones.

    With neither, `count` is 10. A number that equals an edge falls in the range above it.
    """
    if edges is None:
        count = checks.whole("count", 10 if count is None else count, 2, MOST_LEVELS)
        return _feature("buckets", sources, name, edges=None, count=count)
    if count is not None:
        raise SchussError("Give buckets either edges or count, not both.")
    edges = tuple(checks.number("edges", edge) for edge in checks.as_list(edges))
    if not edges or list(edges) != sorted(set(edges)):
        raise SchussError(f"edges must be rising numbers, not {list(edges)}.")
    return _feature("buckets", sources, name, edges=edges, count=None)


def crossed(*sources: Sources, buckets: int = 1000, name: str | None = None) -> Feature:
    """The combination of two or more categories, hashed into `buckets` levels."""
    return _feature(
        "crossed", sources, name, buckets=checks.whole("buckets", buckets, 1, MOST_LEVELS)
    )


def bag(
    *sources: Sources,
    separator: str | None = None,
    width: int = 8,
    min_count: int = 2,
    max_levels: int = 10_000,
    name: str | None = None,
) -> Feature:
    """Each cell as counts of tokens: its words, or its parts between each `separator`.

    The vocabulary is the `max_levels` commonest tokens, in lower case, that occur at least
    `min_count` times. A network sums their embeddings of `width` numbers, weighted by the counts.
    """
    if separator is not None and not (isinstance(separator, str) and separator):
        raise SchussError(f'separator must be some text such as ";", not {separator!r}.')
    return _feature(
        "bag",
        sources,
        name,
        separator=separator,
        width=checks.whole("width", width, 1, 4096),
        min_count=checks.whole("min_count", min_count, 1),
        max_levels=checks.whole("max_levels", max_levels, 1, MOST_LEVELS),
    )


def polynomial(*sources: Sources, degree: int = 2, interactions_only: bool = False) -> Feature:
    """Every product of up to `degree` of the sources; `interactions_only` leaves out powers."""
    degree = checks.whole("degree", degree, 1, 100)
    only = checks.switch("interactions_only", interactions_only)
    feature = _feature("polynomial", sources, None, degree=degree, interactions_only=only)
    count = len(feature.sources)
    terms = sum(math.comb(count if only else count + k - 1, k) for k in range(1, degree + 1))
    if terms > MOST_TERMS:
        raise SchussError(
            f"A polynomial of degree {degree} in {count} columns has {terms:,} terms, and the "
            f"limit is {MOST_TERMS:,}. Use fewer columns or a lower degree."
        )
    return feature


def components(*sources: Sources, count: int = 2, name: str = "component") -> Feature:
    """The first `count` principal components of two or more numbers, each standardised first."""
    count = checks.whole("count", count, 1)
    feature = _feature("components", sources, "component" if name is None else name, count=count)
    if count > len(feature.sources):
        raise SchussError(f"{len(feature.sources)} columns cannot give {count} components.")
    return feature


def difference(*sources: Sources, name: str | None = None) -> Feature:
    """The first source less the second. Two dates give days."""
    return _feature("difference", sources, name)


def ratio(*sources: Sources, name: str | None = None) -> Feature:
    """The first source divided by the second. Division by zero gives a gap."""
    return _feature("ratio", sources, name)


def product(*sources: Sources, name: str | None = None) -> Feature:
    """Two or more sources multiplied together."""
    return _feature("product", sources, name)


def threshold(
    source: Sources,
    *,
    above: float | None = None,
    below: float | None = None,
    name: str | None = None,
) -> Feature:
    """1 where the number is strictly above `above` and strictly below `below`, else 0."""
    if above is None and below is None:
        raise SchussError("threshold needs above=, below= or both.")
    above = None if above is None else checks.number("above", above)
    below = None if below is None else checks.number("below", below)
    if above is not None and below is not None and above >= below:
        raise SchussError(f"No number is above {above:g} and below {below:g}.")
    return _feature("threshold", [source], name, above=above, below=below)


def equals(source: Sources, value: Any, *, name: str | None = None) -> Feature:
    """1 where the cell holds `value`, or one of a list of values, else 0."""
    return _feature("equals", [source], name, value=checks.labels("value", value))


def date_part(source: Sources, part: str | Sequence[str], *, name: str | None = None) -> Feature:
    """A part of a date, or each of a list of parts, as a number. Wrap it to get a category.

    The parts: year, quarter, month, year_month, day, day_of_year, weekday (Monday is 1), hour,
    minute, and day_number (days since 1970).
    """
    parts = tuple(checks.choice("part", one, tuple(DATE_PARTS)) for one in checks.as_list(part))
    if not parts or (name is not None and len(parts) > 1):
        raise SchussError("date_part needs at least one part, and exactly one if it has a name.")
    return _feature("date_part", [source], name, part=parts)


def rolling(
    source: Sources,
    statistic: str = "mean",
    *,
    window: str | float | None = None,
    time: str,
    by: str | Sequence[str] = (),
    name: str | None = None,
) -> Feature:
    """A statistic over the rows of the same `by` group in the `window` before each row's `time`.

    The window is a length such as "7d" or "12h" or, if `time` is a number, a number. It holds
    strictly earlier rows only. The statistics are sum, mean, min, max, count (of values that are
    not gaps) and since_last: the days since the last value that was neither 0 nor a gap. Only
    since_last can go without a window.
    """
    checks.choice("statistic", statistic, STATISTICS)
    if window is None and statistic != "since_last":
        raise SchussError(f'A rolling {statistic} needs a window, such as window="7d".')
    if window is not None:
        window = window if isinstance(window, str) else checks.number("window", window)
        window_length(window)
    order = _order(time, by)
    return _feature("rolling", [source], name, statistic=statistic, window=window, **order)


def lag(
    source: Sources,
    steps: int = 1,
    *,
    time: str,
    by: str | Sequence[str] = (),
    name: str | None = None,
) -> Feature:
    """The number `steps` rows earlier in the same `by` group, in order of `time`.

    Rows of a group that share a time count as one, with their mean as its value.
    """
    steps = checks.whole("steps", steps, 1, 10**9)
    return _feature("lag", [source], name, steps=steps, **_order(time, by))


def ignore(*sources: Sources) -> Feature:
    """Give these columns no automatic treatment. Other features can still be made from them."""
    feature = _feature("ignore", sources, None)
    if not all(isinstance(source, str) for source in feature.sources):
        raise SchussError("ignore takes the names of columns, not features.")
    return feature


def window_length(window: str | float) -> float:
    """The length of a window: microseconds for "7d" and the like, else the number itself."""
    length = 0.0
    if not isinstance(window, str):
        length = window
    elif match := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*", window.lower()):
        length = float(match[1]) * MICROSECONDS.get(match[2], 0)
    if length <= 0:
        raise SchussError(
            f'window must be a positive length such as "30s", "15min", "12h", "7d" or "4w", '
            f"not {window!r}."
        )
    return length


def _feature(kind: str, given: Iterable[Sources], name: str | None, **options: Any) -> Feature:
    sources: list[Source] = []
    for source in (source for item in given for source in checks.as_list(item)):
        if not isinstance(source, str | Feature):
            raise SchussError(f"{kind} takes column names or other features, not {source!r}.")
        sources += [source] if isinstance(source, str) else source.singles()
    fewest, most = COMBINES.get(kind, (1, math.inf))
    if not fewest <= len(sources) <= most:
        wanted = "exactly" if fewest == most else "at least"
        raise SchussError(f"{kind} needs {wanted} {fewest} column(s), and got {len(sources)}.")
    if name is not None and not (isinstance(name, str) and name):
        raise SchussError(f"name must be some text, not {name!r}.")
    if name is not None and kind not in COMBINES and len(sources) > 1:
        raise SchussError(f"{len(sources)} {kind} features cannot share the name {name!r}.")
    return Feature(kind, tuple(sources), options, name)


def _vocabulary(levels: Any, min_count: Any, max_levels: Any, impute: Any) -> dict[str, Any]:
    if levels is not None and (min_count is not None or max_levels is not None):
        raise SchussError("Give either levels, or min_count and max_levels.")
    return {
        "levels": None if levels is None else checks.labels("levels", levels),
        "min_count": None if min_count is None else checks.whole("min_count", min_count, 1),
        "max_levels": None if max_levels is None else checks.whole("max_levels", max_levels, 1),
        "impute": label_of(impute),
    }


def _order(time: str, by: str | Sequence[str]) -> dict[str, Any]:
    groups = () if by is None else tuple(checks.as_list(by))
    if not all(isinstance(column, str) for column in (time, *groups)):
        raise SchussError(f"time and by take the names of columns, not {time!r} and {by!r}.")
    return {"time": time, "by": groups}
