"""The epochs of `Sequential.fit`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.parameters import GRADIENT, WEIGHTS
from schuss.errors import SchussError
from schuss.nn.callbacks import CallbackList
from schuss.nn.dataset import Chunk
from schuss.nn.examples import Arrays
from schuss.nn.passes import Batches, Passes, Source, Tally

if TYPE_CHECKING:
    from schuss.nn.sequential import Sequential

# A loss this many times the first epoch's has diverged, even if it is still finite.
MOST_GROWTH = 1e6


@contextmanager
def blaming_validation() -> Iterator[None]:
    try:
        yield
    except SchussError as error:
        raise SchussError(f"In the validation data: {error}") from error


class Fit:
    def __init__(
        self,
        model: "Sequential",
        source: Source,
        validation: Source | None,
        steps_per_epoch: int | None,
        class_weight: Any,
        callbacks: CallbackList,
    ) -> None:
        if steps_per_epoch is None and source.endless:
            raise SchussError("This Dataset is endless, so fit needs steps_per_epoch.")
        self.model, self.source, self.callbacks = model, source, callbacks
        self.validation, self.steps_per_epoch = validation, steps_per_epoch
        self.optimizer = model.compiled_optimizer()
        self.training, self.validating = Passes(model, class_weight), Passes(model)
        self.batches: Batches | None = None
        self.starting_weights: list[np.ndarray] | None = None

    def run(
        self,
        first_epoch: int,
        epochs: int,
        validation_steps: int | None,
        validation_freq: int,
    ) -> None:
        model, callbacks = self.model, self.callbacks
        model.stop_training, model.was_resumed = False, False
        callbacks.on_train_begin()
        first_epoch = model.epochs_done if model.was_resumed else first_epoch
        if (
            self.steps_per_epoch
            and model.pass_start is not None
            and model.was_loaded
            and first_epoch == model.epochs_done > 0
        ):
            self.replay(model.pass_start)
        model.was_loaded = False
        logs: dict[str, float] = {}
        first_loss = None
        for epoch in range(first_epoch, epochs):
            callbacks.on_epoch_begin(epoch)
            with self.undone_on_error():
                tally = self.epoch()
                first_loss = first_loss or max(abs(tally.loss), 1.0)
                if tally.loss > MOST_GROWTH * first_loss:
                    raise self.training.diverged(f"the loss has grown to {tally.loss:.3g}")
                if epoch == epochs - 1 or model.stop_training:
                    self.check_weights()
            logs = self.training.logs(tally)
            if self.validation is not None and (epoch + 1) % validation_freq == 0:
                callbacks.on_test_begin()
                with blaming_validation():
                    scores = self.validating.score(self.validation, validation_steps)
                callbacks.on_test_end(scores)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            model.epochs_done = epoch + 1
            callbacks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        callbacks.on_train_end(logs)

    def open_pass(self, step: int) -> Batches:
        """A pass's order follows from the seed and its first step, which a checkpoint holds."""
        self.model.pass_start = step
        self.batches = Batches(self.source, [self.model.seed, 1, step])
        return self.batches

    def replay(self, pass_start: int) -> None:
        """Go to where a loaded checkpoint was, in a pass that spans several epochs."""
        for _ in self.open_pass(pass_start).take(self.optimizer.iterations - pass_start):
            pass

    def chunks(self) -> Iterator[tuple[Chunk, int]]:
        """One pass, or `steps_per_epoch` batches from as many passes as it takes."""
        left = self.steps_per_epoch or math.inf
        while left:
            is_new = self.batches is None or self.batches.is_finished
            batches = self.open_pass(self.optimizer.iterations) if is_new else self.batches
            assert batches is not None
            before = self.optimizer.iterations
            while left and not batches.is_finished:
                for chunk, steps in batches.take(1 if self.callbacks.wants_batches else left):
                    left -= steps
                    yield chunk, steps
            if is_new and self.optimizer.iterations == before:
                raise SchussError(
                    "There are no rows to train on. If the data is a generator that has run out, "
                    "pass its function to Dataset.from_generator, or make it endless."
                )
            if not self.steps_per_epoch:
                return

    def epoch(self) -> Tally:
        tally, callbacks, done = Tally(), self.callbacks, 0

        def report(steps: int) -> None:
            callbacks.on_progress(done + steps)

        for chunk, steps in self.chunks():
            if self.starting_weights is None:
                self.prepare(chunk)
            if callbacks.wants_batches:
                callbacks.on_train_batch_begin(done)
            self.training.learn(chunk, self.source.batch_size or 1, tally, report)
            if callbacks.wants_batches:
                callbacks.on_train_batch_end(done, {"loss": tally.loss})
            done += steps
            if self.model.stop_training:
                break
        return tally

    def prepare(self, first: Chunk) -> None:
        """Build the network if need be, and find faults in validation arrays before any work."""
        self.training.examples(first)
        if isinstance(held := self.validation, Arrays):
            with blaming_validation():
                self.validating.examples(Chunk(held.x, held.y, held.weight, None))
        self.starting_weights = [each.slots[WEIGHTS].copy() for each in self.model.stack.parameters]

    def check_weights(self) -> None:
        """The last step's damage is in no loss yet."""
        if not all(parameter.is_finite() for parameter in self.model.stack.parameters):
            raise self.training.diverged("the weights are no longer finite")

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Never leave weights that are not finite: go back to the start, with a fresh optimiser."""
        try:
            yield
        except SchussError:
            parameters = self.model.stack.parameters
            if self.starting_weights is not None and self.training.has_diverged:
                for parameter, weights in zip(parameters, self.starting_weights, strict=True):
                    parameter.slots[WEIGHTS], parameter.slots[GRADIENT:] = weights, 0
                    parameter.owner = None
                self.optimizer.clock.step = 0
            raise
