"""The short way through one or more networks, for the few rows that a service or an agent has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from schuss.engine.settings import Mixture

if TYPE_CHECKING:
    from schuss.engine.responder import Responder
    from schuss.nn.stack import Stack

MOST_ROWS = 256


class FewRows:
    """Keeps a responder for each thread that has needed one at the same time.

    With a `mixture` the networks are averaged, and their weights must not change.
    """

    def __init__(self, mixture: Mixture | None = None) -> None:
        self.mixture = mixture
        self.idle: list[Responder] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return FewRows, (self.mixture,)  # responders hold addresses

    def outputs(
        self,
        stacks: Sequence["Stack"],
        numbers: np.ndarray,
        codes: np.ndarray | None,
        threads: int | None,
    ) -> np.ndarray | None:
        """The outputs, or None if the rows must go the long way.

        The stacks must be the same at every call, and take no sparse columns.
        """
        if not 0 < len(numbers) <= MOST_ROWS or numbers.shape[1:] != stacks[0].input_shape:
            return None
        try:
            responder = self.idle.pop()
        except IndexError:
            from schuss.engine.responder import Responder  # loads Numba

            responder = Responder(
                lambda graph: [stack.add_to(graph) for stack in stacks][-1], MOST_ROWS, self.mixture
            )
        outputs = responder(numbers, codes, threads)
        self.idle.append(responder)
        return outputs
