"""A model's features as ONNX: from raw columns to the scaled numbers and the codes.

Arithmetic is traced. A lookup becomes a table, which Schuss's own reader and steps fill in.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from schuss.errors import SchussError
from schuss.export import dates, spellings
from schuss.export.builder import Builder
from schuss.export.searching import look_up
from schuss.export.tracing import Value
from schuss.features.lookups import usable
from schuss.features.steps import OPS, Ref, needed, run
from schuss.model.inputs import Inputs

_ABOUT = {
    "number": "a number; NaN is a gap",
    "boolean": "1 for true and 0 for false; NaN is a gap",
    "text": "text; an empty one is a gap",
    "date": "an ISO date, with or without a time; an empty text is a gap",
}
_REFUSED = {
    "hash": "is hashed, and ONNX has no operator that hashes text. Train with embedding in "
    "place of hashed",
    "count_tokens": "is a bag of tokens, and ONNX cannot split text into words as Schuss does. "
    "Train without the bag",
    "read_offset": "holds whole numbers that the graph's doubles could not tell apart. Subtract a "
    "constant from it before training",
}


class Place(NamedTuple):
    """Steps that do the same are traced side by side, so each one's value is part of a block."""

    block: Value
    column: int = 0


class Features:
    def __init__(self, builder: Builder, inputs: Inputs) -> None:
        self.builder, self.schema, self.encoder = builder, inputs.schema, inputs.encoder
        self.steps = self.encoder.steps
        self.places: dict[Ref, Place] = {}

    def trace(self) -> tuple[Any, Any]:
        """The dense block and the codes. Either is None if it has no columns."""
        encoder = self.encoder
        outputs = [*encoder.numbers, *encoder.categories, *encoder.bags]
        used = needed(self.steps, (output.step for output in outputs), stop_at="window")
        self._refuse_the_impossible(used)
        for name in filter(used.__contains__, encoder.inputs):
            kind = self.schema[name].kind
            dtype = object if kind in ("text", "date") else np.float64
            self.places[name] = Place(self.builder.input(name, dtype, (1,), _ABOUT[kind]))
        for group in self._groups(used):
            block = self._trace(group)
            self.places |= {step: Place(block, column) for column, step in enumerate(group)}
        dense = codes = None
        if encoder.numbers:
            block = self._block(output.step for output in encoder.numbers).astype(np.float64)
            dtype = np.float64 if encoder.learner == "linear" else np.float32
            dense = encoder.scaling.apply(block, dtype)
        if encoder.categories:
            codes = self._block(output.step for output in encoder.categories)
        return dense, codes

    def _refuse_the_impossible(self, used: set[Ref]) -> None:
        for position, step in enumerate(self.steps):
            if position in used and step.op in _REFUSED:
                behind = needed(self.steps, [position])
                names = " and ".join(repr(c) for c in self.encoder.inputs if c in behind)
                raise SchussError(
                    f"Cannot export to ONNX: {names} {_REFUSED[step.op]}, or use `schuss serve`."
                )

    def _groups(self, used: set[Ref]) -> list[list[int]]:
        """Steps that one formula can compute at once, after the groups that they read from."""
        depths: dict[Ref, int] = defaultdict(int)
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for position, (op, inputs, args) in enumerate(self.steps):
            depth = depths[position] = 1 + max(depths[ref] for ref in inputs)
            if position not in used or OPS[op].gives == "labels":
                continue
            if op in ("read_time", "window") or OPS[op].takes == "labels":
                groups[depth, position].append(position)
            else:
                groups[depth, op, len(inputs), () if _are_numbers(args) else args].append(position)
        return [groups[key] for key in sorted(groups, key=lambda key: key[0])]

    def _trace(self, group: list[int]) -> Any:
        steps = [self.steps[position] for position in group]
        op, (source, *_), args = steps[0]
        if op == "window":
            return self._window(self.steps[int(source)].args[0].windows[args[0]].name)
        if op == "read_time":
            gaps = spellings.of_gaps(self.schema[str(source)])
            return dates.read_time(self.places[source].block, str(source), gaps)
        if op == "read_number":
            columns = [self._without_gap_codes(str(step.inputs[0])) for step in steps]
            return usable(np.concatenate(columns, axis=1))
        if OPS[op].takes == "labels":
            return self._table(group[0])
        if _are_numbers(args):
            args = tuple(np.array([step.args for step in steps]).T)
        blocks = map(self._block, zip(*(step.inputs for step in steps), strict=True))
        return OPS[op].function(*blocks, *args)

    def _window(self, name: str) -> Any:
        about = "a rolling or lag feature, computed from earlier rows; NaN is a gap"
        return usable(self.builder.input(self.builder.unused_name(name), np.float64, (1,), about))

    def _without_gap_codes(self, name: str) -> Any:
        """For numbers such as -999 that the user named as gaps."""
        column: Any = self.places[name].block
        for number in spellings.numbers_among(self.schema[name].missing):
            if self.schema.select([name]).read_row({name: number})[name] is None:
                column = np.where(column == number, np.nan, column)
        return column

    def _table(self, position: int) -> Any:
        """Run the steps from a cell or a computed number to this one, on every likely value."""
        chain = [position]
        while OPS[self.steps[chain[0]].op].takes == "labels":
            chain.insert(0, int(self.steps[chain[0]].inputs[0]))
        steps = [(at, self.steps[at]) for at in chain]
        (source,), keys = steps[0][1].inputs, self._block(steps[0][1].inputs)
        schema = self.schema.select([source]) if isinstance(source, str) else None

        def result(key: Any) -> Any:
            given: Any = schema.read_row({source: key}) if schema else {source: key}
            return run(steps, given)[position]

        column = schema[str(source)] if schema else None
        candidates = spellings.candidates([step for _, step in steps], column)
        unknown = 0 if self.steps[position].op != "truth" else math.nan
        table = {}
        for key in candidates:
            with suppress(SchussError):  # An ambiguous spelling is left to be unknown.
                table[key] = result(key)
        if column and "" in table and "None" not in column.levels and not table.get("None", 0) > 0:
            table["None"] = table[""]  # which is what ONNX Runtime makes of Python's None
        table = {key: found for key, found in table.items() if found != unknown} or table
        dtype = np.int64 if OPS[self.steps[position].op].gives == "code" else np.float64
        return look_up(keys, table, unknown, dtype)

    def _block(self, refs: Iterable[Ref]) -> Any:
        """The values of these columns or steps, side by side."""
        places = [self.places[ref] for ref in refs]
        by_block: dict[str, list[int]] = defaultdict(list)
        for at, place in enumerate(places):
            by_block[place.block.name].append(at)
        parts = [
            places[group[0]].block[:, [places[at].column for at in group]]
            for group in by_block.values()
        ]
        return np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate([*by_block.values()]))]


def _are_numbers(args: Sequence[Any]) -> bool:
    """Such arguments can differ between the columns of a block."""
    return all(isinstance(arg, float) for arg in args)
