"""`tune`: a search for the default network's settings, with Optuna."""

import hashlib
import logging
import math
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np

from schuss import metrics, storage
from schuss.errors import SchussError, import_extra
from schuss.model.fitted import Model
from schuss.model.learner import Learner, Problem
from schuss.model.networks import EnsembleLearner
from schuss.nn.tabular import HeldOut
from schuss.workflow.job import Job, part_of, seconds_to_learn
from schuss.workflow.training import start_job, train_arguments

log = logging.getLogger("schuss")

_TRIALS = 30
_RANDOM_TRIALS = 6  # before the sampler starts to follow the results
_TRIALS_BEFORE_PRUNING, _CHECKS_BEFORE_PRUNING = 3, 8


def tune(
    data: Any,
    target: str,
    *,
    trials: int | None = None,
    study: storage.FilePath | None = None,
    **choices: Any,
) -> Model:
    """Train the default network with many settings, and give the model of least validation loss.

    The first trial is the model that `train` gives. Only the winner is scored on the test rows.

    Args:
        trials: how many there are in the end, with those already in `study`. The default is 30, or
            as many as fit a `time_budget`.
        study: a file that is written after every trial, and from which a later call carries on.
        choices: the arguments of `train`. Any `settings` are fixed, and the others are searched.
    """
    if trials is not None and not (isinstance(trials, Integral) and trials > 0):
        raise SchussError(f"trials must be a whole number above 0, not {trials!r}.")
    if study is not None:
        storage.check_writable(study)
    arguments = train_arguments("tune", data, target, choices, ("model", "refit"))
    job = start_job(arguments)
    optuna = import_extra("optuna", "tune")
    part = job.encode(job.data.train_rows, job.data.test_rows)
    if not len(part.problem.holdouts(1)[0][1]):
        raise SchussError("Tuning needs validation rows, and there are none.")
    record = _Record.open(study, _fingerprint(part.problem, arguments))
    count = trials or (_TRIALS if job.deadline == math.inf else math.inf)
    started, longest = monotonic(), 0.0

    def report(done: float) -> None:
        by_time = (monotonic() - started) / max(job.deadline - started, 1e-9)
        arguments["progress"](min(max(done, by_time), 1))

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        search = _Search(optuna, job, arguments, record)
        while (done := len(record.trials)) < count:
            began = monotonic()
            if done and job.deadline - began < longest / 2:
                break
            progress = part_of(arguments["progress"] and report, done / count, (done + 1) / count)
            seconds = seconds_to_learn(job.deadline)
            search.run_trial(replace(part.problem, progress=progress, seconds=seconds))
            if study is not None:
                storage.save(study, "study", record.to_state())
            longest = max(longest, monotonic() - began)
    finally:
        optuna.logging.set_verbosity(verbosity)
    assert record.best is not None
    model = job.finish(part, *record.best)
    history = [{key: trial[key] for key in ("settings", "loss")} for trial in record.trials]
    tuning = {"settings": record.best_trial["settings"], "trials": history}
    return replace(model, training=replace(model.training, tuning=tuning))


@dataclass
class _Record:
    """All that a search has found. Saved whole and atomically, it survives a kill at any moment."""

    fingerprint: str
    trials: list[dict[str, Any]] = field(default_factory=list)  # the loss of a pruned one is None
    best: tuple[Learner, HeldOut] | None = None

    @classmethod
    def open(cls, path: storage.FilePath | None, fingerprint: str) -> Self:
        if path is None or not Path(path).expanduser().is_file():
            return cls(fingerprint)
        record = storage.load(path, {"study": cls.from_state})
        if record.fingerprint != fingerprint:
            raise SchussError(
                f"The study {path} was made with other data or choices. Remove it, or name another "
                "file with study= (--study)."
            )
        log.info("Carrying on after the %d trials in %s.", len(record.trials), path)
        return record

    @property
    def best_trial(self) -> dict[str, Any]:
        return min((t for t in self.trials if t["loss"] is not None), key=lambda t: t["loss"])

    def to_state(self) -> dict[str, Any]:
        assert self.best is not None
        learner, held = self.best
        best = {"learner": learner.to_state(), "held": [held.rows, held.predictions]}
        return {"fingerprint": self.fingerprint, "trials": self.trials} | best

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        best = EnsembleLearner.from_state(state["learner"]), HeldOut(*state["held"])
        return cls(state["fingerprint"], state["trials"], best)


