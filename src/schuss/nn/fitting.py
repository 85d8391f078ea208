"""The epochs of `Sequential.fit`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.parameters import WEIGHTS, Parameter
from schuss.errors import SchussError
from schuss.nn.callbacks.base import CallbackList
from schuss.nn.data.arrays import Arrays
from schuss.nn.data.dataset import Chunk
from schuss.nn.data.sources import Batches, Source
from schuss.nn.passes import DivergenceError, Passes, Tally

if TYPE_CHECKING:
    from schuss.nn.sequential import Sequential

# A loss this many times the first epoch's has diverged, even if it is still finite.
MOST_GROWTH = 1e6
# The most outputs kept for an epoch's metrics, when its rows are streamed and may be countless.
MOST_OUTPUTS = 2**21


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
        self.starting_weights: dict[Parameter, np.ndarray] | None = None
        self.first_loss = 0.0

    def run(
        self, first_epoch: int, epochs: int, validation_steps: int | None, validation_freq: int
    ) -> None:
        model, logs = self.model, {}
        try:
            for epoch in range(self.begin(first_epoch), epochs):
                if model.stop_training:
                    break
                self.callbacks.call("on_epoch_begin", epoch, {})
                logs = self.training.logs(self.checked_epoch())
                if self.validation is not None and (epoch + 1) % validation_freq == 0:
                    logs |= self.validate(self.validation, validation_steps)
                model.fit_state.epochs_done = epoch + 1
                self.callbacks.call("on_epoch_end", epoch, logs)
        finally:
            model.fit_state.callbacks = {}
        self.callbacks.call("on_train_end", logs)

    def begin(self, first_epoch: int) -> int:
        """Take up a checkpoint's place if this run goes on from it, and give the first epoch."""
        model, before = self.model, self.model.fit_state
        model.stop_training = False
        self.callbacks.call("on_train_begin", {})
        state = model.fit_state
        if state is not before:  # A callback has restored a backup.
            first_epoch = state.epochs_done
        state.callbacks = self.callbacks.remembering()
        if state.is_from_file and first_epoch == state.epochs_done > 0:
            state.restore_callbacks()
            if self.steps_per_epoch and state.pass_start is not None:
                self.replay(state.pass_start)
        state.is_from_file, state.callback_states = False, {}
        return first_epoch

    def checked_epoch(self) -> Tally:
        """After a divergence, the weights go back to what they were when `fit` began."""
        try:
            tally = self.epoch()
            self.first_loss = self.first_loss or max(abs(tally.loss), 1.0)
            if tally.loss > MOST_GROWTH * self.first_loss:
                raise self.training.diverged(f"the loss has grown to {tally.loss:.3g}")
            self.training.check_weights()
        except DivergenceError:
            for parameter, weights in (self.starting_weights or {}).items():
                parameter.slots[WEIGHTS] = weights
            raise
        return tally

    def validate(self, source: Source, steps: int | None) -> dict[str, float]:
        self.callbacks.call("on_test_begin", {})
        with blaming_validation():
            scores = self.validating.score(source, steps)
        self.callbacks.call("on_test_end", scores)
        return {f"val_{name}": value for name, value in scores.items()}

    def open_pass(self, step: int) -> Batches:
        """A pass's order follows from the seed and its first step, which a checkpoint holds."""
        self.model.fit_state.pass_start = step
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
        tally = Tally(math.inf if type(self.source) is Arrays else MOST_OUTPUTS)
        callbacks, done = self.callbacks, 0

        def report(steps: int) -> None:
            callbacks.call("on_progress", done + steps)

        try:
            for chunk, steps in self.chunks():
                if self.starting_weights is None:
                    self.prepare(chunk)
                if callbacks.wants_batches:
                    callbacks.call("on_train_batch_begin", done, {})
                self.training.learn(chunk, tally, report)
                if callbacks.wants_batches:
                    self.training.show_averages()
                    callbacks.call("on_train_batch_end", done, {"loss": tally.loss})
                done += steps
                if self.model.stop_training:
                    break
        finally:
            self.training.show_averages()
        return tally

    def prepare(self, first: Chunk) -> None:
        """Build the network if need be, and find faults in validation arrays before any work."""
        self.training.training_examples(first)
        if isinstance(held := self.validation, Arrays):
            with blaming_validation():
                self.validating.examples(Chunk(held.x, held.y, held.weight))
        parameters = self.model.stack.parameters
        self.starting_weights = {each: each.slots[WEIGHTS].copy() for each in parameters}
