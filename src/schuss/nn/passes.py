"""Passes of a network over data: to learn, to score or to predict."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.parameters import AVERAGE, WEIGHTS, Parameter
from schuss.engine.settings import Optimiser
from schuss.errors import SchussError
from schuss.nn.data.arrays import as_inputs, column_names
from schuss.nn.data.dataset import Chunk
from schuss.nn.data.sources import Batches, Source
from schuss.nn.examples import Examples, feed_for, labelled, shape_of
from schuss.nn.outcome import Outcome
from schuss.nn.stack import Job
from schuss.threads import thread_count

if TYPE_CHECKING:
    from schuss.nn.sequential import Sequential

MOST_ROWS_AT_ONCE = 512  # when not learning, the size of a batch changes nothing but speed


class DivergenceError(SchussError):
    """Training has blown up."""


class Tally:
    """The loss and the outputs of the rows seen so far."""

    def __init__(self, most_outputs: float = math.inf) -> None:
        """Beyond `most_outputs`, the oldest chunks no longer count towards metrics."""
        self.rows, self.loss_total = 0, 0.0
        self.parts: deque[tuple[Any, Any, Any]] = deque()
        self.room = most_outputs

    def add(
        self,
        examples: Examples,
        order: np.ndarray,
        size: int,
        losses: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        self.rows += len(order)
        self.loss_total += float(losses[-1]) * ((len(order) - 1) % size + 1)
        if len(losses) > 1:
            self.loss_total += float(losses[:-1].sum()) * size
        if outputs.size and examples.truth is not None:
            weight = None if examples.weight is None else examples.weight.take(order)
            while self.room < 0:
                self.room += self.parts.popleft()[1].size
            self.parts.append((examples.truth.take(order, axis=0), outputs, weight))
            self.room -= outputs.size

    def outcome(self, logits: bool, is_regression: bool) -> Outcome:
        truth, outputs, weight = (
            part[0] if part[0] is None or len(part) == 1 else np.concatenate(part)
            for part in zip(*self.parts, strict=True)
        )
        return Outcome(truth, outputs, weight, logits, is_regression)

    @property
    def loss(self) -> float:
        if not self.rows:
            raise SchussError("There are no rows in the data.")
        return self.loss_total / self.rows


class Passes:
    """Runs one network on the chunks of one source, and converts a repeated chunk only once."""

    def __init__(
        self, model: "Sequential", class_weight: Any = None, threads: int | None = None
    ) -> None:
        self.model, self.stack, self.class_weight = model, model.stack, class_weight
        self.threads = thread_count(model.threads if threads is None else threads)
        self.last: tuple[Chunk, Examples] | None = None
        self.exchanged: list[Parameter] = []  # whose moving average is set aside for now

    def examples(self, chunk: Chunk, with_targets: bool = True) -> Examples:
        if self.last and all(a is b for a, b in zip(chunk[:3], self.last[0], strict=False)):
            return self.last[1]
        stack = self.stack
        inputs = as_inputs(chunk.x, stack.columns)
        if stack.input_shape is None:
            self.model.build((None, *shape_of(inputs)))
        stack.require_built()
        feed = feed_for(stack, inputs)
        if with_targets:
            examples = labelled(feed, chunk, stack, self.model.compiled_loss(), self.class_weight)
        else:
            examples = Examples(feed)
        self.last = chunk, examples
        return examples

    def training_examples(self, chunk: Chunk) -> Examples:
        """The first rows that a network trains on give its columns their names."""
        examples = self.examples(chunk)
        self.stack.columns = self.stack.columns or column_names(chunk.x)
        return examples

    def job(self, examples: Examples, batch_size: int, optimiser: Optimiser | None = None) -> Job:
        objective, is_sparse = examples.objective, examples.feed.numbers is None
        emits = objective is None or bool(self.model.metrics)
        return Job(
            batch_size, self.threads, is_sparse, emits, objective, examples.raw_scores, optimiser
        )

    def learn(
        self, chunk: Chunk, tally: Tally, progress: Callable[[int], None] | None = None
    ) -> None:
        """Call `show_averages` before the user can see the weights, even after an error."""
        examples, order, stack = self.training_examples(chunk), chunk.order, self.stack
        assert order is not None
        optimizer = self.model.compiled_optimizer()
        learning = [parameter for parameter in stack.parameters if parameter.trainable]
        if not learning:
            raise SchussError("The network has no trainable weights.")
        optimizer.claim(learning)
        optimizer.clock.seed = self.model.seed % 2**63
        size = chunk.batch_size if len(order) > chunk.batch_size else room_for(len(order))
        job = self.job(examples, size, optimizer.settings)
        schedule = optimizer.schedule(-(-len(order) // size))
        if optimizer.use_ema and not self.exchanged:
            self.exchanged = learning
            exchange_averages(learning)
        try:
            results = stack.run(
                job, examples, order, schedule=schedule, clock=optimizer.clock, progress=progress
            )
        finally:
            stack.is_unchecked = True
        tally.add(examples, order, size, *results)
        if not math.isfinite(tally.loss_total):
            raise self.diverged("the loss is no longer finite")

    def show_averages(self) -> None:
        exchange_averages(self.exchanged)
        self.exchanged = []

    def check_weights(self) -> None:
        if self.stack.has_diverged():
            raise self.diverged("the weights are no longer finite")

    def diverged(self, symptom: str) -> DivergenceError:
        """Forget all else that the divergence has spoiled, so that good weights can train again."""
        self.show_averages()
        optimizer = self.model.compiled_optimizer()
        when = f" by step {optimizer.iterations}" if optimizer.iterations else ""
        error = DivergenceError(
            f"Training diverged{when}: {symptom}. The learning rate "
            f"({optimizer.learning_rate:g}) is too high for this data. Lower it, scale the inputs "
            "and targets to about 1, or clip the gradients."
        )
        optimizer.reset(self.stack.parameters)
        self.stack.changed()
        return error

    def chunks(self, source: Source, steps: int | None) -> Iterator[Chunk]:
        if steps is None and source.endless:
            raise SchussError(
                "This Dataset is endless, so give the number of steps to take from it."
            )
        batches = Batches(source, [self.model.seed])
        return (chunk for chunk, _ in batches.take(steps or math.inf))

    def infer(
        self, chunk: Chunk, with_targets: bool
    ) -> tuple[Examples, int, np.ndarray, np.ndarray]:
        examples, order = self.examples(chunk, with_targets), chunk.order
        assert order is not None
        self.check_weights()
        size = min(MOST_ROWS_AT_ONCE, room_for(len(order)))
        return examples, size, *self.stack.run(self.job(examples, size), examples, order)

    def score(self, source: Source, steps: int | None) -> dict[str, float]:
        tally = Tally()
        for chunk in self.chunks(source, steps):
            examples, size, losses, outputs = self.infer(chunk, with_targets=True)
            tally.add(examples, chunk.order, size, losses, outputs)  # type: ignore[arg-type]
        return self.logs(tally)

    def predict(self, source: Source, steps: int | None) -> np.ndarray:
        parts = [self.infer(chunk, with_targets=False)[3] for chunk in self.chunks(source, steps)]
        shape = self.stack.output_shape
        outputs = parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty((0, 1), "f4")])
        if not (finite := np.isfinite(outputs)).all():
            raise SchussError(
                f"The output for row {np.argwhere(~finite)[0, 0]} is not finite: its inputs are "
                "far too large for this network, or training has diverged."
            )
        return outputs.reshape(len(outputs), *shape)

    def logs(self, tally: Tally) -> dict[str, float]:
        logs = {"loss": tally.loss}
        if tally.parts:
            loss = self.model.compiled_loss()
            logits = loss.from_logits and not self.stack.gives_probabilities
            outcome = tally.outcome(logits, not loss.is_classification)
            logs |= {metric.name: outcome.score(metric) for metric in self.model.metrics}
        return logs


def room_for(rows: int) -> int:
    """A program's size for a single batch. Small ones are rounded up, so that few are needed."""
    return rows if rows > MOST_ROWS_AT_ONCE else 1 << (rows - 1).bit_length()


def exchange_averages(parameters: list[Parameter]) -> None:
    """With a moving average, users see the average and training goes on from the last step."""
    for parameter in parameters:
        slots = parameter.slots
        slots[WEIGHTS], slots[AVERAGE] = slots[AVERAGE], slots[WEIGHTS].copy()