class _Search:
    def __init__(self, optuna: Any, job: Job, arguments: dict[str, Any], record: _Record) -> None:
        self.optuna, self.job, self.arguments, self.record = optuna, job, arguments, record
        self.fixed = dict(arguments["settings"] or {})
        self.space = {k: v for k, v in _space(optuna.distributions).items() if k not in self.fixed}
        pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _CHECKS_BEFORE_PRUNING)
        self.study = optuna.create_study(pruner=pruner)
        states = optuna.trial.TrialState
        for past in record.trials:
            drawn = {name: value for name, value in past["settings"].items() if name in self.space}
            trial = optuna.trial.create_trial(
                state=states.PRUNED if past["loss"] is None else states.COMPLETE,
                value=past["loss"],
                params=drawn,
                distributions={name: self.space[name] for name in drawn},
                intermediate_values=dict(past["checks"]),
            )
            self.study.add_trial(trial)

    def run_trial(self, problem: Problem) -> None:
        optuna, record = self.optuna, self.record
        # Seeded for each trial, so that a search that was killed goes on as it would have.
        seed = (self.job.seed + len(record.trials)) % 2**32
        self.study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        trial = self.study.ask(self.space if record.trials else {})
        settings, checks = trial.params | self.fixed, []

        def on_validation(check: int, loss: float) -> None:
            checks.append((check, loss))
            trial.report(loss, check)
            if trial.should_prune():
                raise optuna.TrialPruned

        loss = None
        try:
            learner, held = self.job.recipe.fit(
                problem, settings=settings, on_validation=on_validation
            )
            assert held is not None
            if record.best and not np.array_equal(held.rows, record.best[1].rows):
                raise optuna.TrialPruned  # time ran out, so it was not judged on the same rows
        except (optuna.TrialPruned, SchussError):  # such as divergence at a high rate
            if not record.trials:
                raise
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            loss = _validation_loss(problem, held, self.arguments)
            self.study.tell(trial, loss)
            if not record.trials or loss < record.best_trial["loss"]:
                record.best = learner, held
        record.trials.append({"settings": settings, "loss": loss, "checks": checks})
        outcome = "stopped early" if loss is None else f"validation loss {loss:.5g}"
        log.info("Trial %d: %s; best %.5g.", len(record.trials), outcome, record.best_trial["loss"])


def _space(kinds: Any) -> dict[str, Any]:
    return {
        "width": kinds.IntDistribution(64, 320, step=64),
        "depth": kinds.IntDistribution(1, 4),
        "dropout": kinds.FloatDistribution(0, 0.5, step=0.05),
        "input_dropout": kinds.FloatDistribution(0, 0.3, step=0.05),
        "rate": kinds.FloatDistribution(2e-3, 4e-2, log=True),
        "weight_decay": kinds.FloatDistribution(0.02, 3, log=True),
        "curve_rate": kinds.FloatDistribution(0.02, 1, log=True),
        "activation": kinds.CategoricalDistribution(["relu", "silu"]),
    }


def _validation_loss(problem: Problem, held: HeldOut, arguments: dict[str, Any]) -> float:
    """The score that suits the training loss, in the target's units."""
    truth, predicted = problem.target[held.rows], held.predictions
    weight = None if problem.weight is None else problem.weight[held.rows]
    if problem.classes:
        return metrics.log_loss(truth, predicted, weight)
    if (level := arguments["quantile"]) is not None:
        errors = truth - predicted
        return float(np.average(np.maximum(level * errors, (level - 1) * errors), weights=weight))
    is_robust = arguments["loss"] in ("absolute", "huber", "quantile")
    return (metrics.mae if is_robust else metrics.rmse)(truth, predicted, weight)


def _fingerprint(problem: Problem, arguments: dict[str, Any]) -> str:
    """Changes with anything that would change a trial's result."""
    choices = [arguments[name] for name in ("effort", "settings", "loss", "quantile", "seed")]
    digest, encoded = hashlib.sha256(repr(choices).encode()), problem.encoded
    arrays = [encoded.dense, encoded.codes, problem.target, problem.weight, *problem.holdouts(1)[0]]
    if encoded.sparse is not None:
        arrays += [encoded.sparse.starts, encoded.sparse.columns, encoded.sparse.values]
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()
