"""`schuss serve`."""

import os
from pathlib import Path
from typing import Any

from schuss.cli import options
from schuss.errors import SchussError
from schuss.serve import Settings, serve


def add_arguments(parser: options.Parser) -> None:
    options.saved_model(parser)
    add = parser.add_argument
    add("--port", metavar="N", type=int, help=f"default: {Settings.port}; 0 takes a free one")
    host = f"default: {Settings.host}; one that other machines reach needs a token"
    add("--host", metavar="ADDRESS", help=host)
    token = "holds the bearer token that clients must send (default: $SCHUSS_TOKEN)"
    add("--token-file", metavar="FILE", help=token)
    size = f"the largest request (default: {Settings.max_body_mb})"
    add("--max-body-mb", metavar="MB", type=float, help=size)
    window = f"how many of the latest rows /drift covers (default: {Settings.drift_window})"
    add("--drift-window", metavar="ROWS", type=int, help=window)


def run(model: str, token_file: str | None = None, **choices: Any) -> None:
    token = os.environ.get("SCHUSS_TOKEN") or None
    if token_file is not None:
        try:
            token = Path(token_file).expanduser().read_text("utf-8-sig", "replace")
        except OSError as error:
            raise SchussError(f"Cannot read the token in {token_file}: {error.strerror}.") from None
    serve(model, token=token and token.strip(), **choices)
