"""One network on many workers: copies train on different rows, and are averaged after each round.

How many copies there are, and what each sees, follows from the table and the seed alone. So the
result is the same on any number of workers, whichever of them come and go.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np

from schuss.executors import Executor, Handle
from schuss.nn.data.arrays import Arrays
from schuss.nn.fit_state import FitState
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.mixing import MixedBlock

LONGEST_ROUND = 400  # steps
STEPS_FOR_ONE_COPY = 5_000


def copies_for(steps: int) -> int:
    """Copies share the steps, and only a long run has steps to spare."""
    return max(1, math.isqrt(steps // STEPS_FOR_ONE_COPY))


@dataclass(frozen=True)
class RoundPlan:
    copies: int
    rounds: int
    steps: int  # of each copy in each round
    batch_size: int
    pieces: int  # of each block; a copy takes one in each round

    @classmethod
    def of(cls, steps: int, copies: int, batch_size: int, block_rows: float) -> Self:
        each, in_block = math.ceil(steps / copies), max(1, int(block_rows // batch_size))
        pieces = math.ceil(in_block / LONGEST_ROUND) if copies > 1 else 1
        in_round = min(each, in_block // pieces)
        return cls(copies, round(each / in_round), in_round, batch_size, pieces)


class Averaged(NamedTuple):
    network: Sequential  # compiled, with its optimiser's state
    losses: float  # the sum of the training losses of the rounds since the client sent it


class Turn(NamedTuple):
    """What one copy does in one round."""

    split: int
    piece: int
    seed: int


class Rounds:
    """The order in which the copies visit the blocks."""

    def __init__(
        self, blocks: Sequence[Handle], plan: RoundPlan, split: int, seed: list[int]
    ) -> None:
        self.plan, rng = plan, np.random.default_rng(seed)
        # A copy takes all the pieces of a block in a row, so the block seldom has to move.
        visits = (
            (blocks[block], Turn(split, piece, int(rng.integers(2**32))))
            for _ in count()
            for block in rng.permutation(len(blocks))
            for piece in range(plan.pieces)
        )
        self.visits = [list(islice(visits, plan.rounds)) for _ in range(plan.copies)]

    def submit(self, executor: Executor, network: Sequential, rounds: Iterable[int]) -> Handle:
        """Gives `Averaged`. If a worker is lost, no earlier round than these is repeated."""
        network.compiled_optimizer().claim(network.parameters)
        bare = copy.copy(network)
        bare.history, bare.fit_state, bare.metrics, bare.threads = None, FitState(), [], 1
        latest, places = executor.share(Averaged(bare, 0.0)), executor.places(self.plan.copies)
        for number in rounds:
            copies = [
                executor.submit(learn, latest, *own[number], self.plan, place=place)
                for own, place in zip(self.visits, places, strict=True)
            ]
            latest = executor.submit(average, *copies) if len(copies) > 1 else copies[0]
        return latest


def learn(start: Averaged, block: MixedBlock, turn: Turn, plan: RoundPlan) -> Averaged:
    network = copy.deepcopy(start.network)
    network.seed = turn.seed
    usable = np.flatnonzero(block.is_for_training[:, turn.split])
    piece = block.take(np.array_split(usable, plan.pieces)[turn.piece])
    # Exactly the plan's steps, so that all the copies keep the same place in the schedule.
    history = network.fit(
        Arrays(piece.encoded, piece.target, piece.weight),
        batch_size=max(1, min(plan.batch_size, len(piece) // plan.steps)),
        steps_per_epoch=plan.steps,
        verbose=0,
    )
    return Averaged(network, start.losses + history.history["loss"][0])


def average(*copies: Averaged) -> Averaged:
    """Of the weights, their moving average and the optimiser's moments."""
    network = copy.deepcopy(copies[0].network)
    for place, parameter in enumerate(network.parameters):
        slots = [each.network.parameters[place].slots for each in copies]
        parameter.slots[...] = np.mean(slots, axis=0, dtype=np.float64)
    return Averaged(network, float(np.mean([each.losses for each in copies])))


def adopt(network: Sequential, averaged: Averaged) -> None:
    """Bring the client's network to where the copies have got."""
    source = averaged.network
    for own, theirs in zip(network.parameters, source.parameters, strict=True):
        own.slots[...] = theirs.slots
    network.compiled_optimizer().clock = source.compiled_optimizer().clock
