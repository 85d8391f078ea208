"""From a table and specs to an `Encoder`: which features there are, and what to tell the user."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import automatic
from schuss.features.arithmetic import Scaling
from schuss.features.builder import CATEGORY_KINDS, StepBuilder
from schuss.features.encoder import Encoder, threads_for
from schuss.features.feature import Feature, Source, own_row_columns
from schuss.features.layout import Decision
from schuss.features.naming import name_of
from schuss.features.outliers import OutlierRule
from schuss.features.outputs import Outputs
from schuss.features.specs import ignore
from schuss.features.steps import Step, Values, needed
from schuss.features.toml_file import as_specs, to_toml
from schuss.tables import Schema, require_polars

if TYPE_CHECKING:
    import polars as pl

# These kinds are another form of their column, and take the place of its automatic treatment.
_RECODINGS = (
    *(*CATEGORY_KINDS, "numeric", "hashed", "buckets", "bag", "date_part"),
    *("polynomial", "components"),
)
_BATCH_CELLS = 2**23  # summarised at a time: a summary can be larger than its column


class NothingToLearn(SchussError):
    """Every column was left out."""

    decisions: Sequence[Decision] = ()


def fit_transform(
    frame: "pl.DataFrame",
    schema: Schema,
    rows: np.ndarray | None = None,
    *,
    threads: int | None = None,
    **choices: Any,
) -> tuple[Encoder, Encoded]:
    """`fit_features`, and all the rows of the table encoded, without reading them twice."""
    threads = threads_for(frame.height, threads)
    encoder, values = _fit(frame, schema, rows, threads, **choices)
    return encoder, encoder.assemble(values, frame.height, threads)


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

    `specs` are features, or a TOML file of them. `learner` is "net" or "linear". `columns` are
    those that a model may see, by default all. Each gets what `specs` ask for, or else automatic
    features. The others, such as the target, can only be read from earlier rows.
    """
    return _fit(frame, schema, rows, threads_for(frame.height, threads), specs, learner, columns)[0]


def _fit(
    frame: "pl.DataFrame",
    schema: Schema,
    rows: np.ndarray | None,
    threads: int,
    specs: Any = (),
    learner: str = "net",
    columns: Iterable[str] | None = None,
    outliers: OutlierRule | None = None,
    make_builder: Callable[..., StepBuilder] = StepBuilder,
) -> tuple[Encoder, Values]:
    require_polars()
    if learner not in ("net", "linear"):
        raise SchussError(f'learner must be "net" or "linear", not {learner!r}.')
    rows = np.arange(frame.height)[slice(None) if rows is None else rows]
    if not len(rows):
        raise SchussError("There are no training rows to fit the features on.")
    allowed = list(schema if columns is None else columns)
    withheld = set(schema) - set(allowed)
    asked = [_resolved(one, schema) for spec in as_specs(specs) for one in spec.singles()]
    _check(asked, withheld, schema)

    outputs = Outputs(make_builder(frame, schema, rows, asked, withheld, outliers), learner)
    ignored = {str(f.sources[0]) for f in asked if f.kind == "ignore"}
    named = ignored.union(*map(_recoded, asked))
    wanted: list[Source] = [feature for feature in asked if feature.kind != "ignore"]
    wanted += [column for column in allowed if column not in named]
    added, reasons = _add_all(outputs, wanted, threads)
    reasons |= {column: "it is ignored on request" for column in allowed if column in ignored}
    decisions = _decisions(allowed, added, reasons)
    if not added:
        told = "".join(f" {d.column!r} is {d.text}." for d in decisions[:5])
        told = " There is only one sample." if len(rows) == 1 else told
        error = NothingToLearn(f"There is no column to learn from.{told}")
        error.decisions = decisions
        raise error
    toml = to_toml([*(feature for feature, _ in added), *map(ignore, reasons)], decisions)
    return _encoder(outputs, withheld, decisions, toml)


def _add_all(
    outputs: Outputs, wanted: Sequence[Source], threads: int
) -> tuple[list[tuple[Feature, str]], dict[str, str]]:
    """Add features, and automatic ones for columns. Gives what each is, and what was left out."""
    builder, added, reasons = outputs.builder, [], {}
    size = max(_BATCH_CELLS // len(builder.rows), threads)
    for start in range(0, len(wanted), size):
        batch = wanted[start : start + size]
        builder.read_ahead(batch, threads)
        for source in batch:
            if isinstance(source, Feature):
                added.append((source, outputs.add(source)))
            elif isinstance(choice := automatic.choose(builder, source, outputs.learner), str):
                reasons[source] = choice
            else:
                added += [(feature, outputs.add(feature)) for feature in choice]
        builder.forget_summaries()
    return added, reasons


def _decisions(
    columns: Sequence[str], added: Sequence[tuple[Feature, str]], reasons: dict[str, str]
) -> list[Decision]:
    forms: dict[str, list[str]] = {column: [] for column in columns}
    uses = defaultdict(list)
    for feature, told in added:
        name, recoded = name_of(feature), _recoded(feature)
        for column in feature.columns():
            forms.setdefault(column, [])
            if column not in recoded:
                uses[column].append(name)
            elif name == column or feature.kind == "polynomial":
                forms[column].append(told)
            else:
                forms[column].append(f"{name}: {told}")
    for column, names in uses.items():
        forms[column].append(f"used in {', '.join(names)}")
    return [
        Decision(column, bool(told), "; ".join(told) or f"left out: {reasons[column]}")
        for column, told in forms.items()
    ]


def _encoder(
    outputs: Outputs, withheld: set[str], decisions: Sequence[Decision], toml: str
) -> tuple[Encoder, Values]:
    """The encoder and its steps' values, without the steps that only looked at the data."""
    builder, groups = outputs.builder, (outputs.numbers, outputs.categories, outputs.bags)
    used = needed(builder.steps, (output.step for group in groups for output in group))
    kept = [position for position in range(len(builder.steps)) if position in used]
    moved: dict[Any, int] = {old: new for new, old in enumerate(kept)}
    steps = [
        Step(op, tuple(moved.get(ref, ref) for ref in inputs), args)
        for op, inputs, args in (builder.steps[position] for position in kept)
    ]
    numbers, categories, bags = (
        [output._replace(step=moved[output.step]) for output in group] for group in groups
    )
    timing = {c for s in steps if s.op == "history" for c in (s.args[0].time, *s.args[0].by)}
    inputs = [column for column in builder.schema if column in used]
    encoder = Encoder(
        learner=outputs.learner,
        inputs=inputs,
        optional_inputs=[c for c in inputs if c in withheld and c not in timing],
        steps=steps,
        numbers=numbers,
        scaling=Scaling.of(outputs.scalings),
        categories=categories,
        bags=bags,
        decisions=decisions,
        toml=toml,
    )
    return encoder, {moved[position]: builder.values[position] for position in kept}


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


def _check(features: Sequence[Feature], withheld: set[str], schema: Schema) -> None:
    named: set[str] = set()
    for feature in features:
        for column in withheld.intersection(own_row_columns(feature)):
            raise SchussError(
                f"The feature {name_of(feature)!r} uses {column!r}, which is the target, the "
                "weight or a column that was left out. Only rolling and lag features can use it."
            )
        name = feature.name
        if name in named or (name in schema and name not in _recoded(feature)):
            raise SchussError(f"The name {name!r} is taken. Give the feature another one.")
        if name is not None:
            named.add(name)
