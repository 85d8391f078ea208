"""Answers as JSON, and the refusal of a request."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

Headers = Sequence[tuple[bytes, bytes]]


class Refusal(Exception):
    """Ends a request with this status. The message is for the client, and is never logged."""

    def __init__(self, status: int, message: str, headers: Headers = (), **place: Any) -> None:
        super().__init__(status)
        self.status, self.headers = status, headers
        self.body = as_json({"detail": message, **place})


def as_json(content: Any) -> bytes:
    return to_json(content, inf_nan_mode="null")
