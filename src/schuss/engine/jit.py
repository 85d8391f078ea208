"""The Numba decorators, and the cache that lets each kernel compile once per machine."""

import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numba.extending
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from schuss.engine import DIGEST_AT_IMPORT, digest_of

ENGINE = Path(__file__).parent
# Sums may be reordered and fused; NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "nsz"}
# For code on raw pointers: no reference counts and no exceptions.
BARE: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
njit: Any = numba.njit  # Its type leaves out the options for wrappers.


def kernel(function: Callable[..., Any] | None = None, *, fast_math: bool = False) -> Any:
    """Compile on first use, release the GIL, and keep the result on disk."""
    if function is None:
        return lambda function: kernel(function, fast_math=fast_math)
    dispatcher = njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        fastmath=FAST_MATH if fast_math else False,
    )
    dispatcher._cache = KernelCache(function)
    return dispatcher


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function on scalars, records and pointers that only compiled code calls."""
    return njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **BARE)


def intrinsic(typer: Callable[..., Any]) -> Any:
    """Numba's decorator for functions written as LLVM instructions, less its misleading type."""
    return numba.extending.intrinsic(typer)


def cache_folder() -> Path:
    """SCHUSS_CACHE_DIR, else the user's cache folder; never the installation."""
    chosen = os.environ.get("SCHUSS_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("schuss", False)


def can_cache() -> bool:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        return os.access(cache_folder(), os.W_OK)
    return False


@cache
def source_digest(folder: Path) -> str:
    """Of everything that the kernels in one folder are compiled from."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    sources = (
        DIGEST_AT_IMPORT,
        digest_of(ENGINE),
        ENGINE in (folder, folder.parent) or digest_of(folder),
    )
    return hashlib.sha256(repr((versions, sources)).encode()).hexdigest()[:16]


class KernelCache(NullCache):
    """One file per kernel, signature and CPU, in a folder named after the sources.

    Numba's own cache watches a single source file, so it would run stale code after an upgrade,
    and two processes can race on its index.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self.digest = source_digest(Path(function.__code__.co_filename).parent)

    def path(self, signature: Any, context: Any) -> Path:
        arguments, _ = numba.core.sigutils.normalize_signature(signature)
        key = hashlib.sha256(repr((arguments, context.codegen().magic_tuple())).encode())
        return cache_folder() / self.digest / f"{self.name}-{key.hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        try:
            content = self.path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        # Numba's cache refreshes the whole context here, which imports SciPy. Running needs less.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self.name} holds an address of this process and cannot be cached")
        path = self.path(signature, result.target_context)
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):  # With no writable folder, the next process compiles again.
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(hashlib.sha256(payload).digest() + payload)
            Path(file.name).chmod(0o644)  # An image may be built by one user and run by another.
            Path(file.name).replace(path)
