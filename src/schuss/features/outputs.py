"""From features to a model's inputs: numbers with their scaling, categories and bags."""

from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from schuss.features import automatic, specs
from schuss.features.encoder import Output
from schuss.features.feature import Feature, Source
from schuss.features.naming import name_of, term_name
from schuss.features.principal import component_steps
from schuss.features.steps import level_names
from schuss.features.workbench import CATEGORY_KINDS, CODED_KINDS, Workbench


class Outputs:
    """The inputs so far, each under a name of its own."""

    def __init__(self, bench: Workbench, learner: str) -> None:
        self.bench, self.learner = bench, learner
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
            self.scalings.append(scaling)

    def _add_polynomial(self, feature: Feature) -> str:
        filled, degree = [*map(_as_numeric, feature.sources)], feature.options["degree"]
        for numeric in filled:
            self._add_numeric(numeric)
        only = feature.options["interactions_only"]
        for size in range(2, degree + 1):
            for factors in (combinations if only else combinations_with_replacement)(filled, size):
                term = self.bench.combine("multiply", factors)
                median = self.bench.distribution(term).typical("median")
                self._add_scaled(term_name(factors), term, median, "auto")
        return f"polynomial of degree {degree}"

    def _add_components(self, feature: Feature) -> str:
        filled = [self.bench.number(_as_numeric(source)) for source in feature.sources]
        columns = [self.bench.values[step].take(self.bench.rows) for step in filled]
        sums, explained = component_steps(columns, feature.options["count"])
        for number, arguments in enumerate(sums, 1):
            step = self.bench.step("weighted_sum", filled, *arguments)
            median = self.bench.distribution(step).typical("median")
            self._add_scaled(f"{feature.name}_{number}", step, median, "auto")
        kept = f"{len(sums)} of {len(filled)} principal components"
        return f"{kept}, with {explained:.0%} of the variance"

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


def _as_numeric(source: Source) -> Feature:
    is_numeric = isinstance(source, Feature) and source.kind == "numeric"
    return source if is_numeric else specs.numeric(source)  # type: ignore[return-value]
