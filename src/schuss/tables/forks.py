"""Polars' threads do not survive a fork, and a child that waits for them hangs."""

import os
import sys

from schuss.errors import SchussError

_inherited_polars = False


def _note_fork() -> None:
    global _inherited_polars
    _inherited_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_note_fork)


def require_polars() -> None:
    """Refuse to go on in a process where Polars could hang."""
    if _inherited_polars:
        raise SchussError(
            "Tables cannot be read or written here: this process was forked after Polars was "
            'loaded, and Polars would hang. Start workers with multiprocessing.get_context("spawn")'
            ", or give the model one row at a time with predict_one."
        )
