"""A `Job` whose table is a sample, and which goes over all the rows wherever that matters."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from schuss.features.merging import MergingWorkbench
from schuss.memory import Budget
from schuss.model.fitted import Model
from schuss.model.inputs import Answers
from schuss.model.learner import RowSplits
from schuss.model.pieces import compare_tallies
from schuss.model.scores import Comparison
from schuss.model.tallies import tally
from schuss.workflow import leaks
from schuss.workflow.job import Job, Part, Totals
from schuss.workflow.large import cuts
from schuss.workflow.large.bulk import Encoding, ForLinear, ForNetworks, Validation
from schuss.workflow.large.rows import Selection
from schuss.workflow.large.whole import Whole, prepare_large
from schuss.workspace import open_workspace

log = logging.getLogger("schuss")

_FOLDS = 5


@contextmanager
def open_large_job(
    arguments: Mapping[str, Any], choices: dict[str, Any], table_choices: dict[str, Any]
) -> Iterator["LargeJob"]:
    model, executor = arguments["model"], choices["executor"]
    budget = Budget.of(arguments["memory"])
    if not executor.is_remote:
        log.info("The table does not fit in %s of memory, so it is read in pieces.", budget)
    with open_workspace(budget, choices["threads"], executor) as space:
        data, whole = prepare_large(arguments["data"], choices["roles"], space, **table_choices)
        needs_folds = model in ("ridge", "lasso") and not data.target.classes
        validates = choices["validation_size"] > 0 and getattr(model, "early_stopping", True)
        yield LargeJob(data, **choices, whole=whole, needs_folds=needs_folds, validates=validates)


@dataclass(frozen=True)
class LargeJob(Job):
    """`fit` takes the sample's training rows or all its rows, which stand for the table's."""

    whole: Whole = field(kw_only=True)
    needs_folds: bool = field(kw_only=True)
    validates: bool = field(kw_only=True)

    def encode(self, rows: np.ndarray, test_rows: np.ndarray, warn: bool = True) -> Part:
        data, training = self.data, self._standing_for(rows)
        is_linear = self.recipe.name == "linear"
        workbench = partial(MergingWorkbench, training, is_linear)
        encoder, encoded = self._fit_features(rows, workbench=workbench)
        part = self.part(encoder, encoded, rows, test_rows)
        problem, validation = part.problem, None
        if data.splitter.kind != "random" and self.validates and not is_linear:
            # The bulk leaves out the validation rows' period or groups, so all share one holdout.
            ((kept, held),) = holdout = problem.holdouts(1)
            validation = Validation.of(*(data.splitter.keys[rows[each]] for each in (kept, held)))
            problem = replace(problem, holdouts=partial(_repeated, holdout))
        form = (
            self._for_linear(training)
            if is_linear
            else ForNetworks(self.whole.sampling, validation)
        )
        used = self._used(encoder)
        compared = [*used, data.target.name]
        hashes = data.frame[test_rows].select(compared).hash_rows()
        encoding = Encoding(encoder, data.target, self._class_factors(rows), form, compared, hashes)
        encoder, bulk, repeats = encoding.run(training)
        warnings = []
        if warn:
            warnings += leaks.telling_columns(data, used, rows)
            warnings += leaks.repeats(repeats, len(test_rows), "a sample of")
            self._warn(warnings)
        problem = replace(problem, encoder=encoder, bulk=bulk if bulk.rows else None)
        return replace(part, problem=problem, warnings=tuple(warnings))

    def positions(self, rows: np.ndarray) -> np.ndarray:
        return self.whole.positions[rows]

    def _for_linear(self, training: Selection) -> ForLinear:
        is_by_time, limits = self.data.splitter.kind == "time", np.empty(0, np.uint64)
        if self.needs_folds:
            limits = cuts.zone_limits(training, _FOLDS + is_by_time)
        return ForLinear(limits, is_by_time)

    def _standing_for(self, rows: np.ndarray) -> Selection:
        return self.whole.usable if len(rows) > len(self.data.train_rows) else self.whole.training

    def _totals(self, rows: np.ndarray) -> Totals:
        return self._standing_for(rows).totals

    def _unused_rows(self) -> int:
        return self.whole.usable.table.height - self.whole.training.rows - self.whole.test.rows

    def _test(self, model: Model, part: Part, output: np.ndarray) -> Comparison:
        shared = self.executor.share(model)
        return compare_tallies(
            model, self.whole.test.map_labelled(_tally, model.features.inputs, shared)
        )


def _repeated(splits: RowSplits, count: int) -> RowSplits:
    return splits * count


def _tally(frame: pl.DataFrame, answers: Answers, model: Model) -> Any:
    output = model._output(model.features.transform(frame, threads=1), threads=1)
    return tally(output, model.average, answers, model.adjustments)
