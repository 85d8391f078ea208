"""`tune`: a search for the default network's settings, with Optuna."""

import logging
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np

from schuss import storage
from schuss.distributed import executor_for
from schuss.errors import SchussError, import_extra
from schuss.executors import Executor, Handle
from schuss.features import checks
from schuss.held_out import HeldOut
from schuss.model.fitted import Model
from schuss.model.learner import Learner
from schuss.model.networks.learners import EnsembleLearner
from schuss.workflow.job import Progress, part_of, seconds_to_learn
from schuss.workflow.training import deadline_of, start_job_on, train_arguments
from schuss.workflow.trials import CHOICES, Trial, TrialRunner

log = logging.getLogger("schuss")

_TRIALS = 30
_MARGIN = 1.5  # standard errors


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
        choices: the arguments of `train`, but for `model`, `refit` and `memory`. Any `settings`
            are fixed, and the others are searched.
    """
    trials = None if trials is None else checks.whole("trials", trials, 1)
    if study is not None:
        storage.check_writable(study)
    arguments = train_arguments("tune", data, target, choices, ("model", "refit", "memory"))
    deadline = deadline_of(arguments)
    import_extra("optuna", "tune")
    with executor_for(arguments["client"], arguments["threads"]) as executor:
        job = start_job_on(executor, arguments)
        runner = executor.submit(TrialRunner.of, job, {name: arguments[name] for name in CHOICES})
        search = _Search.open(
            study, executor.fetch(executor.submit(TrialRunner.fingerprint, runner))
        )
        count = trials or (_TRIALS if deadline == math.inf else math.inf)
        for _ in _run_trials(executor, runner, search, count, deadline, arguments["progress"]):
            if study is not None:
                storage.save(study, "study", search.to_state())
        model = executor.fetch(executor.submit(TrialRunner.finish, runner, search.best))
    history = [{key: trial[key] for key in ("settings", "loss")} for trial in search.trials]
    tuning = {"settings": search.best_trial["settings"], "trials": history}
    return replace(model, training=replace(model.training, tuning=tuning))


def _run_trials(
    executor: Executor,
    runner: Handle,
    search: "_Search",
    count: float,
    deadline: float,
    progress: Progress | None,
) -> Iterator[None]:
    """Add trials, and yield after each.

    Results are taken in order, so what a trial knows of the others does not depend on their speed.
    """
    started, longest, at_once = monotonic(), 0.0, executor.slots
    running: deque[tuple[float, Handle]] = deque()  # with the time when each began
    if search.best is not None:
        search.losses = executor.fetch(executor.submit(TrialRunner.losses, runner, search.best[1]))

    def report(done: float) -> None:
        if progress is not None:
            by_time = (monotonic() - started) / max(deadline - started, 1e-9)
            progress(min(max(done, by_time), 1))

    while True:
        number = len(search.trials) + len(running)
        is_wanted = number < count and not (number and deadline - monotonic() < longest / 2)
        if is_wanted and len(running) < at_once:
            share = part_of(report, number / count, (number + 1) / count)
            began, task = monotonic(), (number, [*search.trials], seconds_to_learn(deadline))
            reporter, (place,) = None if executor.is_remote else share, executor.places(1)
            trial = executor.submit(TrialRunner.run_trial, runner, *task, reporter, place=place)
            running.append((began, trial))
        elif running:
            began, trial = running.popleft()
            search.add(executor.fetch(trial))
            longest = max(longest, monotonic() - began)
            report(len(search.trials) / count)
            yield
        else:
            return


@dataclass
class _Search:
    """All that a search has found. Saved whole and atomically, it survives a kill at any moment."""

    fingerprint: str
    trials: list[dict[str, Any]] = field(default_factory=list)  # the loss of a pruned one is None
    winner: int = 0  # the number of the trial that gave `best`
    best: tuple[Learner, HeldOut] | None = None
    losses: Any = None  # of the best one's held-out rows; not saved

    @classmethod
    def open(cls, path: storage.FilePath | None, fingerprint: str) -> Self:
        if path is None or not Path(path).expanduser().is_file():
            return cls(fingerprint)
        search = storage.load(path, {"study": cls.from_state})
        if search.fingerprint != fingerprint:
            raise SchussError(
                f"The study {path} was made with other data or choices. Remove it, or name another "
                "file with study= (--study)."
            )
        log.info("Carrying on after the %d trials in %s.", len(search.trials), path)
        return search

    @property
    def best_trial(self) -> dict[str, Any]:
        return self.trials[self.winner]

    def add(self, trial: Trial) -> None:
        loss = None
        if trial.learned is not None:
            # Short of time, a run has fewer members, and so fewer held-out rows. A trial is judged
            # on the leader's, and does not count unless it has them all.
            rows, leaders = trial.learned[1].rows, (self.best or trial.learned)[1].rows
            losses = trial.losses[np.isin(rows, leaders)]
            if len(losses) == len(leaders):
                loss = float(losses.mean())
                if self.best is None or self.is_beaten_by(losses):
                    self.winner, self.best = len(self.trials), trial.learned
                    self.losses = trial.losses
        self.trials.append({"settings": trial.settings, "loss": loss, "checks": trial.checks})
        outcome = "stopped early" if loss is None else f"validation loss {loss:.5g}"
        log.info("Trial %d: %s; trial %d leads.", len(self.trials), outcome, self.winner + 1)

    def is_beaten_by(self, losses: np.ndarray) -> bool:
        """One of many trials beats the default by luck, so it must be beaten by a clear margin."""
        gains = self.losses - losses
        standard_error = gains.std() / math.sqrt(len(gains))
        return bool(gains.mean() > (_MARGIN * standard_error if self.winner == 0 else 0))

    def to_state(self) -> dict[str, Any]:
        assert self.best is not None
        learner, held = self.best
        best = {"learner": learner.to_state(), "held": [held.rows, held.predictions]}
        kept = ("fingerprint", "trials", "winner")
        return {name: getattr(self, name) for name in kept} | {"best": best}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        learner, held = state["best"]["learner"], state["best"]["held"]
        best = EnsembleLearner.from_state(learner), HeldOut(*held)
        return cls(state["fingerprint"], state["trials"], int(state["winner"]), best)
