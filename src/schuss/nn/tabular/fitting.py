"""Train the ensemble: compare the kinds of member on the same rows, then add more of the best."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from schuss.encoded import Encoded
from schuss.executors import IN_PROCESS, Executor
from schuss.nn.tabular.bulk import Bulk
from schuss.nn.tabular.crews import crew_for
from schuss.nn.tabular.ensemble import Ensemble
from schuss.nn.tabular.goal import Goal
from schuss.nn.tabular.member import bin_edges
from schuss.nn.tabular.settings import ROWS_TO_COMPARE, kinds_for
from schuss.nn.tabular.workshop import Entry, Split, Trained, Workshop
from schuss.threads import thread_count

if TYPE_CHECKING:
    from schuss.features import Layout

PICKS = 8  # a kind's weight is the number of times that it is picked
WORTH_KEEPING = 1.3  # times the best kind's error
SHORTEST_RUN = 0.4  # of its full length. Under a time limit, fewer members beat shorter runs.


class HeldOut(NamedTuple):
    """Training rows, and the predictions of the members that did not learn from them."""

    rows: np.ndarray
    predictions: np.ndarray


def plan_rounds(kinds: int, splits: Sequence[Split]) -> tuple[list[Entry], range]:
    """Every kind on the first splits, until there are rows enough to compare; and the rest."""
    held = np.cumsum([len(rows) for _, rows in splits])
    compared = int(held[:-1].searchsorted(ROWS_TO_COMPARE)) + 1 if kinds > 1 else len(splits)
    first = [Entry(kind, split) for split in range(compared) for kind in range(kinds)]
    return first, range(compared, len(splits))


def weigh_kinds(goal: Goal, rows: np.ndarray, answers: list[np.ndarray]) -> np.ndarray:
    """Greedy selection with replacement (Caruana and others, 2004), from each kind's answers.

    Few rows cannot tell good kinds apart, so there each starts with one pick.
    """
    if not len(rows) or len(answers) == 1:
        return np.ones(len(answers))
    errors = np.array([goal.error(rows, each) for each in answers])
    picks = (errors <= WORTH_KEEPING * errors.min()) * float(len(rows) < ROWS_TO_COMPARE)
    for _ in range(PICKS):
        choices = picks + np.eye(len(picks))
        picks = min(choices, key=lambda each: goal.error(rows, np.average(answers, 0, each)))
    return picks


def held_out_by(
    members: list[Trained], shares: np.ndarray, splits: Sequence[Split], goal: Goal
) -> HeldOut:
    rows = np.unique(np.concatenate([splits[each.entry.split][1] for each in members]))
    totals, weights = np.zeros((len(rows), *members[0].answers.shape[1:])), np.zeros(len(rows))
    for member, share in zip(members, shares, strict=True):
        places = rows.searchsorted(splits[member.entry.split][1])
        totals[places] += share * member.answers
        weights[places] += share
    return HeldOut(rows, (totals.T / weights).T * goal.scale + goal.centre)


def far_enough(members: list[Trained]) -> list[Trained]:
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
    from schuss.engine.program import prepare  # loads Numba

    deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
    bulk_rows = 0 if bulk is None else bulk.rows
    bulk = bulk if bulk_rows else None
    kinds, threads = kinds_for(len(encoded) + bulk_rows, effort, settings), thread_count(threads)
    goal, splits = Goal.of(target, weight, classes, loss, quantile), holdouts(kinds[0].members)
    prepare()
    edges = bin_edges(encoded.dense, kinds[0].bins)
    workshop = Workshop(encoded, layout, edges, goal, kinds, splits, seed, bulk_rows)
    crew = crew_for(executor, bulk)(
        workshop, bulk, executor, threads, deadline, progress, on_validation
    )
    first, later = plan_rounds(len(kinds), splits)
    if crew.affordable(len(first), len(later)) < SHORTEST_RUN:
        count = len(splits)
        while count > crew.side_by_side and crew.affordable(count) < SHORTEST_RUN:
            count -= 1
        first, later = [Entry(0, split) for split in range(count)], range(0)
    crew.planned = len(first) + len(later)

    members = crew.train_all(first, crew.affordable(len(first), len(later)))
    rows = np.concatenate([splits[each.split][1] for each in first if each.kind == 0])
    by_kind = (
        [each.answers for each in members if each.entry.kind == kind] for kind in range(len(kinds))
    )
    picks = weigh_kinds(goal, rows, [np.concatenate(answers) for answers in by_kind if answers])
    if later and time.perf_counter() < deadline:
        more = [Entry(int(picks.argmax()), split) for split in later]
        members += crew.train_all(more, crew.affordable(len(more)))

    members = far_enough([each for each in members if picks[each.entry.kind]])
    shares = picks[[each.entry.kind for each in members]]
    shares /= shares.sum()
    ensemble = Ensemble(
        [each.network for each in members],
        shares.tolist(),
        classes,
        goal.centre,
        goal.scale,
        curves=[each.curve for each in members],
        settings=[kinds[each.entry.kind] for each in members],
        loss=loss,
        quantile=quantile,
    )
    return ensemble, held_out_by(members, shares, splits, goal)
