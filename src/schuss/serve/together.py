"""Answering in one pass the small requests that arrive at the same moment."""

import asyncio
import contextlib

from schuss.serve.model_file import ModelFile
from schuss.serve.predicting import Question, answer_quickly

_MOST_ROWS = 32


class Together:
    """A request waits for one turn of the event loop, and never for a timer or for company.

    Under load that turn brings other requests, and a row costs far less among others than alone.
    """

    def __init__(self, source: ModelFile) -> None:
        self._source = source
        self._waiting: list[tuple[Question, asyncio.Future[bytes]]] = []
        self._rows = 0

    def answer(self, question: Question) -> asyncio.Future[bytes]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        elif (
            self._rows + len(question.rows) > _MOST_ROWS
            or question.interval != self._waiting[0][0].interval
        ):
            self._answer_waiting()  # the call that was arranged for those will serve the next
        self._waiting.append((question, future := loop.create_future()))
        self._rows += len(question.rows)
        return future

    def _answer_waiting(self) -> None:
        waiting, self._waiting, self._rows = self._waiting, [], 0
        served, answers = self._source.served, None
        if len(waiting) > 1:
            with contextlib.suppress(Exception):  # then each alone, so that only the bad one fails
                answers = answer_quickly([question for question, _ in waiting], served)
        for place, (question, future) in enumerate(waiting):
            if future.cancelled():
                continue
            try:
                future.set_result(
                    answers[place] if answers else answer_quickly([question], served)[0]
                )
            except Exception as error:
                future.set_exception(error)
