"""How much memory a job may use, and the sizes of work that follow from that."""

import re
from dataclasses import dataclass
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Self

from schuss.errors import SchussError

Memory = int | float | str | None  # bytes, text such as "2GB", or None for a share of the machine's

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_DEFAULT_SHARE = 0.5
_FOR_LIBRARIES = 400_000_000
_SMALLEST_BUDGET = 100_000  # a smaller number was surely meant in another unit
# Larger pieces are no quicker, and smaller ones spend their time in Python.
_SMALLEST_PIECE, _LARGEST_PIECE = 500_000, 128_000_000


@dataclass(frozen=True)
class Budget:
    """All sizes are in bytes."""

    total: int

    @classmethod
    def of(cls, memory: Memory) -> Self:
        if memory is None:
            return cls(int(_DEFAULT_SHARE * machine_memory()))
        size = float(memory) if isinstance(memory, Real) else 0.0
        if isinstance(memory, str) and (found := _SIZE.fullmatch(memory)):
            power = " kmgt".index((found[2] or " ").lower())
            size = float(found[1]) * (1024 if found[3] else 1000) ** power
        if not _SMALLEST_BUDGET <= size < 1e30:
            raise SchussError(f"memory must be a size such as '2GB' or '800MB', not {memory!r}.")
        return cls(int(size))

    @property
    def for_data(self) -> int:
        return max(self.total - _FOR_LIBRARIES, self.total // 4)

    @property
    def piece(self) -> int:
        """What one piece of a table may take while it is worked on."""
        return min(max(self.for_data // 16, _SMALLEST_PIECE), _LARGEST_PIECE)

    @property
    def block(self) -> int:
        """Of encoded rows. Each network in training holds about three."""
        return self.piece // 6

    def pieces_at_once(self, threads: int) -> int:
        """How many pieces may be worked on at a time."""
        return max(1, min(threads, self.for_data // (3 * self.piece)))

    def __str__(self) -> str:
        return in_words(self.total)


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


@cache
def machine_memory(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's, or less in a Linux container (cgroups version 2 or 1)."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        try:
            sizes.append(int((cgroups / name).read_text()))
        except (OSError, ValueError):  # no such file, or "max"
            continue
    return min(sizes)
