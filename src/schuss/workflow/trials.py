"""One trial of a search: Optuna chooses its settings, and may stop it early."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from schuss.errors import SchussError, import_extra
from schuss.held_out import HeldOut
from schuss.model.fitted import Model
from schuss.model.learner import Learner
from schuss.nn.losses import SparseCategoricalCrossentropy
from schuss.nn.tabular.target import ScaledTarget, loss_for
from schuss.workflow.job import EncodedSplit, Job, Progress

CHOICES = ("effort", "settings", "loss", "quantile", "seed")  # of `train`'s, that a trial heeds

_RANDOM_TRIALS = 5  # after the default one, and before the sampler starts to follow the results
_TRIALS_BEFORE_PRUNING, _CHECKS_BEFORE_PRUNING = 3, 8

Past = list[dict[str, Any]]  # the settings, loss and checks of each trial that has ended


class Trial(NamedTuple):
    settings: dict[str, Any]
    checks: list[tuple[int, float]]
    learned: tuple[Learner, HeldOut] | None = None  # unless it was stopped
    losses: Any = None  # of its held-out rows


@dataclass(frozen=True)
class TrialRunner:
    """The encoded rows that all the trials share. On a cluster, it stays on the workers."""

    job: Job
    split: EncodedSplit
    choices: dict[str, Any]

    @classmethod
    def of(cls, job: Job, choices: dict[str, Any]) -> Self:
        split = job.encode(job.data.train_rows, job.data.test_rows)
        if not len(split.problem.holdouts(1)[0][1]):
            raise SchussError("Tuning needs validation rows, and there are none.")
        return cls(job, split, choices)

    def fingerprint(self) -> str:
        """Changes with anything that would change a trial's result."""
        problem, encoded = self.split.problem, self.split.problem.encoded
        digest = hashlib.sha256(repr([*self.choices.values()]).encode())
        arrays = [encoded.dense, encoded.codes, problem.target, problem.weight]
        arrays += problem.holdouts(1)[0]
        if encoded.sparse is not None:
            arrays += [encoded.sparse.starts, encoded.sparse.columns, encoded.sparse.values]
        for array in arrays:
            digest.update(b"" if array is None else np.ascontiguousarray(array).ravel().data)
        return digest.hexdigest()

    def run_trial(
        self, number: int, past: Past, seconds: float | None, progress: Progress | None
    ) -> Trial:
        optuna = import_extra("optuna", "tune")
        fixed = dict(self.choices["settings"] or {})
        trial = _study(optuna, past, {}, 0).ask()  # only to be pruned
        drawn = _draw(optuna, past, fixed, (self.job.seed + number) % 2**32) if number else {}
        settings = drawn | fixed
        checks = []

        def on_validation(check: int, loss: float) -> None:
            checks.append((check, loss))
            trial.report(loss, check)
            if trial.should_prune():
                raise optuna.TrialPruned

        problem = replace(self.split.problem, progress=progress, seconds=seconds)
        try:
            learner, held = self.job.recipe.fit(
                problem, settings=settings, on_validation=on_validation
            )
        except (optuna.TrialPruned, SchussError):  # such as divergence at a high rate
            if not number:
                raise
            return Trial(settings, checks)
        assert held is not None
        return Trial(settings, checks, (learner, held), self.losses(held))

    def losses(self, held: HeldOut) -> np.ndarray:
        """The training loss of each held-out row, times its weight."""
        problem, quantile = self.split.problem, self.choices["quantile"]
        loss = self.choices["loss"] or ("quantile" if quantile else "squared")
        trained_on = loss_for(problem.classes, loss, quantile or 0.5)
        goal = ScaledTarget.of(problem.target, problem.weight, problem.classes, trained_on)
        answers, truth = (held.predictions - goal.centre) / goal.scale, goal.values[held.rows]
        function = SparseCategoricalCrossentropy() if problem.classes else goal.loss
        weight = 1 if goal.weight is None else goal.weight[held.rows]
        return function.by_row(truth, answers) * weight

    def finish(self, best: tuple[Learner, HeldOut]) -> Model:
        return self.job.finish(self.split, *best)


def _draw(optuna: Any, past: Past, fixed: dict[str, Any], seed: int) -> dict[str, Any]:
    """They follow from the seed and the past alone, so a kill does not change the search."""
    space = {name: kind for name, kind in _space(optuna.distributions).items() if name not in fixed}
    # Without the first trial, which drew nothing: Optuna samples jointly only what all trials have.
    drawn = _study(optuna, past[1:], space, seed).ask(space).params
    # Two digits, so that people can type them.
    return {name: float(f"{x:.2g}") if isinstance(x, float) else x for name, x in drawn.items()}


def _study(optuna: Any, past: Past, space: dict[str, Any], seed: int) -> Any:
    """A new one that holds the past trials, with those of their settings that are in `space`."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _CHECKS_BEFORE_PRUNING),
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
    for each in past:
        drawn = {name: value for name, value in each["settings"].items() if name in space}
        trial = optuna.trial.create_trial(
            state=optuna.trial.TrialState["PRUNED" if each["loss"] is None else "COMPLETE"],
            value=each["loss"],
            params=drawn,
            distributions={name: space[name] for name in drawn},
            intermediate_values=dict(each["checks"]),
        )
        study.add_trial(trial)
    return study


def _space(kinds: Any) -> dict[str, Any]:
    return {
        "width": kinds.IntDistribution(64, 320, step=64),
        "depth": kinds.IntDistribution(1, 4),
        "dropout": kinds.FloatDistribution(0, 0.5, step=0.05),
        "input_dropout": kinds.FloatDistribution(0, 0.3, step=0.05),
        "learning_rate": kinds.FloatDistribution(2e-3, 4e-2, log=True),
        "weight_decay": kinds.FloatDistribution(0.02, 3, log=True),
        "curve_rate": kinds.FloatDistribution(0.02, 1, log=True),
        "activation": kinds.CategoricalDistribution(["relu", "silu"]),
    }
