"""Compiled arithmetic. It knows nothing of tables or files.

`activations`, `losses` and `updates` hold the mathematics as NumPy formulas and load no Numba.
`tracing` and `vectors` turn formulas into vector code, and `tiles` is the matrix kernel.
`operations` are the loops around them, each compiled once. A `graph` lists the operations of one
network, a `plan` divides them among threads, and the `team` runs them. Callers use a `program`.
"""

import hashlib
from pathlib import Path


def digest_of(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


# The formulas are imported long before they are compiled, and an upgrade may come in between.
DIGEST_AT_IMPORT = digest_of(Path(__file__).parent)
