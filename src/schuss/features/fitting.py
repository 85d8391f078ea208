"""From a table and specs to an `Encoder`: which features there are, and what they are called."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import automatic
from schuss.features import specs as make
from schuss.features.arithmetic import Scaling
from schuss.features.encoder import Encoder, Output, threads_for
from schuss.features.layout import Decision
from schuss.features.naming import name_of, term_name
from schuss.features.specs import Feature, Source
from schuss.features.steps import Step, Values, level_names, needed
from schuss.features.toml_file import as_specs, to_toml
from schuss.features.workbench import CATEGORY_KINDS, CODED_KINDS, Workbench
from schuss.tables import Schema, require_polars

if TYPE_CHECKING:
    import polars as pl

# These kinds are another form of their column, and take the place of its automatic treatment.
_RECODINGS = (*CATEGORY_KINDS, "numeric", "hashed", "buckets", "bag", "date_part", "polynomial")


def fit_features(
    frame: "pl.DataFrame",
    schema: Schema,
    rows: np.ndarray | None = None,
    *,
    specs: Any = (),
    learner: str = "net",
    columns: Iterable[str] | None = None,
    threads: int | None = None,
) -> Encoder:
    """Fit features on the training `rows` of a typed table (by default, on all of them).

    `columns` are those that a model may see, by default all. Each gets what `specs` ask for, or
    else automatic features. The others, such as the target, can only be read from earlier rows.
    """
    return _Fit(frame, schema, rows, specs, learner, columns, threads).encoder


def fit_transform(
    frame: "pl.DataFrame",
    schema: Schema,
    rows: np.ndarray | None = None,
    *,
    specs: Any = (),
    learner: str = "net",
    columns: Iterable[str] | None = None,
    threads: int | None = None,
) -> tuple[Encoder, Encoded]:
    """`fit_features`, and all the rows of the table encoded, without reading them twice."""
    fit = _Fit(frame, schema, rows, specs, learner, columns, threads)
    return fit.encoder, fit.encoder.assemble(fit.values, frame.height, fit.threads)


class _Fit:
    def __init__(
        self,
        frame: "pl.DataFrame",
        schema: Schema,
        rows: np.ndarray | None,
        specs: Any,
        learner: str,
        columns: Iterable[str] | None,
        threads: int | None,
    ) -> None:
        require_polars()
        if learner not in ("net", "linear"):
            raise SchussError(f'learner must be "net" or "linear", not {learner!r}.')
        rows = np.arange(frame.height)[slice(None) if rows is None else rows]
        if not len(rows):
            raise SchussError("There are no training rows to fit the features on.")
        allowed = list(schema if columns is None else columns)
        asked = [_resolved(one, schema) for spec in as_specs(specs) for one in spec.singles()]
        withheld = set(schema) - set(allowed)
        _check(asked, withheld, schema)

        self.learner, self.threads = learner, threads_for(frame.height, threads)
        self.bench = Workbench(frame, schema, rows, asked, withheld)
        self.numbers: list[Output] = []
        self.categories: list[Output] = []
        self.bags: list[Output] = []
        self._scalings: list[tuple[float, float, float, bool]] = []
        self._names: set[str] = set()
        self._flagged: set[str] = set()
        self._added: set[tuple[Any, ...]] = set()
        self._uses: dict[str, list[str]] = {column: [] for column in allowed}

        treated = {column for feature in asked for column in _recoded(feature)}
        reasons = {f.sources[0]: "it is ignored on request" for f in asked if f.kind == "ignore"}
        self.bench.read_ahead((c for c in allowed if c not in reasons), self.threads)
        features = list(asked)
        for column in allowed:
            if column not in treated and column not in reasons:
                choice = automatic.choose(self.bench, column, learner)
                if isinstance(choice, str):
                    reasons[column] = choice
                features += [make.ignore(column)] if isinstance(choice, str) else choice
        for feature in features:
            self._add(feature)
        decisions = [
            Decision(column, bool(uses), "; ".join(uses) or f"left out: {reasons[column]}")
            for column, uses in self._uses.items()
        ]
        if not self._names:
            told = "".join(f" {d.column!r} is {d.text}." for d in decisions[:5])
            told = " There is only one sample." if len(rows) == 1 else told
            raise SchussError(f"There is no column to learn from.{told}")
        self.encoder, self.values = self._finish(decisions, to_toml(features, decisions), withheld)

    def _add(self, feature: Feature) -> None:
        if feature.kind == "ignore":
            return
        if feature.kind == "polynomial":
            told = self._add_polynomial(feature)
        elif feature.kind == "bag":
            told = self._add_bag(feature)
        elif feature.kind in (*CATEGORY_KINDS, *CODED_KINDS):
            told = self._add_category(feature)
        else:
            told = self._add_numeric(
                feature if feature.kind == "numeric" else make.numeric(feature)
            )
        name, recoded = name_of(feature), _recoded(feature)
        for column in feature.columns():
            use = f"{name}: {told}" if column in recoded else f"used in {name}"
            self._uses.setdefault(column, []).append(told if name == column else use)

    def _add_numeric(self, feature: Feature) -> str:
        value, filler = self.bench.shaped(feature)
        options, seen = feature.options, self.bench.distribution(value)
        flagged = seen.gaps > 0 if options["flag"] is None else options["flag"]
        only_gaps_vary = flagged and seen.is_constant and filler == seen.typical("median")
        if not only_gaps_vary:
            self._add_scaled(name_of(feature), value, filler, options["scale"])
        if flagged:
            self._add_flag(feature.name or name_of(feature.sources[0]), value)
        if only_gaps_vary:
            return "a flag for gaps"
        if not seen.gaps:
            return "number"
        impute = options["impute"]
        filled = f"the {impute.replace('_', ' ')}" if isinstance(impute, str) else f"{impute:g}"
        return f"number, gaps filled with {filled}{' and flagged' if flagged else ''}"

    def _add_scaled(self, name: str, value: int, filler: float, scale: str) -> None:
        seen = self.bench.distribution(value)
        if scale == "auto":
            scale = "robust" if self.learner == "net" else "standard"
        if seen.is_constant and scale != "none":  # training says nothing about other values
            value = self.bench.step("clip", [value], *[seen.typical("median")] * 2)
        smooth = scale == "robust" and self.learner == "net"
        self._add_number(name, value, (filler, *seen.centre_and_scale(scale), smooth))

    def _add_flag(self, name: str, number: int) -> None:
        if name not in self._flagged:  # two forms of one column have the same gaps
            self._flagged.add(name)
            flag = self.bench.step("is_gap", [number])
            self._add_number(f"{name}_missing", flag, (0.0, 0.0, 1.0, False))

    def _add_number(self, name: str, step: int, scaling: tuple[float, float, float, bool]) -> None:
        if (name, step, scaling) not in self._added:
            self._added.add((name, step, scaling))
            self.numbers.append(Output(self._unique(name), step))
            self._scalings.append(scaling)

    def _add_polynomial(self, feature: Feature) -> str:
        sources, degree = feature.sources, feature.options["degree"]
        filled = []
        for source in sources:
            is_numeric = isinstance(source, Feature) and source.kind == "numeric"
            filled.append(source if is_numeric else make.numeric(source))
            self._add_numeric(filled[-1])  # type: ignore[arg-type]
        only = feature.options["interactions_only"]
        for size in range(2, degree + 1):
            for factors in (combinations if only else combinations_with_replacement)(filled, size):
                term = self.bench.combine("multiply", factors)
                median = self.bench.distribution(term).typical("median")
                self._add_scaled(term_name(factors), term, median, "auto")
        return f"polynomial of degree {degree}"

    def _add_category(self, feature: Feature) -> str:
        bench, width = self.bench, feature.options.get("width")
        step = bench.codes(feature, min_count=1 if width is None else 2)
        if feature.kind not in ("one_hot", "embedding") and (
            len(level_names(bench.steps[step])) - 1 > automatic.MOST_ONE_HOT_LEVELS
        ):
            step, width = bench.codes(feature, min_count=2), automatic.EMBEDDING_WIDTH
        levels = len(level_names(bench.steps[step]))
        counts = np.bincount(bench.values[step].take(bench.rows), minlength=levels)
        self.categories.append(Output(self._unique(name_of(feature)), step, width, counts))
        form = "one-hot" if width is None or self.learner == "linear" else f"embedded in {width}"
        return f"category of {levels - 1:,} levels, {form}"

    def _add_bag(self, feature: Feature) -> str:
        step = self.bench.bag(feature)
        bags = self.bench.values[step].take(self.bench.rows)
        counts = np.bincount(bags.columns, bags.values, bags.width).astype(np.int64)
        name = self._unique(name_of(feature))
        self.bags.append(Output(name, step, feature.options["width"], counts))
        return f"bag of {bags.width - 1:,} tokens"

    def _unique(self, name: str) -> str:
        unique, copy = name, 1
        while unique in self._names:
            copy += 1
            unique = f"{name}_{copy}"
        self._names.add(unique)
        return unique

    def _finish(
        self, decisions: Sequence[Decision], toml: str, withheld: set[str]
    ) -> tuple[Encoder, Values]:
        """The encoder, without the steps that served only to look at the data."""
        outputs = self.numbers, self.categories, self.bags
        used = needed(self.bench.steps, (output.step for group in outputs for output in group))
        kept = [position for position in range(len(self.bench.steps)) if position in used]
        moved: dict[Any, int] = {old: new for new, old in enumerate(kept)}
        steps = [
            Step(op, tuple(moved.get(ref, ref) for ref in inputs), args)
            for op, inputs, args in (self.bench.steps[position] for position in kept)
        ]
        numbers, categories, bags = (
            [output._replace(step=moved[output.step]) for output in group] for group in outputs
        )
        timing = {c for s in steps if s.op == "history" for c in (s.args[0].time, *s.args[0].by)}
        inputs = [column for column in self.bench.schema if column in used]
        encoder = Encoder(
            learner=self.learner,
            inputs=inputs,
            optional_inputs=[c for c in inputs if c in withheld and c not in timing],
            steps=steps,
            numbers=numbers,
            scaling=Scaling.of(self._scalings),
            categories=categories,
            bags=bags,
            decisions=decisions,
            toml=toml,
        )
        return encoder, {moved[position]: self.bench.values[position] for position in kept}


def _resolved(source: Any, schema: Schema) -> Any:
    """A spec with its columns spelt as the table spells them."""
    if isinstance(source, str):
        return schema.resolve(source)
    options = dict(source.options)
    if source.looks_back:
        options["time"] = schema.resolve(options["time"])
        options["by"] = tuple(map(schema.resolve, options["by"]))
    sources = tuple(_resolved(part, schema) for part in source.sources)
    return replace(source, sources=sources, options=options)


def _recoded(source: Source) -> list[str]:
    if isinstance(source, str):
        return [source]
    parts = source.sources if source.kind in _RECODINGS else ()
    return [column for part in parts for column in _recoded(part)]


def _own_row_columns(source: Source) -> Iterator[str]:
    if isinstance(source, str):
        yield source
    elif not source.looks_back and source.kind != "ignore":
        for part in source.sources:
            yield from _own_row_columns(part)


def _check(features: Sequence[Feature], withheld: set[str], schema: Schema) -> None:
    named: set[str] = set()
    for feature in features:
        for column in withheld.intersection(_own_row_columns(feature)):
            raise SchussError(
                f"The feature {name_of(feature)!r} uses {column!r}, which is the target, the "
                "weight or a column that was left out. Only rolling and lag features can use it."
            )
        name = feature.name
        if name in named or (name in schema and name not in _recoded(feature)):
            raise SchussError(f"The name {name!r} is taken. Give the feature another one.")
        if name is not None:
            named.add(name)
