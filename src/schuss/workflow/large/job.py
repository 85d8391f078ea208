"""A `Job` whose table is a sample, and which goes over all the rows wherever that matters."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from schuss.features.merging import MergingBuilder
from schuss.memory import Budget
from schuss.model.fitted import Model
from schuss.model.inputs import Answers
from schuss.model.pieces import compare_tallies
from schuss.model.scores import Comparison
from schuss.model.tallies import tally
from schuss.workflow import leaks
from schuss.workflow.columns import Roles
from schuss.workflow.job import EncodedSplit, Job, TargetSummary
from schuss.workflow.large import splits
from schuss.workflow.large.encoding import Encoding, ForLinear, ForNetworks, Validation
from schuss.workflow.large.preparation import AllRows, prepare_large
from schuss.workflow.large.selection import Selection
from schuss.workflow.preparation import TableOptions
from schuss.workspace import open_workspace

log = logging.getLogger("schuss")

_FOLDS = 5


@contextmanager
def open_large_job(
    arguments: Mapping[str, Any], roles: Roles, options: TableOptions, fields: dict[str, Any]
) -> Iterator["LargeJob"]:
    model, executor = arguments["model"], fields["executor"]
    budget = Budget.of(arguments["memory"])
    if not executor.is_remote:
        log.info("The table does not fit in %s of memory, so it is read in pieces.", budget)
    with open_workspace(budget, fields["threads"], executor) as space:
        data, all_rows = prepare_large(arguments["data"], roles, options, space)
        needs_folds = model in ("ridge", "lasso") and not data.target.classes
        validates = fields["validation_size"] > 0 and getattr(model, "early_stopping", True)
        yield LargeJob(
            data, **fields, all_rows=all_rows, needs_folds=needs_folds, validates=validates
        )


@dataclass(frozen=True)
class LargeJob(Job):
    """`fit` takes the sample's training rows or all its rows, which stand for the table's."""

    all_rows: AllRows = field(kw_only=True)
    needs_folds: bool = field(kw_only=True)
    validates: bool = field(kw_only=True)

    def encode(self, rows: np.ndarray, test_rows: np.ndarray, warn: bool = True) -> EncodedSplit:
        data, training = self.data, self._standing_for(rows)
        is_linear = self.recipe.name == "linear"
        make_builder = partial(MergingBuilder, training, is_linear)
        encoder, encoded = self._fit_features(rows, warn, make_builder=make_builder)
        split = self.split_encoded(encoder, encoded, rows, test_rows)
        problem, validation = split.problem, None
        if data.splitter.kind != "random" and self.validates and not is_linear:
            # The bulk leaves out the validation rows' period or groups, so all share one holdout.
            ((kept, held),) = holdout = problem.holdouts(1)
            validation = Validation.of(*(data.splitter.keys[rows[each]] for each in (kept, held)))
            problem = replace(problem, holdouts=lambda count: holdout * count)
        form = (
            self._for_linear(training)
            if is_linear
            else ForNetworks(self.all_rows.sampling, validation)
        )
        used = self._used(encoder)
        compared = [*used, data.target.name]
        hashes = leaks.probe_hashes(data.frame[test_rows].select(compared))
        encoding = Encoding(encoder, data.target, self._class_factors(rows), form, compared, hashes)
        encoder, bulk, is_found = encoding.run(training)
        warnings = []
        if warn:
            warnings += leaks.telling_columns(data, used, rows)
            warnings += leaks.repeats(is_found, "a sample of")
            self._warn(warnings)
        problem = replace(problem, encoder=encoder, bulk=bulk if bulk.rows else None)
        return replace(split, problem=problem, warnings=tuple(warnings))

    def _for_linear(self, training: Selection) -> ForLinear:
        is_by_time, limits = self.data.splitter.kind == "time", np.empty(0, np.uint64)
        if self.needs_folds:
            limits = splits.zone_limits(training, _FOLDS + is_by_time)
        return ForLinear(limits, is_by_time)

    def _standing_for(self, rows: np.ndarray) -> Selection:
        is_refit = len(rows) > len(self.data.train_rows)
        return self.all_rows.usable if is_refit else self.all_rows.training

    def _summary(self, rows: np.ndarray) -> TargetSummary:
        return self._standing_for(rows).summary

    def _unused_rows(self) -> int:
        return self.all_rows.usable.table.height - self.all_rows.usable.rows

    def _test(self, model: Model, split: EncodedSplit, output: np.ndarray) -> Comparison:
        shared = self.executor.share(model)
        return compare_tallies(
            model, self.all_rows.test.map_labelled(_tally, model.features.inputs, shared)
        )


def _tally(frame: pl.DataFrame, answers: Answers, model: Model) -> Any:
    output = model.predict_encoded(model.features.transform(frame, threads=1), threads=1)
    return tally(output, model.average, answers, model.adjustments)
