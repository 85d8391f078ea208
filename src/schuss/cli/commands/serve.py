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
    text = f"the port to listen on; 0 takes a free one (default: {Settings.port})"
    add("--port", metavar="N", type=int, help=text)
    text = f"one that other machines can reach needs a token (default: {Settings.host})"
    add("--host", metavar="ADDRESS", help=text)
    text = "holds the bearer token that clients must send (default: $SCHUSS_TOKEN)"
    add("--token-file", metavar="FILE", help=text)
    text = f"the largest request to accept (default: {Settings.max_body_mb})"
    add("--max-body-mb", metavar="MB", type=float, help=text)
    text = f"how many of the latest rows /drift covers (default: {Settings.drift_window})"
    add("--drift-window", metavar="ROWS", type=int, help=text)


def run(model: str, token_file: str | None = None, **choices: Any) -> None:
    token = os.environ.get("SCHUSS_TOKEN") or None
    if token_file is not None:
        try:
            token = Path(token_file).expanduser().read_text("utf-8-sig", "replace")
        except OSError as error:
            raise SchussError(f"Cannot read the token in {token_file}: {error.strerror}.") from None
    serve(model, token=token and token.strip(), **choices)
