"""What becomes of a column that no spec names. The choices are ordinary specs."""

import re
from collections.abc import Mapping

import numpy as np

from schuss.features import specs
from schuss.features.builder import StepBuilder
from schuss.features.feature import Feature
from schuss.features.statistics import Distribution
from schuss.features.vocabulary import Label

MOST_ONE_HOT_LEVELS = 8
EMBEDDING_WIDTH = 8
RARE_ROWS, RARE_SHARE = 50, 0.01  # a level is rare if it has less than both

_EMPTY = "it has no values in the training rows"
_CONSTANT = "it has the same value in every training row"
_ID = "it looks like an id, since nearly every row has its own value"
_ID_NAME = re.compile(
    r"""
    [a-z]Id$ | (?<![A-Z]{2})ID$  # userId and PID, but not COVID
    | (?i:
        (^|[\W_]) (id|uuid|key)$ | ^id[\W_] | ^(index|idx|unnamed:\ ?0)$
        | ^(row|account|client|customer|device|employee|member|order|patient|session|subject|user)
          [\W_]? (id|no|num|number|code)?$
    )
    """,
    re.VERBOSE,
)
# These count rows when they never repeat. When they do repeat, they need not be ids.
_COUNTER_NAME = re.compile(
    r"""
    ((sr?|sl|serial|seq|case|obs|record|rec)[\W_]*)? (no|nr|num|number)\.?
    | \# | obs | observation | case | record | serial | instant | s/?n
    | row[\W_]?names? | level_0 | unnamed:\ ?0[.\d]* | __index_level_0__ | \.\.\.1 | _c0
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_named_like_an_id(column: str) -> bool:
    return _ID_NAME.search(column) is not None


def choose(builder: StepBuilder, column: str, learner: str) -> list[Feature] | str:
    """The column's features, or the reason to leave it out."""
    described = builder.schema[column]
    if described.kind == "empty":
        return _EMPTY
    if described.kind == "text" or described.codes:
        return _category(column, builder.counts(builder.labels(column)), learner)
    step, _ = builder.with_origin(column)
    seen = builder.distribution(step)
    if not seen.count:
        return _EMPTY
    if seen.is_constant and not seen.gaps:
        return _CONSTANT
    if described.kind == "date":
        return _date(builder, column, learner)
    # Distinct whole numbers could as well be years or seconds, so the name has to agree.
    is_saved_index = column == "column_1" and "column_2" not in builder.schema  # it had no header
    is_named = is_saved_index or is_named_like_an_id(column) or _COUNTER_NAME.fullmatch(column)
    if is_named and len(seen.values) > 0.95 * seen.count and not (seen.values % 1).any():
        return _ID
    number = specs.numeric(column, flag=seen.gaps > 0)
    if learner == "net" and _looks_like_codes(seen):
        return [number, specs.embedding(column, width=EMBEDDING_WIDTH, name=f"{column}_code")]
    return [number]


def _looks_like_codes(seen: Distribution) -> bool:
    """Whole numbers, far apart and often repeated, where neighbours are not equally common.

    The counts of a measured quantity change smoothly from one value to the next. A few codes
    need no embedding, since a network's curves already give each its own place.
    """
    values, counts = seen.values, seen.counts
    if len(values) <= 50 or (values % 1).any() or values[-1] - values[0] <= 10 * len(values):
        return False
    both = counts[1:] + counts[:-1]
    jumps = (np.diff(counts) ** 2 > 9 * both)[both >= 10]  # over three standard errors
    is_repeated = counts[counts > 1].sum() >= 0.8 * seen.count
    return bool(is_repeated and len(jumps) >= 30 and jumps.mean() > 0.25)


def _category(column: str, counts: Mapping[Label, int], learner: str) -> list[Feature] | str:
    if len(counts) == 1:
        return _EMPTY if None in counts else _CONSTANT
    if len(counts) <= MOST_ONE_HOT_LEVELS:
        # A network grows certain about a rare one-hot level. Its embeddings are pulled to zero.
        is_rare = min(counts.values()) < min(RARE_ROWS, RARE_SHARE * sum(counts.values()))
        if learner == "net" and is_rare:
            return [specs.embedding(column, width=len(counts))]
        return [specs.one_hot(column)]
    rows = [count for label, count in counts.items() if label is not None]
    if rows.count(1) <= 0.9 * sum(rows):
        return [specs.embedding(column, width=EMBEDDING_WIDTH)]
    spaces = sum(label.count(" ") for label in counts if label)
    is_prose = spaces >= 3 * len(counts)
    return "it is free text; a bag feature would use its words" if is_prose else _ID


def _date(builder: StepBuilder, column: str, learner: str) -> list[Feature]:
    """A day number, and each cycle that the training rows cover and that varies in them."""
    seen = builder.distribution(builder.number(column))
    days = seen.values[-1] - seen.values[0]
    chosen = [specs.numeric(specs.date_part(column, "day_number"), flag=seen.gaps > 0)]
    for part, fewest_days in [("month", 360), ("day", 88), ("weekday", 13), ("hour", 1)]:
        feature = specs.date_part(column, part)
        if days < fewest_days or builder.distribution(builder.number(feature)).is_constant:
            continue
        if part != "day":
            chosen.append(specs.category(feature))
        elif learner == "net":  # a straight line through the days of the month means little
            chosen.append(specs.numeric(feature, flag=False))
    return chosen
