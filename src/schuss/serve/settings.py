"""What can be chosen about a server."""

import ipaddress
import math
import re
from dataclasses import dataclass, field

from schuss.errors import SchussError

_TOKEN = re.compile(r"[!-~]{16,1024}")
_MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)  # that clients must send, as a bearer
    max_body_mb: float = 10
    drift_window: int = 10_000  # rows

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise SchussError(
                f"Other machines could reach {self.host!r}, so the server needs a bearer token. "
                f"Put it in SCHUSS_TOKEN, or in a file given to --token-file. {_MAKE_A_TOKEN}"
            )
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise SchussError(
                f"The token must be 16 to 1,024 ASCII characters with no spaces. {_MAKE_A_TOKEN}"
            )
        if not 0 <= self.port <= 65_535:
            raise SchussError(f"The port must be from 0 to 65535, not {self.port}.")
        if not 0 < self.max_body_mb < math.inf:
            raise SchussError(f"The largest body must be above 0 MB, not {self.max_body_mb}.")
        if self.drift_window < 1:
            raise SchussError(f"The drift window must be 1 row or more, not {self.drift_window}.")

    @property
    def max_body(self) -> int:
        """In bytes."""
        return round(self.max_body_mb * 1e6)


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant. No name is looked up, as its answer can change."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
