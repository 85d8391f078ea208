"""The parameters of one program: how each is regularised, and the tasks that work on it whole."""

from typing import Any

from schuss.engine import updates
from schuss.engine.buffers import Memory
from schuss.engine.operations import learning
from schuss.engine.parameters import GRADIENT, Kernel, Parameter
from schuss.engine.settings import Optimiser
from schuss.engine.tasks import Reach, Task
from schuss.errors import SchussError


class Tensors:
    """`accumulates` says that a step needs its whole gradient before any weight changes."""

    def __init__(self, memory: Memory, optimiser: Optimiser | None, accumulates: bool) -> None:
        self.memory, self.optimiser, self.accumulates = memory, optimiser, accumulates
        self.records: dict[Parameter, tuple[Any, ...]] = {}
        self.learning: list[Parameter] = []
        self.direct: set[Parameter] = set()
        self.global_norm = memory.scratch(2)

    def learns(self, parameter: Parameter | None) -> bool:
        return self.optimiser is not None and parameter is not None and parameter.trainable

    def use(self, parameter: Parameter, *, is_table: bool = False) -> tuple[Any, ...]:
        """The parameter's TENSOR record."""
        if parameter in self.records:
            raise SchussError("A layer with weights can appear only once in a network.")
        optimiser, decay, lasso, squares = self.optimiser, 0.0, 0.0, 0
        if optimiser is not None and parameter.trainable:
            self.learning.append(parameter)
            if parameter.decays:
                decay, lasso = optimiser.weight_decay, optimiser.lasso
            if optimiser.clip_norm is not None:
                squares = self.global_norm if optimiser.clips_globally else self.memory.scratch(2)
            if (
                is_table
                and optimiser.rule is updates.sgd
                and parameter.is_plain
                and not (self.accumulates or optimiser.clip_value)
                and (optimiser.shrinks_in_arrears or not (decay or lasso))
            ):
                self.direct.add(parameter)
        slots, is_direct = map(parameter.address, range(5)), parameter in self.direct
        record = (
            *slots,
            squares,
            is_direct,
            parameter.l1,
            parameter.l2,
            decay,
            lasso,
            parameter.rate_factor,
        )
        self.records[parameter] = record
        return record

    def measurement(self, parameter: Parameter, **fields: Any) -> Task:
        """These add to shared totals, so one thread does them all."""
        fields |= {"width": parameter.size, "tensor": self.records[parameter], "owner": 0}
        return Task(learning.measure, Reach.SERIAL, 0, fields)

    def penalty_tasks(self) -> list[Task]:
        penalised = (each for each in self.records if (each.l1 or each.l2) and each.trainable)
        return [self.measurement(each) for each in penalised]

    def norm_tasks(self) -> list[Task]:
        """To find the norms by which gradients are clipped."""
        if self.optimiser is None or self.optimiser.clip_norm is None:
            return []
        return [
            self.measurement(
                each, of_gradient=1, restarts=not (position and self.optimiser.clips_globally)
            )
            for position, each in enumerate(self.learning)
        ]

    def update_tasks(self) -> list[Task]:
        """For the parameters that are not updated as their gradients are found."""
        return [
            Task(
                learning.update,
                Reach.COLUMN,
                0 if each in self.direct else 1.5 * each.size,
                {"width": each.size, "tensor": self.records[each]},
            )
            for each in self.learning
            if self.accumulates or not isinstance(each, Kernel)
        ]

    def forget_gradients(self) -> None:
        """After a batch that was not finished."""
        for parameter in self.learning:
            parameter.slots[GRADIENT] = 0
