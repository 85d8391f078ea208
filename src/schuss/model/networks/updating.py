"""Go on training the networks of a model, on new rows.

Each takes a short run at a low rate. Its weights then move from the old ones towards the new ones
by the new rows' share of all the rows, or further if validation rows show that to be better.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.held_out import HeldOut
from schuss.model.learner import Learned, Problem
from schuss.model.networks.learners import EnsembleLearner, NetworkLearner
from schuss.model.networks.rehearsal import Earlier, rehearse
from schuss.model.networks.widening import widened
from schuss.nn import Sequential, losses, registry
from schuss.nn.data.arrays import Arrays
from schuss.nn.tabular import Settings
from schuss.nn.tabular.member import JointProgress, Supervisor, train_member
from schuss.nn.tabular.target import ScaledTarget, loss_for
from schuss.threads import run_in_threads

_EPOCHS, _FEWEST_STEPS = 20, 300
_MANY_ROWS = 20_000  # from which fewer passes will do
_RATE_SHARE = 0.3  # of the rate of the first training
# After a fast training, so that an update's two runs take no longer than that did.
_FAST_SHARE, _FEWEST_FAST_STEPS = 0.35, 60
_FURTHER = (0.25, 0.5, 0.75, 1.0)
_DOUBTFUL_ROWS = 20  # with so few validation rows, a gain must be two standard errors, not one


@dataclass(frozen=True)
class _Run:
    network: Sequential
    before: list[np.ndarray]  # its weights; those of new levels are taken as they ended
    after: list[np.ndarray]
    held: np.ndarray
    curve: list[float]

    def moved(self, share: float) -> Sequential:
        pairs = zip(self.before, self.after, strict=True)
        self.network.set_weights([old + share * (new - old) for old, new in pairs])
        return self.network


def check_updatable(learner: EnsembleLearner | NetworkLearner) -> None:
    if isinstance(learner, NetworkLearner):
        _loss_and_settings(learner)


def update_ensemble(
    problem: Problem, learner: EnsembleLearner, earlier: Earlier, epochs: float | None
) -> Learned:
    old = learner.ensemble
    if old.loss == "poisson" and (lowest := problem.target.min()) < 0:
        raise SchussError(f"A Poisson model cannot learn the negative target {lowest:g}.")
    starts = [widened(member, problem.encoder.layout) for member in old.members]
    teacher = replace(old, members=[member for member, _ in starts])
    encoded, target, weight = _with_rehearsal(problem, teacher, earlier)
    loss = loss_for(old.classes, old.loss, old.quantile)
    scaled = ScaledTarget.of(target, weight, old.classes, loss, (old.centre, old.scale))
    runs = _train(problem, starts, old.settings, encoded, scaled, earlier, epochs)

    def held_out(run: _Run) -> HeldOut:
        alone = replace(old, members=[run.network], shares=[1.0])
        return HeldOut(run.held, alone.predict(encoded.take(run.held), problem.threads))

    new = replace(old, members=[run.network for run in runs], curves=[run.curve for run in runs])
    return EnsembleLearner(new), HeldOut.average([*map(held_out, runs)], old.shares)


def update_network(
    problem: Problem, learner: NetworkLearner, earlier: Earlier, epochs: float | None
) -> Learned:
    loss, settings = _loss_and_settings(learner)
    start = widened(learner.network, problem.encoder.layout)
    encoded, target, weight = _with_rehearsal(problem, replace(learner, network=start[0]), earlier)
    units, (outputs,) = (learner.centre, learner.scale), learner.network.stack.output_shape
    scaled = ScaledTarget.of(target, weight, learner.classes, loss, units, outputs)
    (run,) = _train(problem, [start], [settings], encoded, scaled, earlier, epochs)
    new = replace(learner, network=run.network, history={"val_loss": run.curve})
    return new, HeldOut(run.held, new.predict(encoded.take(run.held))) if len(run.held) else None


def _loss_and_settings(learner: NetworkLearner) -> tuple[losses.Loss, Settings]:
    try:
        loss = losses.get(registry.from_state(learner.training["loss"]))
        return loss, Settings(batch_size=learner.training["batch_size"], weight_decay=0)
    except (LookupError, TypeError, AttributeError):
        raise SchussError(
            "This network cannot be updated, since its loss is not one of Schuss's own and so "
            "was not saved. Train it again on the old and the new rows together."
        ) from None


def _with_rehearsal(
    problem: Problem, teacher: Any, earlier: Earlier
) -> tuple[Encoded, np.ndarray, np.ndarray | None]:
    """The new rows, followed by made-up ones."""
    rng, weight = np.random.default_rng(problem.seed), problem.weight
    predict = partial(teacher.predict, threads=problem.threads)
    made, answers = rehearse(problem.encoded, problem.target, earlier, predict, rng)
    weight = None if weight is None else np.r_[weight, np.full(len(made), weight.mean())]
    return Encoded.concatenate([problem.encoded, made]), np.r_[problem.target, answers], weight


def _train(
    problem: Problem,
    starts: list[tuple[Sequential, list[np.ndarray]]],
    settings: list[Settings],
    encoded: Encoded,
    target: ScaledTarget,
    earlier: Earlier,
    epochs: float | None,
) -> list[_Run]:
    """Side by side, one network to a thread. Each ends with its final weights."""
    real, count = len(problem.target), len(starts)
    fair, splits = real / (real + earlier.rows), problem.holdouts(count)
    progress = JointProgress(problem.progress, count)

    def train(index: int) -> _Run:
        (network, are_new), (kept, held), kind = starts[index], splits[index], settings[index]
        network.seed = int(np.random.SeedSequence([problem.seed, index]).generate_state(1)[0])
        # Whatever pulls weights towards zero wears away what only the old rows taught.
        for parameter in network.parameters:
            parameter.l1 = parameter.l2 = 0.0
        kept = np.r_[kept, real : len(encoded)]
        steps, rate = _steps_and_rate(kind, len(kept), epochs, earlier.was_fast)
        kind = replace(kind, learning_rate=rate, weight_decay=fair * kind.weight_decay)
        training, validation = (
            Arrays(encoded, target.values, target.weight, r) for r in (kept, held)
        )
        before, supervisor = network.get_weights(), Supervisor(partial(progress.report, index))
        threads = max(1, problem.threads // count)
        network = train_member(
            network, target.loss, kind, steps, (training, validation), supervisor, threads
        )
        after = network.get_weights()
        before = list(map(np.where, are_new, after, before))
        return _Run(network, before, after, held, supervisor.curve)

    runs = run_in_threads(train, range(count), problem.threads, progress.abandoned)
    share = _share_to_move(runs, encoded, target, fair, problem.threads)
    for run in runs:
        run.moved(share)
    return runs


def _steps_and_rate(
    kind: Settings, rows: int, epochs: float | None, is_fast: bool
) -> tuple[int, float]:
    rate = _RATE_SHARE * kind.learning_rate
    if epochs is not None:
        return replace(kind, epochs=epochs).steps(rows), rate
    usual = replace(kind, epochs=_EPOCHS * math.sqrt(min(1, _MANY_ROWS / rows))).steps(rows)
    if not is_fast:
        return max(usual, _FEWEST_STEPS), rate
    steps = max(math.ceil(_FAST_SHARE * usual), _FEWEST_FAST_STEPS)
    return steps, rate * max(1, usual / steps)  # Fewer steps go as far if they are longer.


def _share_to_move(
    runs: list[_Run], encoded: Encoded, target: ScaledTarget, fair: float, threads: int
) -> float:
    """The least that does as well on the validation rows as the best one, but for chance."""
    runs = [run for run in runs if len(run.held)]
    shares = [fair, *(share for share in _FURTHER if share > fair)]
    rows = np.concatenate([run.held for run in runs]) if runs else np.arange(0)
    if (distinct := len(np.unique(rows))) < 2:
        return fair

    def losses_at(share: float) -> np.ndarray:
        outputs = [r.moved(share).predict(encoded.take(r.held), threads=threads) for r in runs]
        weight = 1 if target.weight is None else target.weight[rows]
        return target.loss.by_row(target.values[rows], np.concatenate(outputs)) * weight

    table = np.array([losses_at(share) for share in shares])
    excess = table - table[table.mean(axis=1).argmin()]
    chance = (1 + _DOUBTFUL_ROWS / distinct) * excess.std(axis=1, ddof=1) / math.sqrt(distinct)
    return shares[int(np.argmax(excess.mean(axis=1) <= chance))]
