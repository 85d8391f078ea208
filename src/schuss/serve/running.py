"""The server's process: its socket, its start and its end."""

import logging
import os
import socket
import sys

import uvicorn

from schuss.errors import SchussError
from schuss.serve.app import App
from schuss.serve.settings import Settings
from schuss.serve.watcher import ModelWatcher

log = logging.getLogger("schuss")

UVICORN_SETTINGS = {
    "access_log": False,  # an address may hold input values
    "log_level": "warning",
    "lifespan": "off",
    "ws": "none",
    "proxy_headers": False,
    "server_header": False,
    "timeout_graceful_shutdown": 30,
}
_SWITCH_SECONDS = 0.001  # how long a large request keeps the GIL from the others


def run(path: str | os.PathLike[str], settings: Settings) -> None:
    # Loading warms the model up, so nothing answers, not even /health, until it is ready.
    watcher = ModelWatcher(path, settings.drift_window)
    config = uvicorn.Config(App(watcher, settings), **UVICORN_SETTINGS)  # type: ignore[arg-type]
    config.load()
    usual_interval = sys.getswitchinterval()
    with _listen(settings.host, settings.port) as listener, watcher.watching():
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Serving %s at %s (Ctrl-C stops it)", path, address)
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            sys.setswitchinterval(usual_interval)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        code = error.errno or 0
        reason = os.strerror(code) if code > 0 else "there is no such address"
        raise SchussError(
            f"Cannot listen on port {port} of {host}: {reason}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
