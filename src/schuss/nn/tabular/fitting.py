"""Train the ensemble: compare the kinds of member on the same rows, then add more of the best."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from schuss.encoded import Encoded
from schuss.nn.examples import Arrays
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.ensemble import Ensemble, answers_of
from schuss.nn.tabular.goal import Goal
from schuss.nn.tabular.member import OutOfTime, Supervisor, bin_edges, make_member, train_member
from schuss.nn.tabular.settings import ROWS_TO_COMPARE, Settings, kinds_for
from schuss.threads import run_in_threads, thread_count

if TYPE_CHECKING:
    from schuss.features import Layout

Split = tuple[np.ndarray, np.ndarray]  # training rows and validation rows
PICKS = 8  # a kind's weight is the number of times that it is picked
WORTH_KEEPING = 1.3  # times the best kind's error
# Under a time limit:
PROBE_STEPS = 40
TRAINING_SHARE = 0.95  # The rest is for checking the validation rows.
SHORTEST_RUN = 0.4  # of its full length. Fewer members are better than shorter runs.


class HeldOut(NamedTuple):
    """Training rows, and the predictions of the members that did not learn from them."""

    rows: np.ndarray
    predictions: np.ndarray


class Entry(NamedTuple):
    kind: int
    split: int


@dataclass(frozen=True)
class Trained:
    entry: Entry
    network: Sequential
    answers: np.ndarray  # for its validation rows


class Abandoned(Exception):
    """Another member failed, or the user interrupted."""


@dataclass
class Workshop:
    """Trains members side by side, one to a thread."""

    encoded: Encoded
    layout: "Layout"
    goal: Goal
    kinds: list[Settings]
    splits: Sequence[Split]
    seed: int
    threads: int
    deadline: float
    progress: Callable[[float], None] | None
    on_validation: Callable[[int, float], None] | None

    def __post_init__(self) -> None:
        self.edges = bin_edges(self.encoded.dense, self.kinds[0].bins)
        self.planned = 1  # members, for progress
        self.done: dict[Entry, float] = {}
        self.abandoned = threading.Event()

    def steps(self, entry: Entry) -> int:
        return self.kinds[entry.kind].steps(len(self.splits[entry.split][0]))

    def train(
        self, entry: Entry, steps: int, supervisor: Supervisor, threads: int, validates: bool = True
    ) -> Trained:
        goal, settings, (kept, held) = self.goal, self.kinds[entry.kind], self.splits[entry.split]
        seed = int(np.random.SeedSequence([self.seed, *entry]).generate_state(1)[0])
        training, validation = (
            Arrays(self.encoded, goal.target, goal.weight, rows)
            for rows in (kept, held if validates else held[:0])
        )
        member = make_member(self.layout, self.edges, goal, settings, seed)
        member = train_member(
            member, goal, settings, steps, (training, validation), supervisor, threads
        )
        return Trained(
            entry,
            member,
            answers_of(member, Arrays(self.encoded, rows=validation.rows), goal.classes, threads),
        )

    def train_all(self, entries: list[Entry], length: float) -> list[Trained]:
        """`length` is the share of their full runs that there is time for."""

        def train_one(entry: Entry) -> Trained:
            def report(share: float) -> None:
                if self.abandoned.is_set():
                    raise Abandoned
                if time.perf_counter() > self.deadline:
                    raise OutOfTime
                self.done[entry] = share
                if self.progress is not None:
                    self.progress(min(1, sum(list(self.done.values())) / self.planned))

            supervisor = Supervisor(report, self.on_validation if entry == (0, 0) else None)
            steps = math.ceil(length * self.steps(entry))
            return self.train(entry, steps, supervisor, max(1, self.threads // len(entries)))

        return run_in_threads(train_one, entries, self.threads, self.abandoned)

    def far_enough(self, members: list[Trained]) -> list[Trained]:
        """Without those that the deadline stopped before they had learned much."""
        done = [self.done.get(each.entry, 0) for each in members]
        return [each for each, share in zip(members, done, strict=True) if share >= max(done) / 2]

    @cached_property
    def seconds_per_member(self) -> float:
        """For a full run on one thread, from a few steps on all threads at once."""

        def probe(_: int) -> float:
            times: dict[float, float] = {}
            supervisor = Supervisor(lambda share: times.update({share: time.perf_counter()}), None)
            self.train(Entry(0, 0), PROBE_STEPS, supervisor, 1, validates=False)
            return float(np.median(np.diff([*times.values()]) / np.diff([*times]))) / PROBE_STEPS

        return max(run_in_threads(probe, range(self.threads), self.threads)) * self.steps(
            Entry(0, 0)
        )

    def affordable(self, *rounds: int) -> float:
        """The share of a full run that there is time for, given the members of each round."""
        if self.deadline == math.inf:
            return 1.0
        needed = (
            sum(math.ceil(members / self.threads) for members in rounds) * self.seconds_per_member
        )
        return min(1, max(1e-6, TRAINING_SHARE * (self.deadline - time.perf_counter()) / needed))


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
) -> tuple[Ensemble, HeldOut]:
    """`target` is class indices, or numbers if `classes` is 0.

    `holdouts(n)` gives n pairs of training and validation rows, and `settings` replaces fields of
    `Settings`. With `seconds`, runs are shortened to fit. `progress` gets the share that is done,
    and `on_validation` the first member's validation loss at each check.
    """
    from schuss.engine.program import prepare  # loads Numba

    deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
    kinds, threads = kinds_for(len(encoded), effort, settings), thread_count(threads)
    goal, splits = Goal.of(target, weight, classes, loss, quantile), holdouts(kinds[0].members)
    prepare()
    workshop = Workshop(
        encoded, layout, goal, kinds, splits, seed, threads, deadline, progress, on_validation
    )
    first, later = plan_rounds(len(kinds), splits)
    if workshop.affordable(len(first), len(later)) < SHORTEST_RUN:
        first, later = [Entry(0, split) for split in range(min(threads, len(splits)))], range(0)
    workshop.planned = len(first) + len(later)

    members = workshop.train_all(first, workshop.affordable(len(first), len(later)))
    rows = np.concatenate([splits[each.split][1] for each in first if each.kind == 0])
    by_kind = (
        [each.answers for each in members if each.entry.kind == kind] for kind in range(len(kinds))
    )
    picks = weigh_kinds(goal, rows, [np.concatenate(answers) for answers in by_kind if answers])
    if later and time.perf_counter() < deadline:
        more = [Entry(int(picks.argmax()), split) for split in later]
        members += workshop.train_all(more, workshop.affordable(len(more)))

    members = workshop.far_enough([each for each in members if picks[each.entry.kind]])
    shares = picks[[each.entry.kind for each in members]]
    shares /= shares.sum()
    networks = [each.network for each in members]
    ensemble = Ensemble(networks, shares.tolist(), classes, goal.centre, goal.scale)
    return ensemble, held_out_by(members, shares, splits, goal)
