"""Answering predictions over HTTP. It needs the `serve` extra."""

import os
from typing import Any

from schuss.errors import import_extra
from schuss.serve.settings import Settings

__all__ = ["Settings", "serve"]


def serve(path: str | os.PathLike[str], **settings: Any) -> None:
    """Serve a model file until the process is interrupted.

    Args:
        settings: `host`, `port`, `token`, `max_body_mb` and `drift_window`, as in `Settings`.
    """
    checked = Settings(**settings)
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")
    from schuss.serve.running import run

    run(path, checked)
