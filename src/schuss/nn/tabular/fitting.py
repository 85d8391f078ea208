"""Train the ensemble: compare the kinds of member on the same rows, then add more of the best."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.encoded import Encoded
from schuss.executors import IN_PROCESS, Executor
from schuss.held_out import HeldOut
from schuss.nn.tabular.architecture import bin_edges
from schuss.nn.tabular.bulk import Bulk
from schuss.nn.tabular.ensemble import Ensemble
from schuss.nn.tabular.member import JointProgress
from schuss.nn.tabular.runners import runner_for
from schuss.nn.tabular.settings import ROWS_TO_COMPARE, kinds_for
from schuss.nn.tabular.target import ScaledTarget, loss_for
from schuss.nn.tabular.trainer import MemberId, MemberTrainer, Split, TrainedMember
from schuss.threads import thread_count

if TYPE_CHECKING:
    from schuss.features import Layout

PICKS = 8  # a kind's weight is the number of times that it is picked
WORTH_KEEPING = 1.3  # times the best kind's error
SHORTEST_RUN = 0.4  # of its full length. Under a time limit, fewer members beat shorter runs.


def plan_rounds(kinds: int, splits: Sequence[Split]) -> tuple[list[MemberId], range]:
    """Every kind on the first splits, until there are rows enough to compare; and the rest."""
    held = np.cumsum([len(rows) for _, rows in splits])
    compared = int(held[:-1].searchsorted(ROWS_TO_COMPARE)) + 1 if kinds > 1 else len(splits)
    first = [MemberId(kind, split) for split in range(compared) for kind in range(kinds)]
    return first, range(compared, len(splits))


def weigh_kinds(target: ScaledTarget, members: list[TrainedMember]) -> np.ndarray:
    """Greedy selection with replacement (Caruana and others, 2004), on the validation rows.

    Few rows cannot tell good kinds apart, so there each starts with one pick.
    """
    kinds = sorted({each.id.kind for each in members})
    held = [[each.held for each in members if each.id.kind == kind] for kind in kinds]
    rows = np.concatenate([part.rows for part in held[0]])
    if not len(rows) or len(kinds) == 1:
        return np.ones(len(kinds))
    by_kind = [np.concatenate([part.predictions for part in parts]) for parts in held]
    errors = np.array([target.error(rows, each) for each in by_kind])
    picks = (errors <= WORTH_KEEPING * errors.min()) * float(len(rows) < ROWS_TO_COMPARE)
    for _ in range(PICKS):
        choices = picks + np.eye(len(picks))
        picks = min(choices, key=lambda each: target.error(rows, np.average(by_kind, 0, each)))
    return picks


def far_enough(members: list[TrainedMember]) -> list[TrainedMember]:
    """Without those that the deadline stopped before they had learned much."""
    furthest = max(each.done for each in members)
    return [each for each in members if each.done >= furthest / 2]


def fit_ensemble(
    encoded: Encoded,
    target: np.ndarray,
    *,
    layout: "Layout",
    classes: int,
    holdouts: Callable[[int], Sequence[Split]],
    effort: str = "default",
    settings: Mapping[str, Any] | None = None,
    loss: str = "squared",
    quantile: float = 0.5,
    seconds: float | None = None,
    weight: np.ndarray | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    on_validation: Callable[[int, float], None] | None = None,
    executor: Executor = IN_PROCESS,
    bulk: Bulk | None = None,
) -> tuple[Ensemble, HeldOut]:
    """`target` is class indices, or numbers if `classes` is 0.

    `holdouts(n)` gives n pairs of training and validation rows, and `settings` replaces fields of
    `Settings`. With `seconds`, runs are shortened to fit. `progress` gets the share that is done,
    and `on_validation` the first member's validation loss at each check that is made here.
    With a `bulk` of further training rows, `encoded` is a random sample of the table.
    """
    deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
    from schuss.engine.program import prepare  # loads Numba, within the time allowed

    bulk_rows = 0 if bulk is None else bulk.rows
    bulk = bulk if bulk_rows else None
    kinds, threads = kinds_for(len(encoded) + bulk_rows, effort, settings), thread_count(threads)
    scaled = ScaledTarget.of(target, weight, classes, loss_for(classes, loss, quantile))
    splits = holdouts(kinds[0].members)
    prepare()
    edges = bin_edges(encoded.dense, kinds[0].bins)
    trainer = MemberTrainer(encoded, layout, edges, scaled, kinds, splits, seed, bulk_rows)
    runner = runner_for(executor, bulk)(
        trainer, bulk, executor, threads, deadline, JointProgress(progress), on_validation
    )
    first, later = plan_rounds(len(kinds), splits)
    if runner.affordable(len(first), len(later)) < SHORTEST_RUN:
        count = len(splits)
        while count > runner.side_by_side and runner.affordable(count) < SHORTEST_RUN:
            count -= 1
        first, later = [MemberId(0, split) for split in range(count)], range(0)
    runner.progress.count = len(first) + len(later)

    members = runner.train_all(first, runner.affordable(len(first), len(later)))
    picks = weigh_kinds(scaled, members)
    if later and time.perf_counter() < deadline:
        more = [MemberId(int(picks.argmax()), split) for split in later]
        members += runner.train_all(more, runner.affordable(len(more)))

    members = far_enough([each for each in members if picks[each.id.kind]])
    shares = picks[[each.id.kind for each in members]]
    shares /= shares.sum()
    ensemble = Ensemble(
        [each.network for each in members],
        shares.tolist(),
        classes,
        scaled.centre,
        scaled.scale,
        curves=[each.curve for each in members],
        settings=[kinds[each.id.kind] for each in members],
        loss=loss,
        quantile=quantile,
    )
    held = HeldOut.average([each.held for each in members], shares)
    return ensemble, held._replace(predictions=held.predictions * scaled.scale + scaled.centre)
