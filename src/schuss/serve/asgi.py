"""Requests and responses in plain ASGI: a body of limited size comes in, and JSON goes out."""

import math
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from starlette.types import Receive, Send

Headers = Sequence[tuple[bytes, bytes]]


class HTTPError(Exception):
    """Ends a request with this status. The message is for the client, and is never logged."""

    def __init__(self, status: int, message: str, headers: Headers = (), **fields: Any) -> None:
        super().__init__(status)
        self.status, self.headers = status, headers
        self.body = as_json({"detail": message, **fields})


class Upload:
    """A body is refused as soon as it is declared, or seen, to be over `limit` bytes."""

    def __init__(self, receive: Receive, declared: int, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self.body, self._has_more = bytearray(), True
        self._check(declared)

    async def read(self, enough: float = math.inf) -> bool:
        """Read on to the end of the body, or else until it has over `enough` bytes (False)."""
        while self._has_more and len(self.body) <= enough:
            message = await self._receive()
            if message["type"] != "http.request":
                raise HTTPError(400, "The connection closed before the body ended.")
            self.body += message.get("body", b"")
            self._has_more = message.get("more_body", False)
            self._check(len(self.body))
        return len(self.body) <= enough

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise HTTPError(
                413,
                f"The body is over the limit of {self._limit:,} bytes. Send the rows in parts, or "
                "start the server with a larger --max-body-mb.",
            )


async def send_json(send: Send, status: int, body: bytes, headers: Headers = ()) -> None:
    usual = (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*usual, *headers]})
    await send({"type": "http.response.body", "body": body})


def as_json(content: Any) -> bytes:
    return to_json(content, inf_nan_mode="null")
