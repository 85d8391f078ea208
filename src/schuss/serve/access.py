"""Who may use the server."""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from schuss.serve.asgi import HTTPError
from schuss.serve.routes import FORM_FILES
from schuss.serve.settings import is_loopback

# A probe must work without the token, and the form must load in order to ask for it.
_PUBLIC = frozenset({"/health", *FORM_FILES})


def check_access(token: str | None, path: str, headers: Mapping[bytes, bytes]) -> None:
    if token is None:
        _check_is_local(path, headers)
    elif path not in _PUBLIC:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if not (scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode())):
            message = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
            raise HTTPError(401, message, headers=[(b"www-authenticate", b"Bearer")])


def _check_is_local(path: str, headers: Mapping[bytes, bytes]) -> None:
    """Any web page can make the user's browser call loopback, so that alone proves nothing."""
    host = headers.get(b"host", b"localhost")
    # A site that points its own name at 127.0.0.1 would be allowed to read the answers.
    if not _names_loopback(host):
        raise HTTPError(
            403,
            "Without a token this server answers only to localhost or a loopback address. To "
            "reach it by another name, as through a proxy, start it with SCHUSS_TOKEN set.",
        )
    origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site", b"none")
    is_foreign = origin is not None and origin != b"http://" + host
    if is_foreign or (site not in (b"none", b"same-origin") and path != "/"):
        raise HTTPError(403, "This server does not answer requests from other web pages.")


@lru_cache(maxsize=8)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode("ascii")).hostname or "")
    except ValueError:
        return False
