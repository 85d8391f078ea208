"""Receiving a request's body, up to a limit."""

from starlette.types import Receive

from schuss.serve.replies import Refusal


class Upload:
    """A body is refused as soon as it is declared, or seen, to be over `limit` bytes."""

    def __init__(self, receive: Receive, declared: int, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self.body, self._is_whole = bytearray(), False
        self._check(declared)

    async def read(self, enough: float = float("inf")) -> bool:
        """Read on to the end of the body, or else until it has over `enough` bytes (False)."""
        while not self._is_whole and len(self.body) <= enough:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Refusal(400, "The connection closed before the body ended.")
            self.body += message["body"]
            self._is_whole = not message["more_body"]
            self._check(len(self.body))
        return len(self.body) <= enough

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise Refusal(
                413,
                f"The body is over the limit of {self._limit:,} bytes. Send the rows in parts, or "
                "start the server with a larger --max-body-mb.",
            )
