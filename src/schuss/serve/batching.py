"""Answering in one pass the small requests that arrive at the same moment."""

import asyncio
import contextlib

from schuss.serve.predicting import PredictRequest, predict_batch
from schuss.serve.watcher import ModelWatcher

_MOST_ROWS = 32


class Batcher:
    """A request waits for one turn of the event loop, and never for a timer or for company.

    Under load that turn brings other requests, and a row costs far less among others than alone.
    """

    def __init__(self, watcher: ModelWatcher) -> None:
        self._watcher = watcher
        self._waiting: list[tuple[PredictRequest, asyncio.Future[bytes]]] = []
        self._rows = 0

    def submit(self, request: PredictRequest) -> asyncio.Future[bytes]:
        """The future body of its response."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        elif (
            self._rows + len(request.rows) > _MOST_ROWS
            or request.interval != self._waiting[0][0].interval
        ):
            self._flush()  # the call that was arranged for those will serve the next
        self._waiting.append((request, future := loop.create_future()))
        self._rows += len(request.rows)
        return future

    def _flush(self) -> None:
        waiting, self._waiting, self._rows = self._waiting, [], 0
        loaded, bodies = self._watcher.current, None
        if len(waiting) > 1:
            with contextlib.suppress(Exception):  # then each alone, so that only the bad one fails
                bodies = predict_batch([request for request, _ in waiting], loaded)
        for place, (request, future) in enumerate(waiting):
            if future.cancelled():
                continue
            try:
                future.set_result(bodies[place] if bodies else predict_batch([request], loaded)[0])
            except Exception as error:
                future.set_exception(error)
