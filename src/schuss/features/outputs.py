"""From features to a model's inputs: numbers with their scaling, categories and bags."""

from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from schuss.features import automatic, specs
from schuss.features.builder import CATEGORY_KINDS, CODED_KINDS, StepBuilder
from schuss.features.encoder import Output
from schuss.features.feature import Feature, Source
from schuss.features.naming import name_of, term_name
from schuss.features.principal import component_steps
from schuss.features.steps import level_names


class Outputs:
    """The inputs so far, each under a name of its own."""

    def __init__(self, builder: StepBuilder, learner: str) -> None:
        self.builder, self.learner = builder, learner
        self.numbers: list[Output] = []
        self.scalings: list[tuple[float, float, float, bool]] = []  # as `Scaling.of` takes them
        self.categories: list[Output] = []
        self.bags: list[Output] = []
        self._names: set[str] = set()
        self._flagged: set[str] = set()
        self._added: set[tuple[Any, ...]] = set()

    def add(self, feature: Feature) -> str:
        """Add what the feature gives, and say what that is."""
        if feature.kind == "polynomial":
            return self._add_polynomial(feature)
        if feature.kind == "components":
            return self._add_components(feature)
        if feature.kind == "bag":
            return self._add_bag(feature)
        if feature.kind in (*CATEGORY_KINDS, *CODED_KINDS):
            return self._add_category(feature)
        return self._add_numeric(_as_numeric(feature))

    def _add_numeric(self, feature: Feature) -> str:
        name, raw, (source,) = name_of(feature), None, feature.sources
        if isinstance(source, str) and _is_unitless(feature):
            raw, origin = self.builder.with_origin(source)
            name = feature.name or (f"{name}{-origin:+}" if origin else name)
        value, filler = self.builder.shaped(feature, raw)
        options, seen = feature.options, self.builder.distribution(value)
        flagged = seen.gaps > 0 if options["flag"] is None else options["flag"]
        only_gaps_vary = flagged and seen.is_constant and filler == seen.typical("median")
        if not only_gaps_vary:
            self._add_scaled(name, value, filler, options["scale"])
        if flagged:
            self._add_flag(feature.name or name_of(source), value)
        if only_gaps_vary:
            return "a flag for gaps"
        if not seen.gaps:
            return "number"
        impute = options["impute"]
        filled = f"the {impute.replace('_', ' ')}" if isinstance(impute, str) else f"{impute:g}"
        return f"number, gaps filled with {filled}{' and flagged' if flagged else ''}"

    def _add_scaled(self, name: str, value: int, filler: float, scale: str) -> None:
        seen = self.builder.distribution(value)
        if scale == "auto":
            scale = "robust" if self.learner == "net" else "standard"
        if seen.is_constant and scale != "none":  # training says nothing about other values
            value = self.builder.step("clip", [value], *[seen.typical("median")] * 2)
        smooth = scale == "robust" and self.learner == "net"
        self._add_number(name, value, (filler, *seen.centre_and_scale(scale), smooth))

    def _add_flag(self, name: str, number: int) -> None:
        if name not in self._flagged:  # two forms of one column have the same gaps
            self._flagged.add(name)
            flag = self.builder.step("is_gap", [number])
            self._add_number(f"{name}_missing", flag, (0.0, 0.0, 1.0, False))

    def _add_number(self, name: str, step: int, scaling: tuple[float, float, float, bool]) -> None:
        if (name, step, scaling) not in self._added:
            self._added.add((name, step, scaling))
            self.numbers.append(Output(self._unique(name), step))
            self.scalings.append(scaling)

    def _add_polynomial(self, feature: Feature) -> str:
        filled, degree = [*map(_as_numeric, feature.sources)], feature.options["degree"]
        for numeric in filled:
            self._add_numeric(numeric)
        only = feature.options["interactions_only"]
        for size in range(2, degree + 1):
            for factors in (combinations if only else combinations_with_replacement)(filled, size):
                term = self.builder.combine("multiply", factors)
                median = self.builder.distribution(term).typical("median")
                self._add_scaled(term_name(factors), term, median, "auto")
        return f"polynomial of degree {degree}"

    def _add_components(self, feature: Feature) -> str:
        filled = [self.builder.number(_as_numeric(source)) for source in feature.sources]
        columns = [self.builder.values[step].take(self.builder.rows) for step in filled]
        sums, explained = component_steps(columns, feature.options["count"])
        for number, arguments in enumerate(sums, 1):
            step = self.builder.step("weighted_sum", filled, *arguments)
            median = self.builder.distribution(step).typical("median")
            self._add_scaled(f"{feature.name}_{number}", step, median, "auto")
        kept = f"{len(sums)} of {len(filled)} principal components"
        return f"{kept}, with {explained:.0%} of the variance"

    def _add_category(self, feature: Feature) -> str:
        builder, width = self.builder, feature.options.get("width")
        step = builder.codes(feature, min_count=1 if width is None else 2)
        if feature.kind not in ("one_hot", "embedding") and (
            len(level_names(builder.steps[step])) - 1 > automatic.MOST_ONE_HOT_LEVELS
        ):
            step, width = builder.codes(feature, min_count=2), automatic.EMBEDDING_WIDTH
        levels = len(level_names(builder.steps[step]))
        counts = np.bincount(builder.values[step].take(builder.rows), minlength=levels)
        self.categories.append(Output(self._unique(name_of(feature)), step, width, counts))
        form = "one-hot" if width is None or self.learner == "linear" else f"embedded in {width}"
        return f"category of {levels - 1:,} levels, {form}"

    def _add_bag(self, feature: Feature) -> str:
        step = self.builder.bag(feature)
        bags = self.builder.values[step].take(self.builder.rows)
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


def _is_unitless(numeric: Feature) -> bool:
    """Whether it would give the same if a constant were added to its source."""
    options = numeric.options
    has_constants = options["clip"] is not None or not isinstance(options["impute"], str)
    return not (has_constants or options["log1p"] or options["scale"] == "none")


def _as_numeric(source: Source) -> Feature:
    is_numeric = isinstance(source, Feature) and source.kind == "numeric"
    return source if is_numeric else specs.numeric(source)  # type: ignore[return-value]
