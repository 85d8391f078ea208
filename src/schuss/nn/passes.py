"""Passes of a network over data: to learn, to score or to predict."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.parameters import AVERAGE, WEIGHTS
from schuss.errors import SchussError
from schuss.nn.dataset import Chunk, Dataset
from schuss.nn.examples import (
    Arrays,
    Examples,
    as_inputs,
    column_names,
    count_rows,
    feed_for,
    labelled,
    shape_of,
)
from schuss.nn.metrics import Outcome
from schuss.nn.stack import Job
from schuss.threads import thread_count

if TYPE_CHECKING:
    from schuss.nn.sequential import Sequential

Source = Arrays | Dataset
MOST_ROWS_AT_ONCE = 512  # when not learning, the size of a batch changes nothing but speed


class Batches:
    """A place in a source, from which any number of batches can be taken."""

    def __init__(self, source: Source, seed: list[int]) -> None:
        self.size = source.batch_size or 1
        self.chunks = source.chunks(seed)
        self.rest: Chunk | None = None
        self.is_finished = False

    def take(self, count: float) -> Iterator[tuple[Chunk, int]]:
        """Chunks that hold `count` batches in all, or as many as remain, each with its number."""
        while count > 0:
            chunk, self.rest = self.rest or next(self.chunks, None), None
            if chunk is None:
                self.is_finished = True
                return
            order = np.arange(count_rows(chunk.x)) if chunk.order is None else chunk.order
            if len(order) > count * self.size:
                rows = int(count) * self.size
                order, self.rest = order[:rows], chunk._replace(order=order[rows:])
            steps = -(-len(order) // self.size)
            count -= steps
            if steps:
                yield chunk._replace(order=order), steps


class Tally:
    """The loss and the outputs of the rows seen so far."""

    def __init__(self) -> None:
        self.rows, self.loss_total = 0, 0.0
        self.parts: list[tuple[Any, Any, Any]] = []

    def add(
        self,
        examples: Examples,
        order: np.ndarray,
        size: int,
        losses: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        self.rows += len(order)
        self.loss_total += float(
            losses[:-1].sum() * size + losses[-1] * ((len(order) - 1) % size + 1)
        )
        if outputs.size and examples.truth is not None:
            weight = None if examples.weight is None else examples.weight.take(order)
            self.parts.append((examples.truth.take(order, axis=0), outputs, weight))

    def outcome(self, logits: bool) -> Outcome:
        truth, outputs, weight = (
            part[0] if part[0] is None or len(part) == 1 else np.concatenate(part)
            for part in zip(*self.parts, strict=True)
        )
        return Outcome(truth, outputs, weight, logits)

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
        self.has_diverged = False

    def examples(self, chunk: Chunk, with_targets: bool = True) -> Examples:
        if self.last and all(a is b for a, b in zip(chunk[:3], self.last[0], strict=False)):
            return self.last[1]
        stack = self.stack
        inputs = as_inputs(chunk.x, stack.columns)
        if stack.input_shape is None:
            self.model.build((None, *shape_of(inputs)))
        outputs = math.prod(stack.output_shape)
        examples = Examples(feed_for(stack, inputs))
        if with_targets:
            loss = self.model.compiled_loss()
            loss.objective(stack.last_activation, outputs)
            if self.class_weight is not None and not loss.is_classification:
                raise SchussError("class_weight needs a classification loss. Use sample_weight.")
            examples = labelled(examples.feed, chunk, loss, outputs, self.class_weight)
        self.last = chunk, examples
        return examples

    def job(self, examples: Examples, batch_size: int) -> Job:
        job = Job(batch_size, self.threads, examples.feed.numbers is None)
        if examples.feed.targets is None:
            return job
        loss, stack = self.model.compiled_loss(), self.stack
        objective, raw = loss.objective(stack.last_activation, math.prod(stack.output_shape))
        return job._replace(emits=bool(self.model.metrics), objective=objective, raw_scores=raw)

    def run(
        self, examples: Examples, job: Job, order: np.ndarray, **options: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        with self.stack.program(job) as program:
            examples.binding = examples.binding or program.bind(examples.feed)
            return program.run(examples.binding, order, **options)

    def learn(
        self,
        chunk: Chunk,
        batch_size: int,
        tally: Tally,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        examples, order = self.examples(chunk), chunk.order
        optimizer = self.model.compiled_optimizer()
        assert order is not None
        self.stack.columns = self.stack.columns or column_names(chunk.x)
        size = min(batch_size, len(order))
        job = self.job(examples, size)._replace(optimiser=optimizer.settings)
        optimizer.clock.seed = self.model.seed % 2**63
        schedule = optimizer.schedule(-(-len(order) // size))
        with self.training_weights():
            results = self.run(
                examples, job, order, schedule=schedule, clock=optimizer.clock, progress=progress
            )
        tally.add(examples, order, size, *results)
        if not math.isfinite(tally.loss_total):
            raise self.diverged("the loss is no longer finite")

    @contextmanager
    def training_weights(self) -> Iterator[None]:
        """With a moving average, users see the average and training goes on from the last step."""
        optimizer = self.model.compiled_optimizer()
        learning = [parameter for parameter in self.stack.parameters if parameter.trainable]
        if not learning:
            raise SchussError("The network has no trainable weights.")
        optimizer.claim(learning)

        def exchange() -> None:
            for parameter in learning if optimizer.use_ema else ():
                parameter.slots[[WEIGHTS, AVERAGE]] = parameter.slots[[AVERAGE, WEIGHTS]]

        exchange()
        try:
            yield
        finally:
            exchange()

    def diverged(self, symptom: str) -> SchussError:
        optimizer, self.has_diverged = self.model.compiled_optimizer(), True
        return SchussError(
            f"Training diverged by step {optimizer.iterations}: {symptom}. The learning rate "
            f"({optimizer.learning_rate:g}) is too high for this data. Lower it, scale the inputs "
            "and targets to about 1, or clip the gradients."
        )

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
        size = min(MOST_ROWS_AT_ONCE, 4 ** math.ceil(math.log(len(order), 4)))
        return examples, size, *self.run(examples, self.job(examples, size), order)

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
            is_squashed = self.stack.last_activation in ("sigmoid", "softmax")
            outcome = tally.outcome(self.model.compiled_loss().from_logits and not is_squashed)
            logs |= {metric.name: outcome.score(metric) for metric in self.model.metrics}
        return logs
