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

from schuss import storage
from schuss.errors import SchussError, import_extra
from schuss.model.fitted import Model
from schuss.model.learner import Learner, Problem
from schuss.model.networks import EnsembleLearner
from schuss.nn.losses import SparseCategoricalCrossentropy
from schuss.nn.tabular import HeldOut
from schuss.nn.tabular.goal import Goal
from schuss.workflow.job import Job, part_of, seconds_to_learn
from schuss.workflow.training import start_job, train_arguments

log = logging.getLogger("schuss")

_TRIALS = 30
_MARGIN = 1.5  # standard errors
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
    """Train the default network with many settings, and give the best on the validation rows.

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
        while (done := len(record.trials)) < count:
            began = monotonic()
            if done and job.deadline - began < longest / 2:
                break
            progress = part_of(arguments["progress"] and report, done / count, (done + 1) / count)
            problem = replace(
                part.problem, progress=progress, seconds=seconds_to_learn(job.deadline)
            )
            _run_trial(optuna, job, problem, arguments, record)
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
    winner: int = 0  # the number of the trial that gave `best`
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
        return self.trials[self.winner]

    def to_state(self) -> dict[str, Any]:
        assert self.best is not None
        learner, held = self.best
        best = {"learner": learner.to_state(), "held": [held.rows, held.predictions]}
        return vars(self) | {"best": best}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        learner, held = state["best"]["learner"], state["best"]["held"]
        best = EnsembleLearner.from_state(learner), HeldOut(*held)
        return cls(state["fingerprint"], state["trials"], int(state["winner"]), best)


def _ask(optuna: Any, record: _Record, fixed: dict[str, Any], seed: int) -> Any:
    """The next trial. It follows from the record alone, so a kill does not change the search."""
    space = {name: kind for name, kind in _space(optuna.distributions).items() if name not in fixed}
    seed = (seed + len(record.trials)) % 2**32
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
        pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _CHECKS_BEFORE_PRUNING),
    )
    for past in record.trials:
        drawn = {name: value for name, value in past["settings"].items() if name in space}
        trial = optuna.trial.create_trial(
            state=optuna.trial.TrialState["PRUNED" if past["loss"] is None else "COMPLETE"],
            value=past["loss"],
            params=drawn,
            distributions={name: space[name] for name in drawn},
            intermediate_values=dict(past["checks"]),
        )
        study.add_trial(trial)
    return study.ask(space if record.trials else {})


def _run_trial(
    optuna: Any, job: Job, problem: Problem, arguments: dict[str, Any], record: _Record
) -> None:
    fixed = dict(arguments["settings"] or {})
    trial = _ask(optuna, record, fixed, job.seed)
    # Two digits, so that people can type them.
    settings = {
        k: float(f"{v:.2g}") if isinstance(v, float) else v for k, v in trial.params.items()
    }
    settings |= fixed
    checks, loss = [], None

    def on_validation(check: int, loss: float) -> None:
        checks.append((check, loss))
        trial.report(loss, check)
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        learner, held = job.recipe.fit(problem, settings=settings, on_validation=on_validation)
    except (optuna.TrialPruned, SchussError):  # such as divergence at a high rate
        if not record.trials:
            raise
    else:
        assert held is not None
        # When time runs short there are fewer members, and so other rows, which do not compare.
        if record.best is None or np.array_equal(held.rows, record.best[1].rows):
            losses = _losses(problem, held, arguments)
            loss = float(losses.mean())
            if record.best is None or _wins(
                losses, _losses(problem, record.best[1], arguments), record
            ):
                record.winner, record.best = len(record.trials), (learner, held)
    record.trials.append({"settings": settings, "loss": loss, "checks": checks})
    outcome = "stopped early" if loss is None else f"validation loss {loss:.5g}"
    log.info("Trial %d: %s; trial %d leads.", len(record.trials), outcome, record.winner + 1)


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


def _losses(problem: Problem, held: HeldOut, arguments: dict[str, Any]) -> np.ndarray:
    """The training loss of each held-out row, times its weight."""
    loss = arguments["loss"] or ("quantile" if arguments["quantile"] else "squared")
    goal = Goal.of(
        problem.target, problem.weight, problem.classes, loss, arguments["quantile"] or 0.5
    )
    answers, truth = (held.predictions - goal.centre) / goal.scale, goal.target[held.rows]
    function = SparseCategoricalCrossentropy() if problem.classes else goal.loss
    return function.by_row(truth, answers) * (1 if goal.weight is None else goal.weight[held.rows])


def _wins(losses: np.ndarray, best_losses: np.ndarray, record: _Record) -> bool:
    """One of many trials beats the default by luck, so that must be beaten by a clear margin."""
    gains = best_losses - losses
    standard_error = gains.std() / math.sqrt(len(gains))
    return bool(gains.mean() > (_MARGIN * standard_error if record.winner == 0 else 0))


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
