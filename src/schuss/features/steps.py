"""A fitted recipe as data: steps, each a named operation on columns and on earlier steps.

Tables and single rows run the same steps, and the model file stores them.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from schuss.errors import SchussError
from schuss.features import arithmetic, lookups, principal
from schuss.features.dates import DATE_PARTS
from schuss.features.history import History
from schuss.features.lookups import Labels
from schuss.features.specs import MOST_LEVELS
from schuss.features.vocabulary import OTHER_NAME, Vocabulary, label_of

Ref = int | str  # an earlier step by its position, or a column by its name
Values = dict[Ref, Any]


class Step(NamedTuple):
    op: str
    inputs: tuple[Ref, ...]
    args: tuple[Any, ...] = ()


def _buckets(state: Any) -> int:
    if not 1 <= operator.index(state) <= MOST_LEVELS:
        raise SchussError("a number of buckets is out of range")
    return state


def _finite(state: Any) -> float:
    if not abs(state) <= 10 * lookups.LARGEST:
        raise SchussError("a feature has a constant that is not finite")
    return float(state)


def _numbers(state: Any) -> tuple[float, ...]:
    return tuple(map(_finite, state))


def _edges(state: Any) -> tuple[float, ...]:
    return tuple(sorted(map(_finite, state)))


def _part(state: Any) -> str:
    if state not in DATE_PARTS:
        raise SchussError(f"{state!r} is not a part of a date")
    return state


@dataclass(frozen=True)
class Op:
    function: Callable[..., Any]
    takes: str  # the kind of its inputs
    gives: str
    args: tuple[Callable[[Any], Any], ...] = ()  # each checks and rebuilds a saved argument
    inputs: int | None = 1  # None is any number


OPS = {
    "read_number": Op(lookups.read_number, "column", "number"),
    "read_offset": Op(lookups.read_offset, "column", "number", (_finite,)),
    "read_time": Op(lookups.read_time, "column", "number"),
    "read_labels": Op(lookups.read_labels, "column", "labels"),
    "label": Op(lookups.read_labels, "number", "labels"),
    "label_date": Op(lookups.date_labels, "number", "labels"),
    "fill_label": Op(lookups.fill_label, "labels", "labels", (str,)),
    "truth": Op(lookups.truth, "labels", "number"),
    "is_among": Op(lookups.is_among, "labels", "number", (Vocabulary.from_state,)),
    "code": Op(lookups.code, "labels", "code", (Vocabulary.from_state,)),
    "hash": Op(lookups.hash_code, "labels", "code", (_buckets,)),
    "count_tokens": Op(lookups.count_tokens, "labels", "bag", (str, Vocabulary.from_state)),
    "is_gap": Op(arithmetic.is_gap, "number", "flag"),
    "fill": Op(arithmetic.fill, "number", "number", (_finite,)),
    "clip": Op(arithmetic.clip, "number", "number", (_finite, _finite)),
    "log1p": Op(arithmetic.log1p, "number", "number"),
    "subtract": Op(arithmetic.subtract, "number", "number", inputs=2),
    "multiply": Op(arithmetic.multiply, "number", "number", inputs=2),
    "divide": Op(arithmetic.divide, "number", "number", inputs=2),
    "weighted_sum": Op(principal.weighted_sum, "number", "number", (_numbers, _numbers), None),
    "between": Op(arithmetic.between, "number", "number", (_finite, _finite)),
    "date_part": Op(arithmetic.date_part, "number", "number", (_part,)),
    "bucket": Op(arithmetic.bucket, "number", "code", (_edges,)),
    "cross": Op(arithmetic.cross, "code", "code", (_buckets,), inputs=None),
    "history": Op(History.apply, "", "windows", (History.from_state,), inputs=None),
    "window": Op(operator.getitem, "windows", "number", (operator.index,)),
}


def run(steps: Iterable[tuple[int, Step]], values: Values, earlier: Values | None = None) -> Values:
    """Add each step's result to `values`, which starts as columns or as the cells of one row.

    `earlier` holds the inputs of the history steps for a history table.
    """
    for position, (op, inputs, args) in steps:
        if len(inputs) == 1:  # nearly every step; the shortcut matters for single rows
            function, value = OPS[op].function, values[inputs[0]]
            values[position] = function(value, *args) if args else function(value)
        elif op == "history":
            values[position] = _look_back(args[0], inputs, values, earlier)
        else:
            values[position] = OPS[op].function(*[values[ref] for ref in inputs], *args)
    return values


def _look_back(
    history: History, inputs: Sequence[Ref], values: Values, earlier: Values | None
) -> Any:
    given = None if earlier is None else [earlier[ref] for ref in inputs]
    if isinstance(values[inputs[0]], np.ndarray):
        return history.apply([values[ref] for ref in inputs], given)
    return history.apply(as_columns(history, inputs, [values]), given)[:, 0].tolist()


def as_columns(history: History, inputs: Sequence[Ref], rows: Sequence[Values]) -> list[Any]:
    """The inputs of a history step as columns, from the values of single rows."""
    return [
        Labels.of(row[ref] for row in rows)
        if 1 <= place <= len(history.by)
        else np.array([row[ref] for row in rows], np.float64)
        for place, ref in enumerate(inputs)
    ]


def needed(steps: Sequence[Step], results: Iterable[Ref], stop_at: str = "") -> set[Ref]:
    """The results with all the steps and columns behind them, looking no further than `stop_at`."""
    found = set(results)
    for position in reversed(range(len(steps))):
        if position in found and steps[position].op != stop_at:
            found.update(steps[position].inputs)
    return found


def level_names(step: Step) -> tuple[str, ...]:
    """The name of each code that a step gives."""
    described = step.args[-1]
    if isinstance(described, Vocabulary):
        return described.names
    if step.op != "bucket":
        return (OTHER_NAME, *(f"#{bucket + 1}" for bucket in range(described)))
    edges = [label_of(float(f"{edge:.12g}")) for edge in described]
    if len(set(edges)) < len(edges):
        edges = [label_of(edge) for edge in described]
    if not edges:
        return (OTHER_NAME, "any")
    inner = (f"[{low}, {high})" for low, high in pairwise(edges))
    return (OTHER_NAME, f"<{edges[0]}", *inner, f">={edges[-1]}")


def steps_to_state(steps: Sequence[Step]) -> list[Any]:
    def plain(arg: Any) -> Any:
        return arg.to_state() if hasattr(arg, "to_state") else arg

    return [
        {"op": op, "inputs": list(inputs), "args": [*map(plain, args)]}
        for op, inputs, args in steps
    ]


def steps_from_state(state: Sequence[Any]) -> list[Step]:
    """Rebuild steps, checking that each gets the kinds of value that it takes."""
    steps: list[Step] = []
    for name, inputs, saved in map(operator.itemgetter(*Step._fields), state):
        if name not in OPS:
            raise SchussError(f"it has a feature step, {name!r}, that this Schuss does not know")
        op = OPS[name]
        args = tuple(rebuild(arg) for rebuild, arg in zip(op.args, saved, strict=True))
        takes = [op.takes] * (op.inputs or max(len(inputs), 2))
        if name == "history":
            takes = ["number", *["labels"] * len(args[0].by), *["number"] * len(args[0].windows)]
        if [kind_of(steps, ref) for ref in inputs] != takes:
            raise SchussError(f"the feature step {name!r} has the wrong inputs")
        if name == "weighted_sum" and {*map(len, args)} != {len(inputs)}:
            raise SchussError("a component does not have a weight for each of its sources")
        if name == "window" and not 0 <= args[0] < len(steps[inputs[0]].args[0].windows):
            raise SchussError("a feature names a window that is not there")
        steps.append(Step(name, tuple(inputs), args))
    return steps


def kind_of(steps: Sequence[Step], ref: Ref) -> str:
    if isinstance(ref, str):
        return "column"
    if ref < 0:
        raise SchussError("a feature step has a negative position")
    return OPS[steps[ref].op].gives
